"""The vendors' own SDKs."""

import asyncio
import os
import ssl
from unittest.mock import patch
from urllib.parse import urlsplit

from deepgram.speak.v1.types import SpeakV1Text
from elevenlabs import DialogueInput

from samples.clients import cartesia_sdk, deepgram_sdk, elevenlabs_sdk, openai_sdk

SAMPLES = {"openai": openai_sdk, "elevenlabs": elevenlabs_sdk, "cartesia": cartesia_sdk, "deepgram": deepgram_sdk}
CARTESIA_PCM = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}


def save_greeting(sdk, url, path):
    SAMPLES[sdk].save_greeting(url, path)


def openai_speech(url, text, **fields):
    return (
        openai_sdk.connect(url).audio.speech.create(**{"model": "any", "voice": "ash", "input": text, **fields}).content
    )


def openai_opening(url, text, size):
    """Hang up after `size` bytes."""
    speech = openai_sdk.connect(url).audio.speech.with_streaming_response
    with speech.create(model="tts-1", voice="alloy", input=text, response_format="pcm") as reply:
        return next(reply.iter_bytes(size))


def lists(url):
    client = elevenlabs_sdk.connect(url)
    return {
        "openai models": [model.id for model in openai_sdk.connect(url).models.list()],
        "elevenlabs models": [model.model_id for model in client.models.list()],
        "v1 voices": [voice.voice_id for voice in client.voices.get_all().voices],
        "v2 voices": [voice.voice_id for voice in client.voices.search().voices],
        "one voice": client.voices.get("JBFqnCBsd6RMkjVDRZzb").name,
    }


def elevenlabs_speech(url, method, text, voice="JBFqnCBsd6RMkjVDRZzb"):
    """A list of pieces of audio, or of objects with timestamps."""
    reply = getattr(elevenlabs_sdk.connect(url).text_to_speech, method)(voice, text=text)
    pieces = [reply] if method == "convert_with_timestamps" else reply
    return [piece if isinstance(piece, bytes) else piece.dict() for piece in pieces]


def elevenlabs_dialogue(url, method, inputs):
    """As `elevenlabs_speech`, for pairs of a text and a voice."""
    inputs = [DialogueInput(text=text, voice_id=voice) for text, voice in inputs]
    reply = getattr(elevenlabs_sdk.connect(url).text_to_dialogue, method)(inputs=inputs)
    pieces = [reply] if method == "convert_with_timestamps" else reply
    return [piece if isinstance(piece, bytes) else piece.dict() for piece in pieces]


async def elevenlabs_realtime(url, pieces, certificate, key):
    """The SDK insists on wss, so it goes through a TLS proxy, as it would in use."""

    async def copy(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
        writer.close()

    async def forward(client_reader, client_writer):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        await asyncio.gather(copy(client_reader, server_writer), copy(server_reader, client_writer))

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    async with await asyncio.start_server(forward, "127.0.0.1", 0, ssl=tls) as proxy:
        client = elevenlabs_sdk.connect(f"https://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        with patch.dict(os.environ, SSL_CERT_FILE=certificate):
            return await asyncio.to_thread(b"".join, client.text_to_speech.convert_realtime("alloy", text=iter(pieces)))


def cartesia_voices(url):
    voices = cartesia_sdk.connect(url).voices
    return [voice.id for voice in voices.list(limit=3)], voices.get("leo").language


def cartesia_bytes(url, key, text):
    tts = cartesia_sdk.connect(url, key).with_options(max_retries=0).tts
    return tts.generate(model_id="sonic-3", transcript=text, voice="tara", output_format=CARTESIA_PCM).read()


def cartesia_events(url, key, text):
    fields = {"model_id": "sonic-3", "voice": {"id": "tara"}, "output_format": CARTESIA_PCM, "add_timestamps": True}
    return [*map(_as_typed, cartesia_sdk.connect(url, key).tts.generate_sse(transcript=text, **fields))]


def cartesia_contexts(url, key, *turns):
    """The replies to each list of pieces, on one socket and in the SDK's default format.

    A piece None is a flush. A last piece `...` cancels the context once it has sounded.
    """
    with cartesia_sdk.connect(url, key).tts.websocket_connect() as connection:
        return [_cartesia_context(connection.context(timeout=20), pieces) for pieces in turns]


def _cartesia_context(context, pieces):
    for piece in pieces:
        if piece is ...:
            first = next(context.receive())
            context.cancel()
            return [_as_typed(first)]
        context.send(transcript=piece or "", voice="leo", flush=piece is None)
    context.no_more_inputs()
    return [*map(_as_typed, context.receive())]


def _as_typed(reply):
    """The SDK builds its objects unchecked. This raises if a field that its type requires is missing or wrong."""
    fields = reply.model_dump(exclude_unset=True)
    type(reply).model_validate(fields)
    return fields


def deepgram_bytes(url, key, text):
    audio = deepgram_sdk.connect(url, key).speak.v1.audio
    fields = {"model": "aura-2-thalia-en", "encoding": "linear16", "container": "none", "sample_rate": 24_000.0}
    return b"".join(audio.generate(text=text, **fields, request_options={"max_retries": 0}))


def deepgram_socket(url, key, *texts):
    """All that comes for these texts, each of which is flushed. One that ends in ... is cleared once it has sounded."""
    frames = []
    with deepgram_sdk.connect(url, key).speak.v1.connect(model="aura-2-asteria-en") as socket:
        for text in texts:
            socket.send_text(SpeakV1Text(text=text))
            socket.send_flush()
            for frame in socket:
                frames.append(frame)
                if isinstance(frame, bytes) and text.endswith("..."):
                    socket.send_clear()
                    text = ""
                elif getattr(frame, "type", None) in ("Flushed", "Cleared"):
                    break
        socket.send_close()
        frames += socket
    return [frame if isinstance(frame, bytes) else _as_typed(frame) for frame in frames if not _is_error(frame)]


def _is_error(frame):
    """The SDK has no type for these."""
    return getattr(frame, "type", None) == "Error"
