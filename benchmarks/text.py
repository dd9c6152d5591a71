"""Shows that the text path takes linear time: python -m benchmarks.text [characters] [--baseline COMMIT]

Times are CPU time. A ratio near 10 between the full length and a tenth of it is linear. The longest feed is how long
the event loop would be held. With a baseline, the two versions take turns, and the figures are medians. The
baseline needs `Segmenter.is_behind`, which came after 5a5884f.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.baseline import ROOT, checked_out
from tts_server.text import Segmenter, TextRules

SAMPLES = ROOT / "samples" / "texts"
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
ROWS = {
    **{kind: (unit, FEED_LENGTH) for kind, unit in (KINDS | HOSTILE).items()},
    "prose, by token": (KINDS["prose"], TOKEN_LENGTH),
    "unclosed, by token": (HOSTILE["unclosed blocks"], TOKEN_LENGTH),
    "prose with names": (WITH_NAMES, FEED_LENGTH),
    WITH_GLOSSARY: (WITH_NAMES, FEED_LENGTH),
}
TURNS = 11


def feed_seconds(kind: str, length: int) -> list[float]:
    unit, feed_length = ROWS[kind]
    count, rest = divmod(length, len(unit))
    text = unit * count + ("" if kind == "SSML" else unit[:rest])  # Half an element would be refused.
    glossary = {name: f"{name}h" for name in NAMES} if kind == WITH_GLOSSARY else {}
    segmenter = Segmenter(TextRules(pronunciations=glossary))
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


def show_growth(length: int) -> None:
    print(f"{'input':22}{length // 10:>12,}{length:>12,}   ratio   longest {FEED_LENGTH:,}")
    for kind in ROWS:
        short, long = (feed_seconds(kind, size) for size in (length // 10, length))
        figures = (
            f"{sum(short):11.2f}s{sum(long):11.2f}s{sum(long) / sum(short):8.1f}{max(short + long) * 1000:13.0f} ms"
        )
        print(f"{kind:22}{figures}", flush=True)


def time_rows(length: int) -> None:
    for kind in sys.stdin:
        print(sum(feed_seconds(kind.strip(), length)), flush=True)


def start_worker(root: Path, length: int) -> subprocess.Popen[str]:
    """A process that times this file's rows on the `tts_server` under `root`."""
    program = f"import sys, benchmarks; sys.path.insert(0, {str(root)!r}); import benchmarks.text as text"
    command = [sys.executable, "-c", f"{program}; text.time_rows({length})"]
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def take_turn(worker: subprocess.Popen[str], kind: str) -> float:
    print(kind, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def compare(baseline: Path, length: int) -> None:
    print(f"{f'{length:,} characters':22}{'baseline':>12}{'now':>12}   ratio")
    with start_worker(baseline, length) as old, start_worker(ROOT, length) as new:
        for kind in ROWS:
            turns = [(take_turn(old, kind), take_turn(new, kind)) for _ in range(TURNS)]
            before, now = map(median, zip(*turns, strict=True))
            ratio = median(second / first for first, second in turns)  # Neighbouring turns meet the same load.
            print(f"{kind:22}{before * 1000:9.1f} ms{now * 1000:9.1f} ms{ratio:8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("characters", type=int, nargs="?", help="1,000,000, or 10,000 with a baseline")
    parser.add_argument("--baseline", metavar="COMMIT_OR_FOLDER", help="the version to compare with")
    options = parser.parse_args()
    if options.baseline:
        with tempfile.TemporaryDirectory() as folder:
            compare(checked_out(options.baseline, Path(folder, "baseline")), options.characters or 10_000)
    else:
        show_growth(options.characters or 1_000_000)


if __name__ == "__main__":
    main()
