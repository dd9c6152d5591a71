"""Runs first in each of the test cluster's Python workers."""

import asyncio
import os
from contextlib import aclosing
from pathlib import Path

from testbed.tone import ToneEngine


class SignedTone(ToneEngine):
    """Notes which process spoke each text. A text with "gated" in it waits while the file `gate` exists."""

    async def start(self, report):
        self._note("loading")
        return await super().start(report)

    async def speak(self, request, feedback):
        self._note(request.text)
        while "gated" in request.text and Path(os.environ["SPOKEN_LOG"]).with_name("gate").exists():
            await asyncio.sleep(0.05)
        async with aclosing(super().speak(request, feedback)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def close(self):
        self._note("closed")
        await super().close()

    def _note(self, text):
        with Path(os.environ["SPOKEN_LOG"]).open("a") as log:
            log.write(f"{os.getpid()} {text}\n")


def prepare():
    from ray.serve._private import replica

    from tts_server.speech import service

    service.create_engine = lambda _: SignedTone(streams=2, load_seconds=1)
    # A replica opens a gRPC port on every interface, and no setting changes that.
    replica.add_port_to_grpc_server = lambda server, _: server.add_insecure_port("127.0.0.1:0")
