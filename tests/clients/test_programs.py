import pytest

from tests.clients.programs.__main__ import allow_only_loopback


@pytest.mark.parametrize(
    ("event", "arguments"),
    [("socket.getaddrinfo", ("telemetry.invalid", 443)), ("socket.connect", (None, ("192.0.2.1", 443)))],
)
def test_the_clients_are_kept_to_loopback(event, arguments):
    with pytest.raises(PermissionError):
        allow_only_loopback(event, arguments)
