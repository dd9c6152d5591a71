"""JSON over an async WebSocket of any dialect. Audio frames are passed over."""

import asyncio
import json


async def exchange(socket, messages, is_last):
    """Send the messages, and return the replies up to the last one."""
    for message in messages:
        await socket.send(json.dumps(message))
    replies = []
    async with asyncio.timeout(20):
        while not (replies and is_last(replies[-1])):
            if isinstance(frame := await socket.recv(), str):
                replies.append(json.loads(frame))
    return replies


async def next_of_type(socket, *kinds):
    return (await exchange(socket, [], lambda reply: reply["type"] in kinds))[-1]
