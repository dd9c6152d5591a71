"""Tokens gather while the listener has audio in hand, and none is left behind."""

import asyncio
import math
import time

import pytest

from testbed.virtual_time import virtual
from tts_server.engines.orpheus.vllm.messages import NewTokens, RequestEnded
from tts_server.engines.orpheus.vllm.source import TokenInbox

FRAME = list(range(7))


async def first_taken(slack, replies):
    """The replies come 20 ms apart. Gives the frames that were taken, and when."""
    inbox, began = TokenInbox(lambda: slack), time.monotonic()
    for number, reply in enumerate(replies, 1):
        asyncio.get_running_loop().call_later(0.02 * number, inbox.put, reply)
    return len(await inbox.take()) / len(FRAME), round(time.monotonic() - began, 3)


@pytest.mark.parametrize(
    ("slack", "replies", "expected"),
    [
        (0, [NewTokens(0, FRAME)] * 9, (1, 0.02)),
        (0.3, [NewTokens(0, FRAME)] * 9, (6, 0.125)),
        (math.inf, [NewTokens(0, FRAME)] * 9, (8, 0.16)),
        (math.inf, [NewTokens(0, FRAME)], (1, 0.5)),
        (math.inf, [NewTokens(0, FRAME), RequestEnded(0)], (1, 0.04)),
        (0.3, [NewTokens(0, [])] * 9 + [NewTokens(0, FRAME)], (1, 0.2)),
    ],
    ids=["urgent", "half the slack, on a tick", "a full step", "a stalled engine", "the end", "nothing meanwhile"],
)
@virtual
async def test_when_the_reader_wakes(slack, replies, expected):
    assert await first_taken(slack, replies) == expected


async def test_what_came_before_the_engine_was_lost_is_still_taken():
    inbox = TokenInbox(lambda: math.inf)
    inbox.put(NewTokens(0, FRAME))
    inbox.close()
    assert (await inbox.take(), await inbox.take(), inbox.ending) == (FRAME, [], None)
