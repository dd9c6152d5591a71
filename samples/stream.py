"""Speak text as a chat model writes it, over WS /v1/stream, into stream.wav.

python samples/stream.py [ws://127.0.0.1:8000]
"""

import asyncio
import json
import sys
import wave

from websockets.asyncio.client import connect

PIECES = ["Your order ", "has shipped. It ", "should arrive on Fri", "day."]


async def write(socket):
    await socket.send(json.dumps({"type": "start"}))
    for piece in PIECES:
        await socket.send(json.dumps({"type": "text", "text": piece}))
    await socket.send(json.dumps({"type": "end"}))


async def read(socket, file):
    async for frame in socket:
        if isinstance(frame, bytes):
            file.writeframes(frame)
            continue
        message = json.loads(frame)
        print(message)
        if message["type"] == "done":
            return


async def main(url="ws://127.0.0.1:8000"):
    with wave.open("stream.wav", "wb") as file:
        file.setparams((1, 2, 24_000, 0, "NONE", ""))
        async with connect(f"{url}/v1/stream") as socket:
            await asyncio.gather(write(socket), read(socket, file))


asyncio.run(main(*sys.argv[1:]))
