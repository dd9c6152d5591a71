"""Give one of these to LiveKit's `AgentSession(tts=...)`. `url` is as in http://127.0.0.1:8000."""

from livekit.plugins import elevenlabs, openai


def elevenlabs_tts(url: str, key: str = "unused") -> elevenlabs.TTS:
    return elevenlabs.TTS(base_url=f"{url}/v1", api_key=key, voice_id="alloy")


def openai_tts(url: str, key: str = "unused") -> openai.TTS:
    return openai.TTS(base_url=f"{url}/v1", api_key=key, voice="alloy")
