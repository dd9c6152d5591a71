import pytest

from testbed.server import running_server


@pytest.fixture(scope="session")
def server():
    """An open server on the tone engine, twenty times faster than playback. Tests must leave it healthy."""
    with running_server(tone={"cost": 0.05}, max_text_length=5_000) as server:
        yield server
        assert server.process.poll() is None, server.log
