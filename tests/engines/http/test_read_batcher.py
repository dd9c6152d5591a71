"""Tokens gather in the socket during a delay, and none is left there."""

import asyncio
import math
import socket
from types import SimpleNamespace

import pytest

from tts_server.engines.http import read_batcher


@pytest.fixture
async def line():
    """The two ends of a real connection, with delays that last an hour unless the listener's slack is short."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        with listener.accept()[0] as server:
            yield SimpleNamespace(
                server=server,
                read=lambda timeout=5: asyncio.wait_for(reader.read(1_000_000), timeout),
                batcher=lambda slack, frame=0.1: read_batcher.ReadBatcher(writer.transport, lambda: slack, 3600, frame),
            )
        writer.close()


async def test_a_token_waits_until_the_delay_is_ended(line):
    batcher = line.batcher(math.inf)
    batcher.delay()
    line.server.sendall(b"token")
    with pytest.raises(TimeoutError):
        await line.read(timeout=0.05)
    batcher.close()
    assert await line.read() == b"token"


@pytest.mark.parametrize("slack", [-1, 0, 0.15])
async def test_a_listener_with_little_in_hand_gets_the_token(line, slack):
    line.batcher(slack).delay()
    line.server.sendall(b"token")
    assert await line.read() == b"token"


async def test_a_listener_with_nothing_in_hand_gets_a_frame_once_it_is_whole(line):
    line.batcher(0, frame=3600).delay(rest_of_frame=10)
    line.server.sendall(b"token")
    with pytest.raises(TimeoutError):
        await line.read(timeout=0.05)
    line.server.sendall(b"token")
    assert await line.read() == b"tokentoken"


async def test_a_frame_that_is_smaller_than_was_guessed_comes_too(line):
    line.batcher(0).delay(rest_of_frame=1_000)
    line.server.sendall(b"token")
    assert await line.read() == b"token"


async def test_a_fast_server_ends_the_wait(line):
    line.batcher(math.inf).delay()
    line.server.sendall(bytes(read_batcher.WAKING_BYTES))
    assert await line.read()


async def test_so_does_the_end_of_the_reply(line):
    line.batcher(math.inf).delay()
    line.server.sendall(b"token")
    line.server.close()
    assert await line.read() == b"token"
