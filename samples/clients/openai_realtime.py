"""python openai_realtime.py http://127.0.0.1:8000 hello.wav"""

import base64
import sys
import wave
from collections.abc import Iterator

from openai import OpenAI


def read_aloud(url: str, text: str, key: str = "unused") -> Iterator[bytes]:
    """The speech as it is made, in 24 kHz 16-bit PCM."""
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    with OpenAI(base_url=f"{url}/v1", api_key=key).realtime.connect(model="gpt-realtime") as connection:
        connection.response.create(response={"conversation": "none", "input": [message]})
        for event in connection:
            if event.type == "response.output_audio.delta":
                yield base64.b64decode(event.delta)
            elif event.type == "error":
                raise RuntimeError(event.error.message)
            elif event.type == "response.done":
                if event.response.status != "completed":
                    raise RuntimeError(event.response.status_details)
                return


def save_greeting(url: str, path: str) -> None:
    with wave.open(path, "wb") as file:
        file.setparams((1, 2, 24_000, 0, "NONE", ""))
        for pcm in read_aloud(url, "Good morning to you."):
            file.writeframes(pcm)


if __name__ == "__main__":
    save_greeting(*sys.argv[1:])
