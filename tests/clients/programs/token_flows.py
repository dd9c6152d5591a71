"""A backend fetches a token with each vendor's SDK, and a second client speaks with it. Each gives 24 kHz PCM."""

import base64
import os

from cartesia import Cartesia
from deepgram import DeepgramClient
from deepgram.environment import DeepgramClientEnvironment

from samples.clients import cartesia_sdk, deepgram_sdk, elevenlabs_sdk, openai_sdk

PCM = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}


def trust(certificate):
    os.environ["SSL_CERT_FILE"] = certificate


def cartesia(url, key, text):
    token = cartesia_sdk.connect(url, key).access_token.create(expires_in=60, grants={"tts": True}).token
    # Without a websocket_base_url, the SDK insists on wss.
    with Cartesia(base_url=url, token=token).tts.websocket_connect() as connection:
        context = connection.context(timeout=20)
        context.send(transcript=text, voice="leo", output_format=PCM)
        context.no_more_inputs()
        return b"".join(base64.b64decode(reply.data) for reply in context.receive() if reply.type == "chunk")


def deepgram(url, key, text):
    grant = deepgram_sdk.connect(url, key).auth.v1.tokens.grant(ttl_seconds=60)
    assert grant.expires_in == 60
    environment = DeepgramClientEnvironment(base=url, production=url, agent=url, agent_rest=url)
    client = DeepgramClient(environment=environment, access_token=grant.access_token, telemetry_opt_out=True)
    return b"".join(client.speak.v1.audio.generate(text=text, encoding="linear16", container="none"))


def elevenlabs(url, key, text):
    """Its socket is always wss."""
    token = elevenlabs_sdk.connect(url, key).tokens.single_use.create("tts_websocket").token
    speech = elevenlabs_sdk.connect(url, token).text_to_speech
    return b"".join(speech.convert_realtime("alloy", text=iter([text]), output_format="pcm_24000"))


def openai(url, key, text):
    lifetime = {"anchor": "created_at", "seconds": 60}
    secret = openai_sdk.connect(url, key).realtime.client_secrets.create(expires_after=lifetime)
    speech = openai_sdk.connect(url, secret.value).audio.speech
    return speech.create(model="any", voice="ash", input=text, response_format="pcm").content
