"""The `openai` and `elevenlabs` SDKs."""

import asyncio
import os
import ssl
from unittest.mock import patch
from urllib.parse import urlsplit

from samples.clients import elevenlabs_sdk, openai_sdk

SAMPLES = {"openai": openai_sdk, "elevenlabs": elevenlabs_sdk}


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
    }


def elevenlabs_speech(url, method, text, voice="JBFqnCBsd6RMkjVDRZzb"):
    """A list of pieces of audio, or of objects with timestamps."""
    reply = getattr(elevenlabs_sdk.connect(url).text_to_speech, method)(voice, text=text)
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
