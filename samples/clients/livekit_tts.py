"""Give one of these to LiveKit's `AgentSession(tts=...)`. `url` is as in http://127.0.0.1:8000."""

from livekit.plugins import cartesia, deepgram, elevenlabs, openai


def cartesia_tts(url: str, key: str = "unused") -> cartesia.TTS:
    return cartesia.TTS(base_url=url, api_key=key)


def deepgram_tts(url: str, key: str = "unused") -> deepgram.TTS:
    return deepgram.TTS(base_url=f"{url}/v1/speak", api_key=key)


def elevenlabs_tts(url: str, key: str = "unused") -> elevenlabs.TTS:
    return elevenlabs.TTS(base_url=f"{url}/v1", api_key=key, voice_id="alloy")


def openai_tts(url: str, key: str = "unused") -> openai.TTS:
    return openai.TTS(base_url=f"{url}/v1", api_key=key, voice="alloy")
