"""A bare client of each dialect, which asks for 24 kHz PCM and times the first of it.

The clock starts when the text is sent, on a connection that is already open, as an agent's is.
"""

import base64
import http.client
import json
import socket
import time
from contextlib import closing
from functools import partial
from types import SimpleNamespace

from testbed.sockets import stream_client

CARTESIA_PCM = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}
NATIVE = "Native socket"
TIMEOUT = 30


def first_audio_timers(port, wyoming_port, text):
    """For each endpoint, a function that gives the seconds to its first audio."""
    on_socket, over_http = partial(_on_socket, port), partial(_over_http, port)
    cartesia = {"transcript": text, "output_format": CARTESIA_PCM, "context_id": "a", "add_timestamps": True}
    elevenlabs = "/v1/text-to-speech/tara/{}?output_format=pcm_24000".format
    context = {"context_id": "a", "text": f"{text} ", "flush": True}
    return {
        NATIVE: partial(on_socket, "/v1/stream", {"type": "speak", "text": text}),
        "Cartesia socket": partial(on_socket, "/tts/websocket", cartesia),
        "Cartesia bytes": partial(over_http, "/tts/bytes", None, cartesia),
        "Cartesia events": partial(over_http, "/tts/sse", "data", cartesia),
        "Deepgram socket": partial(on_socket, "/v1/speak", {"type": "Speak", "text": text}, {"type": "Flush"}),
        "Deepgram REST": partial(over_http, "/v1/speak?encoding=linear16&container=none", None, {"text": text}),
        "ElevenLabs socket": partial(on_socket, elevenlabs("multi-stream-input"), context),
        "ElevenLabs stream": partial(over_http, elevenlabs("stream"), None, {"text": text}),
        "OpenAI": partial(over_http, "/v1/audio/speech", None, {"input": text, "response_format": "pcm"}),
        "Wyoming": partial(_over_wyoming, wyoming_port, text),
    }


def _audio_in(message, field):
    return base64.b64decode(json.loads(message).get(field) or "")


def _on_socket(port, path, *messages):
    server = SimpleNamespace(ws_url=f"ws://127.0.0.1:{port}")
    with stream_client(server, path, timeout=TIMEOUT, compression=None) as client:
        client.socket.ping().wait(TIMEOUT)
        began = time.monotonic()
        for message in messages:
            client.send(**message)
        client.until("audio", "chunk")  # The latter is Cartesia's.
        return time.monotonic() - began


def _over_http(port, path, field, body):
    """`field` holds the audio in a server-sent event, unless the body is the audio."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)) as client:
        client.request("GET", "/health")
        client.getresponse().read()
        began = time.monotonic()
        client.request("POST", path, json.dumps(body).encode())
        with client.getresponse() as reply:
            assert reply.status == 200, reply.read()
            events = (_audio_in(line.removeprefix(b"data:"), field) for line in reply if line.strip())
            assert any(events) if field else reply.read1()
            return time.monotonic() - began


def _over_wyoming(port, text):
    with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client, client.makefile("rb") as wire:
        began = time.monotonic()
        client.sendall(json.dumps({"type": "synthesize", "data": {"text": text}}).encode() + b"\n")
        while True:
            header = json.loads(wire.readline())
            wire.read(header.get("data_length") or 0)
            if wire.read(header.get("payload_length") or 0):
                return time.monotonic() - began
