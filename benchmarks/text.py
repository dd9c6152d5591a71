"""Shows that the text path takes linear time: python benchmarks/text.py [characters]

A ratio near 10 between the full length and a tenth of it is linear.
"""

import sys
import time
from pathlib import Path

from tts_server.text import Segmenter, TextRules

SAMPLES = Path(__file__).parent.parent / "samples" / "texts"
KINDS = {
    "prose": "The tide was out, and the boats lay on their sides in the mud. Nobody had come down to the quay yet. ",
    "story with numbers": (SAMPLES / "harbour.txt").read_text("utf-8"),
    "Markdown": (SAMPLES / "bread.md").read_text("utf-8"),
    "digits": "1234567890",
    "brackets": "[(<",
    "asterisks": "*",
    "full stops": ".",
    "no spaces": "abcdefghij",
    "Chinese": "今天天气很好，我们去公园散步。",
}


def seconds_for(unit: str, length: int, feed_length: int) -> float:
    text = (unit * (length // len(unit) + 1))[:length]
    segmenter = Segmenter(TextRules())
    started = time.process_time()
    for start in range(0, length, feed_length):
        segmenter.feed(text[start : start + feed_length])
    segmenter.finish()
    return time.process_time() - started


def main() -> None:
    length = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    runs = [(kind, unit, 2000) for kind, unit in KINDS.items()] + [("prose, by character", KINDS["prose"], 1)]
    print(f"{'input':22}{length // 10:>12,}{length:>12,}   ratio")
    for kind, unit, feed_length in runs:
        seconds_for(unit, 2000, feed_length)
        short, long = (seconds_for(unit, size, feed_length) for size in (length // 10, length))
        print(f"{kind:22}{short:11.2f}s{long:11.2f}s{long / short:8.1f}", flush=True)


if __name__ == "__main__":
    main()
