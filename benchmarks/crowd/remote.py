"""A scripted `/v1/completions` in vLLM's format, cheap enough to share a core with the callers."""

import asyncio
import functools
import json
import re

from testbed.miniature.layout import END_OF_SPEECH, FIRST_CUSTOM
from testbed.paced_model import STEP_SECONDS, reply_for

MODELS = json.dumps({"data": [{"id": "orpheus", "owned_by": "vllm", "max_model_len": 2_048}]}).encode()
STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
)


class ScriptedModel:
    """Without `knows_interval` it sends each token alone, as llama-server, SGLang and Ollama do."""

    def __init__(self, *, knows_interval):
        self.knows_interval = knows_interval
        self.replies = {}

    async def serve(self, port):
        loop = asyncio.get_running_loop()
        async with await loop.create_server(lambda: _Connection(self), "127.0.0.1", port, backlog=2_048):
            due = loop.time()
            while True:
                self._step()
                due += STEP_SECONDS
                await asyncio.sleep(due - loop.time())

    def _step(self):
        for transport, steps in list(self.replies.items()):
            if (data := next(steps, None)) is None or transport.is_closing():
                del self.replies[transport]
                transport.close()
            elif data:
                transport.write(data)


class _Connection(asyncio.Protocol):
    def __init__(self, model):
        self._model = model
        self._request = b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._request += data
        head, ended, body = self._request.partition(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
        if not ended or (length and len(body) < int(length[1])):
            return
        self._request = b""
        if not body:
            self._transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(MODELS), MODELS))
            return
        fields = json.loads(body)
        interval = fields.get("stream_interval", 1) if self._model.knows_interval else 1
        self._transport.write(STREAM_HEAD)
        self._model.replies[self._transport] = iter(_steps(fields["max_tokens"], interval))


@functools.cache
def _steps(max_tokens, interval):
    """What is sent at each step. As in vLLM, the first token goes alone and the interval counts from it."""
    ids = [*reply_for(max_tokens), END_OF_SPEECH][:max_tokens]
    steps, sent = [], 0
    for count in range(1, len(ids)):
        is_due = count == 1 or count - sent >= interval
        steps.append(_chunk(_event(ids[sent:count], None)) if is_due else b"")
        sent = count if is_due else sent
    reason = "stop" if ids[-1] == END_OF_SPEECH else "length"
    return [*steps, _chunk(_event(ids[sent:], reason)) + _chunk(b"data: [DONE]\n\n") + _chunk(b"")]


def _event(ids, reason):
    text = "".join(f"<custom_token_{token - FIRST_CUSTOM}>" for token in ids)
    choice = {"index": 0, "text": text, "logprobs": None, "finish_reason": reason, "stop_reason": None}
    choice |= {"prompt_token_ids": None, "token_ids": ids}
    event = {"id": "cmpl-9f1c2a7d4b3e8c60", "object": "text_completion", "created": 1_798_000_000, "model": "orpheus"}
    return b"data: %b\n\n" % json.dumps({**event, "choices": [choice]}, separators=(",", ":")).encode()


def _chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)
