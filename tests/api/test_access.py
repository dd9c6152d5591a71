import socket

import pytest
from starlette.datastructures import Headers
from websockets.exceptions import ConnectionClosed, InvalidStatus

from testbed.server import eventually, running_server
from testbed.sockets import stream_client
from tests.support.live_app import live_app
from tts_server.api.middleware import check_origin
from tts_server.config.settings import Settings
from tts_server.errors import Forbidden

pytestmark = pytest.mark.slow

KEY = "second-secret"
SIGNED = {"Authorization": f"Bearer {KEY}"}
HELLO = {"text": "Hello."}


@pytest.fixture(scope="module")
def server():
    with running_server(
        tone={},
        api_keys=["first-secret", KEY],
        allowed_origins=["https://app.example.com"],
        max_text_length=100,
        max_sockets=3,
        client_timeout=0.5,
    ) as server:
        yield server
        assert "secret" not in server.log.replace("/client_secrets", "")  # That is a route.
        assert "Traceback" not in server.log


def handshake_status(server, **options):
    with pytest.raises(InvalidStatus) as refusal, stream_client(server, **options):
        pass
    return refusal.value.response.status_code


def raw_status(server, headers, body=b""):
    with socket.create_connection(("127.0.0.1", server.port), timeout=5) as connection:
        head = f"POST /v1/synthesize HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {KEY}\r\n{headers}\r\n\r\n"
        connection.sendall(head.encode() + body)
        return int(connection.recv(4096).split()[1])


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 401), ({"Authorization": "Bearer wrong-secret"}, 401), (SIGNED, 200), ({"X-Api-Key": "first-secret"}, 200)],
)
def test_speech_needs_a_key(server, headers, status):
    assert server.http.post("/v1/synthesize", json=HELLO, headers=headers).status_code == status


def test_a_key_in_the_url_is_no_key(server):
    assert server.http.post("/v1/synthesize", json=HELLO, params={"key": KEY}).status_code == 401


def test_every_route_that_changes_or_speaks_anything_needs_a_key(server):
    for path, methods in server.http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            if method != "get" or "/jobs" in path:
                assert server.http.request(method, path).status_code == 401, (method, path)


@pytest.mark.parametrize("path", ["/health", "/ready", "/metrics", "/v1/voices"])
def test_probes_and_lists_need_none(server, path):
    assert server.status(path) == 200


def test_a_socket_takes_its_key_in_a_header_or_in_its_first_message(server):
    with stream_client(server, additional_headers=SIGNED) as client:
        assert client.speak("Hello.").audio
    with stream_client(server) as client:
        client.send("auth", key=KEY)
        assert client.speak("Hello.").audio
    assert handshake_status(server, additional_headers={"Authorization": "Bearer wrong-secret"}) == 401


@pytest.mark.parametrize("first", [{"type": "speak", **HELLO}, {"type": "auth", "key": "wrong-secret"}, None])
def test_a_socket_without_a_key_is_closed(server, first):
    with stream_client(server) as client:
        if first:
            client.send(**first)
        (error,), close_code = client.until_closed()
    assert (error["code"], close_code) == ("invalid_api_key", 1008)


def test_another_origin_is_refused_unless_it_is_allowed(server):
    def post(origin):
        return server.http.post("/v1/synthesize", json=HELLO, headers={**SIGNED, "Origin": origin})

    assert post("https://other.example.com").status_code == 403
    assert handshake_status(server, origin="https://other.example.com") == 403
    assert post(server.url).status_code == 200
    assert post("https://app.example.com").headers["access-control-allow-origin"] == "https://app.example.com"
    preflight = {"Origin": "https://app.example.com", "Access-Control-Request-Method": "POST"}
    assert server.http.options("/v1/synthesize", headers=preflight).status_code == 200


@pytest.mark.parametrize(
    ("origin", "host", "allowed"),
    [
        ("http://localhost:8000", "localhost:8000", True),
        ("http://[::1]:8000", "[::1]:8000", True),
        ("http://gpu-box:8000", "gpu-box:8000", True),
        ("http://localhost:3000", "localhost:8000", False),
        ("http://rebound.example.com:8000", "rebound.example.com:8000", False),
        ("null", "localhost:8000", False),
        ("http://[", "", False),
    ],
)
def test_an_open_server_trusts_only_its_own_page(origin, host, allowed):
    try:
        check_origin(Settings(), Headers({"origin": origin, "host": host}))
    except Forbidden:
        assert not allowed
    else:
        assert allowed


def test_a_body_is_refused_before_it_has_all_come(server):
    assert raw_status(server, "Content-Length: 1000000000") == 413
    assert raw_status(server, "Transfer-Encoding: chunked", b"20000\r\n" + b"a" * 0x20000 + b"\r\n") == 413
    assert raw_status(server, "Content-Length: 50", b"{") == 408


def test_a_message_past_the_limit_closes_the_socket(server):
    with stream_client(server, additional_headers=SIGNED) as client, pytest.raises(ConnectionClosed, match="1009"):
        client.speak("a" * 70_000)


def test_sockets_past_the_limit_are_refused(server):
    def connect():
        return stream_client(server, additional_headers=SIGNED)

    def connects():
        try:
            with connect():
                return True
        except InvalidStatus:
            return False

    with connect(), connect(), connect():
        assert handshake_status(server, additional_headers=SIGNED) == 429
    eventually(connects)


async def test_what_pronunciations_add_counts_against_a_key_s_allowance():
    body = {"text": "Say ab.", "pronunciations": {"ab": "word " * 40}}
    async with live_app(keys={"acme": {"secret": "a", "characters_per_minute": 100}}) as app:
        app.http.headers["X-Api-Key"] = "a"
        assert (await app.http.post("/v1/text", json=body)).status_code == 200
        assert (await app.http.post("/v1/synthesize", json=body)).status_code == 200
        again = await app.http.post("/v1/synthesize", json=body)
    # Seven characters and 197 more take 122 s to pay off, and the next seven fit once under 56 s are owed.
    assert (again.status_code, int(again.headers["retry-after"])) == (429, pytest.approx(67, abs=5))
