"""python elevenlabs_sdk.py http://127.0.0.1:8000 hello.mp3"""

import sys

from elevenlabs import ElevenLabs, save


def connect(url: str, key: str = "unused") -> ElevenLabs:
    return ElevenLabs(base_url=url, api_key=key)


def save_greeting(url: str, path: str) -> None:
    save(connect(url).text_to_speech.stream("alloy", text="Good morning to you."), path)


if __name__ == "__main__":
    save_greeting(*sys.argv[1:])
