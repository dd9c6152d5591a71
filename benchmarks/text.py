"""Shows that the text path takes linear time: python -m benchmarks.text [characters]

Times are CPU time. A ratio near 10 between the full length and a tenth of it is linear. The longest feed is how long
the event loop would be held.
"""

import itertools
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
    "brackets": "[(<>)]",
    "asterisks": "*",
    "full stops": ".",
    "no spaces": "abcdefghij",
    "SSML": '<voice name="a">Is <spell>A1</spell>.</voice> <prosody rate="slow">So <sub alias="b">c</sub>.</prosody> ',
    "Chinese": "今天天气很好，我们去公园散步。",
}
# Markup that never closes, or that makes each of its marks look far ahead.
HOSTILE = {
    "unclosed blocks": "<think><!--<style><div hidden><sup><code>",
    "unclosed quotes": '<a b="c [d](e "f ',
    "backticks": "a ` b `` c ``` d ",
    "labels": "[a b][c] ",
    "notes": "word[1] [laughs] :) ",
    "glued sentences": "Go on.It is.",
    "speech tags": '<spell> <speed ratio="2"/><s></s><lang xml:lang="de"></lang>',
    "indented code": "a\n\n    b = c\n    d\n",
}
SYLLABLES = ["ba", "do", "fi", "gu", "le", "mo", "ni", "ra", "su", "te"]
NAMES = ["Ka" + "".join(syllables) for syllables in itertools.product(SYLLABLES, repeat=3)]
WITH_NAMES = "".join(f"Then {name} walked down to the harbour, and looked at the boats. " for name in NAMES)
WITH_GLOSSARY = "with 1,000 respelled"
FEED_LENGTH = 1000
TOKEN_LENGTH = 4


def feed_seconds(unit: str, length: int, feed_length: int, rules: TextRules) -> list[float]:
    text = (unit * (length // len(unit) + 1))[:length]
    segmenter = Segmenter(rules)
    segmenter.step, seconds = FEED_LENGTH, []

    def catch_up() -> None:
        while segmenter.is_behind:
            started = time.process_time()
            segmenter.feed("")
            seconds.append(time.process_time() - started)

    for start in range(0, length, FEED_LENGTH):
        started = time.process_time()
        for piece in range(start, start + FEED_LENGTH, feed_length):
            segmenter.feed(text[piece : piece + feed_length])
        seconds.append(time.process_time() - started)
        catch_up()
    started = time.process_time()
    segmenter.end_markup()
    seconds.append(time.process_time() - started)
    catch_up()
    started = time.process_time()
    segmenter.finish()
    return [*seconds, time.process_time() - started]


def main() -> None:
    length = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    runs = [(kind, unit, FEED_LENGTH) for kind, unit in (KINDS | HOSTILE).items()]
    runs.append(("prose, by token", KINDS["prose"], TOKEN_LENGTH))
    runs.append(("unclosed, by token", HOSTILE["unclosed blocks"], TOKEN_LENGTH))
    runs += [("prose with names", WITH_NAMES, FEED_LENGTH), (WITH_GLOSSARY, WITH_NAMES, FEED_LENGTH)]
    print(f"{'input':22}{length // 10:>12,}{length:>12,}   ratio   longest {FEED_LENGTH:,}")
    for kind, unit, feed_length in runs:
        rules = TextRules(pronunciations={name: f"{name}h" for name in NAMES if kind == WITH_GLOSSARY})
        short, long = (feed_seconds(unit, size, feed_length, rules) for size in (length // 10, length))
        figures = (
            f"{sum(short):11.2f}s{sum(long):11.2f}s{sum(long) / sum(short):8.1f}{max(short + long) * 1000:13.0f} ms"
        )
        print(f"{kind:22}{figures}", flush=True)


if __name__ == "__main__":
    main()
