"""python deepgram_sdk.py http://127.0.0.1:8000 hello.mp3"""

import sys
from pathlib import Path

from deepgram import DeepgramClient, DeepgramClientEnvironment


def connect(url: str, key: str = "unused") -> DeepgramClient:
    socket_url = url.replace("http", "ws", 1)
    environment = DeepgramClientEnvironment(base=url, production=socket_url, agent=socket_url, agent_rest=url)
    return DeepgramClient(environment=environment, api_key=key, telemetry_opt_out=True)


def save_greeting(url: str, path: str) -> None:
    Path(path).write_bytes(b"".join(connect(url).speak.v1.audio.generate(text="Good morning to you.")))


if __name__ == "__main__":
    save_greeting(*sys.argv[1:])
