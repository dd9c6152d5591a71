"""Connections that say nothing, too little or too much, and how one is ended."""

import asyncio
import json
import socket
import time
from contextlib import ExitStack, asynccontextmanager

import pytest

from testbed.server import eventually, free_port, running_server
from testbed.sockets import stream_client
from testbed.tone import tone_pcm
from tests.support.live_app import serving
from tts_server.api.transport.http import MAX_HEADER_BYTES, MAX_HEADER_LINES, STALL_SECONDS, ConnectionLimiter
from tts_server.api.transport.listening import ConnectionBudget, raise_descriptor_limit
from tts_server.config.settings import Settings

SENTENCE = "This sentence takes about four seconds to say out loud."
REQUEST = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
UPGRADE = (
    b"GET /v1/stream HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)
SIGNED = {"X-Api-Key": "key"}


async def slow_app(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    if scope["path"] == "/endless":
        await send({"type": "http.response.start", "status": 200})
        gone = asyncio.ensure_future(receive())
        while not gone.done():
            await send({"type": "http.response.body", "body": bytes(2**20), "more_body": True})
            await asyncio.sleep(0)
        return
    await asyncio.sleep(float(scope["query_string"] or 0))
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"4")]})
    await send({"type": "http.response.body", "body": b"done"})


@asynccontextmanager
async def limited_server(limiter):
    """Gives a function that opens connections to an app behind the limiter."""
    writers = []

    async def connect(data=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writers.append(writer)
        writer.write(data)
        await asyncio.sleep(0.02)
        return reader, writer

    async with serving(slow_app, limiter) as port:
        try:
            yield connect
        finally:
            for writer in writers:
                writer.close()


async def rest_of(reader):
    """All that comes until the server closes the connection."""
    try:
        return await asyncio.wait_for(reader.read(), 3)
    except ConnectionResetError:
        return b""


async def test_headers_have_a_deadline_and_a_reply_has_none():
    async with limited_server(ConnectionLimiter(20, header_timeout=0.15)) as connect:
        silent, _ = await connect()
        dripping, _ = await connect(b"GET / HTTP/1.1\r\nHost")
        old, _ = await connect(b"GET / HTTP/1.0\r\nHost")
        served, writer = await connect(REQUEST.replace(b"/ ", b"/?0.4 "))
        assert [await rest_of(reader) for reader in (silent, dripping, old)] == [b""] * 3
        await served.readuntil(b"done")
        writer.write(b"GET / HT")
        assert await rest_of(served) == b""


async def test_at_the_cap_the_silent_go_first_then_uploads_and_never_one_that_is_being_answered():
    async with limited_server(ConnectionLimiter(6)) as connect:
        slow = REQUEST.replace(b"/ ", b"/?0.5 ")
        first, _ = await connect(slow)
        uploading, _ = await connect(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")
        silent, _ = await connect()
        second, _ = await connect(slow)
        assert (await rest_of(silent), uploading.at_eof()) == (b"", False)
        third, _ = await connect(slow)
        assert await rest_of(uploading) == b""
        one_too_many, _ = await connect()
        assert await rest_of(one_too_many) == b""
        for reader in (first, second, third):
            await reader.readuntil(b"done")


async def test_an_unread_download_counts_for_its_file_too_and_makes_room_once_it_has_stalled(monkeypatch):
    async with limited_server(ConnectionLimiter(4)) as connect:
        for _ in range(2):
            await connect(REQUEST.replace(b"/ ", b"/endless "))
        await asyncio.sleep(0.1)
        too_early, _ = await connect(REQUEST)
        assert await rest_of(too_early) == b""
        monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + STALL_SECONDS)
        served, _ = await connect(REQUEST)
        await served.readuntil(b"done")


@pytest.mark.parametrize(
    "headers", [b"A: " + b"a" * MAX_HEADER_BYTES + b"\r\n", b"A: a\r\n" * (MAX_HEADER_LINES + 1)], ids=["long", "many"]
)
async def test_headers_have_a_limit_and_a_body_is_not_taken_for_them(headers):
    async with limited_server(ConnectionLimiter(10)) as connect:
        reader, writer = await connect(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(headers))
        writer.write(headers)
        await reader.readuntil(b"done")
        writer.write(b"GET / HTTP/1.1\r\n" + headers)
        reply = await rest_of(reader)
        assert reply.startswith(b"HTTP/1.1 431") and b"\r\nContent-Type: text/plain\r\n" in reply


@pytest.mark.parametrize("descriptors", [256, 1024, 65_536])
def test_the_connections_leave_descriptors_spare_and_the_sockets_leave_connections(descriptors):
    budget = ConnectionBudget.within(descriptors, Settings(wyoming_port=10_200, max_sockets=10**6))
    assert 0 < budget.sockets < budget.http < budget.http + budget.wyoming <= 0.75 * descriptors


@pytest.mark.slow
def test_more_silent_connections_than_descriptors_harm_neither_the_probes_nor_a_call_nor_the_log():
    assert raise_descriptor_limit() > 3_200
    wyoming_port = free_port()
    with (
        running_server(tone={"cost": 0.5}, max_descriptors=1024, wyoming_port=wyoming_port, api_keys=["key"]) as server,
        stream_client(server, additional_headers=SIGNED) as client,
        ExitStack() as silent,
    ):
        client.send("speak", text=SENTENCE)
        for port in (server.port, wyoming_port) * 1_100:
            silent.enter_context(socket.create_connection(("127.0.0.1", port)))
        for _ in range(700):
            keyless = silent.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            keyless.sendall(UPGRADE)
        assert eventually(lambda: server.status("/health")) == 200
        assert server.http.post("/v1/synthesize", json={"text": "Hi."}, headers=SIGNED).status_code == 200
        assert client.until("done").audio == tone_pcm(SENTENCE)
        assert server.log.count("connections are in use") == 1
        assert len(server.log) < 2_000


@pytest.mark.slow
@pytest.mark.parametrize(("text", "is_whole"), [("All is well here.", True), ("This one is broken.", False)])
def test_over_http_1_0_a_broken_stream_ends_in_a_reset(server, text, is_whole):
    body = json.dumps({"input": text, "voice": "tara", "response_format": "pcm"}).encode()
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection:
        connection.sendall(b"POST /v1/audio/speech HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        with connection.makefile("rb") as reply:
            assert b" 200 " in reply.readline()
            if is_whole:
                assert reply.read().partition(b"\r\n\r\n")[2] == tone_pcm(text)
            else:
                with pytest.raises(ConnectionResetError):
                    reply.read()
