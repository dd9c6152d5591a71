"""Cartesia's and Deepgram's replies, errors and socket messages."""

import json
from contextlib import suppress
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.surface.http import header_lines, reply_lines
from tests.surface.lines import AUTHORIZED, KEY, TOO_LONG, WRONG, field_lines
from tests.surface.sockets import TIMEOUT

GENERATION = {
    "transcript": "Hi.",
    "output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000},
}
CONTEXT = {
    **GENERATION, "context_id": "a", "voice": "leo", "language": "en", "locale": "en-GB", "normalization": "auto",
    "generation_config": {"speed": 1}, "speed": "normal", "pronunciation_dict_id": "", "add_timestamps": True,
    "max_buffer_delay_ms": 0, "continue": False, "flush": True, "cancel": False,
}  # fmt: skip
DEEPGRAM_QUERY = {"model": "leo", "encoding": "mulaw", "sample_rate": 8_000, "speed": 1}


def voice_agent_surface(server):
    yield from _routes(server.http)
    yield from _refusals(server.http)
    yield from _cartesia_socket(server)
    yield from _deepgram_socket(server)


def _routes(http):
    yield from reply_lines("GET /voices", http.get("/voices"))
    yield from reply_lines("GET /voices/{voice_id}", http.get("/voices/tara"))
    yield from reply_lines("POST /tts/bytes", http.post("/tts/bytes", json=GENERATION))
    yield from reply_lines("POST /tts/sse", http.post("/tts/sse", json={**GENERATION, "add_timestamps": True}))
    token = {"Authorization": f"Token {KEY}"}
    yield from reply_lines("POST /v1/speak (Token)", http.post("/v1/speak", json={"text": "Hi."}, headers=token))
    file = http.post("/v1/audio/speech", json={"input": "Hi.", "stream": False})
    yield from reply_lines("POST /v1/audio/speech (file)", file)


def _refusals(http):
    for dialect, route, code in (("cartesia", "/tts/bytes", "error_code"), ("deepgram", "/v1/speak", "err_code")):
        saying = [{**GENERATION, "transcript": text, "text": text} for text in ("", TOO_LONG, "Mute.", "Hi.")]
        for response in (
            *(http.post(route, json=body) for body in ({}, *saying[:-1])),
            http.post(route, content="{"),
            http.post(route, params={"model": "x"}, json={**saying[-1], "voice": "x"}),
            http.post(route, headers={"Authorization": "Bearer wrong"}),
        ):
            yield f"error {dialect} {response.status_code} {response.json()[code]}"
            yield from field_lines(f"error {dialect} body", response.json())
            yield from header_lines(f"error {dialect}", response)


def _cartesia_socket(server):
    with connect(f"{server.ws_url}/tts/websocket", additional_headers=AUTHORIZED, max_queue=None) as client:

        def answer(*messages):
            for message in messages:
                client.send(json.dumps(message))
            replies = [json.loads(client.recv(TIMEOUT))]
            while replies[-1]["type"] not in ("done", "error"):
                replies.append(json.loads(client.recv(TIMEOUT)))
            return replies

        replies = answer(CONTEXT)
        for name in CONTEXT:
            if replies[-1]["type"] == "done" and answer({**CONTEXT, name: WRONG})[-1]["type"] == "error":
                yield f"socket cartesia takes {name}"
        replies += answer({**CONTEXT, "pronunciation_dict_id": "x"})
        replies += answer(
            *({**GENERATION, "transcript": "", "context_id": str(n), "continue": True} for n in range(129))
        )
    for reply in replies:
        yield from field_lines(f"socket cartesia sends {reply['type']}", reply)
        if reply["type"] == "error":
            yield f"error cartesia socket {reply['error_code']}"


def _deepgram_socket(server):
    def answer(*messages, **query):
        """The messages that the server sends until it closes the socket."""
        url, frames = f"{server.ws_url}/v1/speak?{urlencode(query)}", []
        with suppress(InvalidStatus, ConnectionClosed), connect(url, subprotocols=["token", KEY]) as client:
            for message in (*messages, {"type": "Close"}):
                client.send(json.dumps(message))
            while True:
                frames.append(client.recv(TIMEOUT))
        return [json.loads(frame) for frame in frames if isinstance(frame, str)]

    for name, value in DEEPGRAM_QUERY.items():
        if answer(**{name: value}) and not answer(**{name: WRONG}):
            yield f"socket deepgram query {name}"
    messages = [{"type": kind, "text": TOO_LONG} for kind in ("Shout", "Clear", "Speak", "Flush")]
    for message in answer(*messages):
        yield from field_lines(f"socket deepgram sends {message['type']}", message)
        if "code" in message:
            yield f"error deepgram socket {message['code']}"
