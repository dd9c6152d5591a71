import pytest

from testbed.server import free_port, running_server


@pytest.fixture(scope="session")
def server():
    """An open server with Wyoming on, and a tone engine that is twenty times faster than playback.

    Tests must leave it healthy.
    """
    port = free_port()
    with running_server(tone={"cost": 0.05}, max_text_length=5_000, wyoming_port=port) as server:
        server.wyoming_port = port
        yield server
        assert server.process.poll() is None, server.log
