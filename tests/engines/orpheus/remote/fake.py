"""A server whose replies a test writes, for faults that the real ones do not produce on demand."""

import asyncio
import json

from aiohttp import web

from testbed.miniature.layout import audio_ids
from tests.support.loopback import LoopbackServer
from tts_server.engines.orpheus.source import GenerationRequest
from tts_server.engines.voices import Sampling

IDS = audio_ids([[0, 1, 2, 3, 4, 5, 4095], [7] * 7])
REQUEST = GenerationRequest([128259, 128000, 40, 128009, 128260, 128261, 128257], 100, Sampling(0.5, 0.7, 1.25, seed=3))
HANG, DROP = object(), object()


def choice(finish_reason=None, **fields):
    return {"choices": [{"finish_reason": finish_reason, **fields}]}


def listing(*models):
    return {"data": list(models)}


def shown(**facts):
    """Ollama's /api/show."""
    facts = {"vocab_size": 156_940, "context_length": 131_072, **facts}
    return {"model_info": {"general.architecture": "llama", **{f"llama.{name}": n for name, n in facts.items()}}}


def pages_of(kind):
    pages = {"/v1/models": listing({"id": "speaker", "owned_by": kind})}
    if kind == "llamacpp":
        pages["/props"] = {"total_slots": 1, "default_generation_settings": {"n_ctx": 512}}
    if kind == "ollama":
        pages["/v1/models"] = listing({"id": "speaker", "owned_by": "library"})
        pages["/api/version"] = {"version": "0.24.0"}
        pages["/api/show"] = shown()
        pages["/api/generate"] = {"response": "", "done": True, "done_reason": "load"}
    return pages


class FakeServer(LoopbackServer):
    """`pages` maps a path to JSON, text, a status or HANG. `reply` is a status, or the steps of a stream.

    A request with a prompt gets `reply`, and any other gets its page.
    """

    def __init__(self):
        super().__init__()
        self.pages = pages_of("vllm")
        self.reply = []
        self.bodies = []
        self.other_posts = []
        self.requests = []
        self.streaming = 0

    async def _handle(self, request):
        self.requests.append(request)
        body = await request.json() if request.method == "POST" else {}
        if "prompt" in body:
            self.bodies.append(body)
        elif body:
            self.other_posts.append((request.path, body))
        page = self.reply if "prompt" in body else self.pages.get(request.path, 404)
        if page is HANG:
            await asyncio.Event().wait()
        if isinstance(page, int):
            return web.Response(status=page, text=f"Bad: {self.bodies} {dict(request.headers)}")
        if isinstance(page, str):
            return web.Response(text=page)
        if isinstance(page, list) and "prompt" in body:
            return await self._stream(request, page)
        return web.json_response(page)

    async def _stream(self, request, steps):
        is_ollama = request.path == "/api/generate"
        content_type, line = ("application/x-ndjson", "{}\n") if is_ollama else ("text/event-stream", "data: {}\n\n")
        response = web.StreamResponse(headers={"Content-Type": content_type})
        await response.prepare(request)
        self.streaming += 1
        try:
            for step in steps:
                if step is HANG:
                    while True:
                        await response.write(b"\n" if is_ollama else b": still here\n\n")
                        await asyncio.sleep(0.01)
                if step is DROP:
                    request.transport.close()
                    break
                await response.write(step if isinstance(step, bytes) else line.format(json.dumps(step)).encode())
                await asyncio.sleep(0.001)
        finally:
            self.streaming -= 1
        return response


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.005)


async def ids_from(source, request=REQUEST, into=None):
    into = [] if into is None else into
    async for piece in source.generate(request):
        into.extend(piece)
    return into
