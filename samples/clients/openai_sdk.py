"""python openai_sdk.py http://127.0.0.1:8000 hello.mp3"""

import sys

from openai import OpenAI


def connect(url: str, key: str = "unused") -> OpenAI:
    return OpenAI(base_url=f"{url}/v1", api_key=key)


def save_greeting(url: str, path: str) -> None:
    speech = connect(url).audio.speech.with_streaming_response
    with speech.create(model="tts-1", voice="alloy", input="Good morning to you.") as reply:
        reply.stream_to_file(path)


if __name__ == "__main__":
    save_greeting(*sys.argv[1:])
