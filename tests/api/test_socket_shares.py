"""Who gets a socket when all are in use."""

from contextlib import AsyncExitStack

import pytest
from websockets.exceptions import InvalidStatus

from testbed.sockets import socket_client
from tests.support.live_app import live_app
from tts_server.api.transport.websocket import MIN_PENDING_LOGINS


@pytest.fixture
async def open_socket():
    async with live_app(api_keys=["greedy", "modest"], max_sockets=4) as app, AsyncExitStack() as stack:

        async def open_socket(key=None):
            headers = {"X-Api-Key": key} if key else {}
            return await stack.enter_async_context(socket_client(app, additional_headers=headers))

        yield open_socket


async def speaks(client):
    return (await client.speak("Hi.")).done["reason"] == "complete"


async def farewell(client):
    frames, close_code = await client.until_closed()
    (error,) = frames.of_type("error")
    assert error is frames[-1]
    return error["code"], close_code


async def test_sockets_without_a_key_keep_nobody_out(open_socket):
    keyless = [await open_socket() for _ in range(MIN_PENDING_LOGINS + 4)]
    assert await speaks(await open_socket("modest"))
    browser = await open_socket()
    await browser.send("auth", key="modest")
    assert await speaks(browser)
    assert await farewell(keyless[0]) == ("too_many_sockets", 1013)


async def test_a_key_with_all_the_sockets_loses_idle_ones_down_to_its_share(open_socket):
    busy, *idle = [await open_socket("greedy") for _ in range(4)]
    await busy.send("start")
    await busy.until("started")
    modest = [await open_socket("modest") for _ in range(2)]
    assert [await farewell(socket) for socket in idle[:2]] == [("too_many_sockets", 1013)] * 2
    for key in ("greedy", "modest"):
        with pytest.raises(InvalidStatus, match="429"):
            await open_socket(key)
    await busy.send("cancel")
    await busy.until("cancelled")
    assert all([await speaks(socket) for socket in (busy, idle[2], *modest)])


async def test_a_login_to_a_full_server_is_told_so(open_socket):
    for _ in range(4):
        await open_socket("greedy")
    browser = await open_socket()
    await browser.send("auth", key="greedy")
    assert await farewell(browser) == ("too_many_sockets", 1013)
