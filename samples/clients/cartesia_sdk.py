"""python cartesia_sdk.py http://127.0.0.1:8000 hello.mp3"""

import sys

from cartesia import Cartesia


def connect(url: str, key: str = "unused") -> Cartesia:
    return Cartesia(base_url=url, websocket_base_url=url.replace("http", "ws", 1), api_key=key)


def save_greeting(url: str, path: str) -> None:
    connect(url).tts.generate(
        model_id="sonic-3",
        transcript="Good morning to you.",
        voice="6ccbfb76-1fc6-48f7-b71d-91ac6298247b",
        output_format={"container": "mp3", "sample_rate": 44_100, "bit_rate": 128_000},
    ).write_to_file(path)


if __name__ == "__main__":
    save_greeting(*sys.argv[1:])
