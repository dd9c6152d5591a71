"""One text through each route and socket, with fields of the test's choice."""

from dataclasses import replace

from testbed.sockets import socket_client
from testbed.tone import ToneEngine
from tts_server.engines.voices import Voices

PCM = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}
ROUTES = {
    "native": ("/v1/synthesize", "text", {}),
    "openai": ("/v1/audio/speech", "input", {"response_format": "pcm"}),
    "elevenlabs": ("/v1/text-to-speech/alloy/stream?output_format=pcm_24000", "text", {}),
    "cartesia": ("/tts/bytes", "transcript", {"output_format": PCM}),
    "deepgram": ("/v1/speak?encoding=linear16", "text", {}),
}
_CONTEXT = {"context_id": "c", "output_format": PCM}
_ELEVENLABS = "/v1/text-to-speech/alloy/{}stream-input?output_format=pcm_24000"
# The route, the first message, the message for a piece of text, the last messages, and the kinds that end the reply.
SOCKETS = {
    "native": (
        "/v1/stream",
        {"type": "start"},
        lambda text: {"type": "text", "text": text},
        [{"type": "end"}],
        ["done"],
    ),
    "elevenlabs": (
        _ELEVENLABS.format(""),
        {"text": " "},
        lambda text: {"text": text},
        [{"text": ""}],
        ["isFinal", "error"],
    ),
    "elevenlabs-multi": (
        _ELEVENLABS.format("multi-"),
        {"text": " "},
        lambda text: {"text": text},
        [{"flush": True, "close_context": True}],
        ["isFinal"],
    ),
    "cartesia": (
        "/tts/websocket",
        {**_CONTEXT, "transcript": "", "continue": True},
        lambda text: {**_CONTEXT, "transcript": text, "continue": True},
        [_CONTEXT],
        ["done", "error"],
    ),
    "deepgram": (
        "/v1/speak?encoding=linear16",
        {"type": "Speak", "text": ""},
        lambda text: {"type": "Speak", "text": text},
        [{"type": "Flush"}],
        ["Flushed"],
    ),
}


def engine_speaking(language):
    engine = ToneEngine()
    engine.voices = Voices([replace(voice, language=language) for voice in engine.voices])
    return engine


def said(app):
    """What the engine was given since the last call, with | between segments."""
    texts = [request.text for request in app.engine.requests]
    app.engine.requests.clear()
    return " | ".join(texts)


def with_query(route, query):
    return f"{route}{'&' if '?' in route else '?'}{query}" if query else route


async def post(app, door, text, query="", headers=None, **fields):
    route, name, usual = ROUTES[door]
    return await app.http.post(with_query(route, query), json={name: text, **usual, **fields}, headers=headers)


async def stream(app, door, *pieces, query="", headers=None, **fields):
    """The frames of one turn. A piece is text, a message, or a function to await. `fields` go in the first message."""
    route, first, message_for, last, endings = SOCKETS[door]
    async with socket_client(app, with_query(route, query), additional_headers=headers) as client:
        await client.send(**first | fields)
        for piece in pieces:
            await (
                piece() if callable(piece) else client.send(**message_for(piece) if isinstance(piece, str) else piece)
            )
        await client.send_all(last)
        return await client.until(*endings)
