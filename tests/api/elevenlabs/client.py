"""A plain client of the two sockets."""

import asyncio
import base64
import json
from contextlib import asynccontextmanager
from urllib.parse import urlencode

from websockets.asyncio.client import connect


class Frames(list):
    def of(self, context_id):
        return Frames(frame for frame in self if frame.get("contextId") == context_id)

    @property
    def audio(self):
        return b"".join(base64.b64decode(frame["audio"]) for frame in self if frame.get("audio"))

    @property
    def errors(self):
        return [frame["error"] for frame in self if "error" in frame]

    @property
    def reason(self):
        return self[-1]["finishReason"]

    def blocks(self, key="normalizedAlignment"):
        return [frame[key] for frame in self if frame.get(key)]

    @property
    def text(self):
        return "".join(character for block in self.blocks() for character in block["chars"])

    @property
    def starts(self):
        return [start for block in self.blocks() for start in block["charStartTimesMs"]]


class Client:
    def __init__(self, socket):
        self.socket = socket

    async def send(self, context_id=None, **fields):
        await self.socket.send(json.dumps(fields if context_id is None else {"context_id": context_id, **fields}))

    async def turn(self, context_id, *sentences):
        """A whole turn, as LiveKit sends it."""
        for sentence in sentences:
            await self.send(context_id, text=f"{sentence} ", flush=True)
        await self.send(context_id, close_context=True)

    async def until(self, key, context_id=...):
        """All that comes up to the next frame that has a value for `key`."""
        frames = Frames()
        async with asyncio.timeout(20):
            while not (frames and frames[-1].get(key) and context_id in (..., frames[-1].get("contextId"))):
                frames.append(json.loads(await self.socket.recv()))
        return frames

    async def until_closed(self):
        async with asyncio.timeout(20):
            await self.socket.wait_closed()
        return self.socket.close_code


@asynccontextmanager
async def connected(server, route="multi-stream-input", *, voice="tara", headers=None, **query):
    url = f"{server.ws_url}/v1/text-to-speech/{voice}/{route}?{urlencode({'output_format': 'pcm_24000', **query})}"
    async with connect(url, additional_headers=headers, max_queue=None, proxy=None) as socket:
        yield Client(socket)
