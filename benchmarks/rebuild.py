"""The time to encode a whole book, and to rebuild its file after one sentence has changed. Linux only.

The book is tones, which encode faster than speech and so flatter a rebuild less. Each case has a fresh process, whose
peak memory is given beside what it had before the first build. The files go to a temporary folder.
"""

import argparse
import itertools
import random
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from testbed.tone import tone_pcm
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.export import BookWriter
from tts_server.export.pieces import AudioPiece, FileTags
from tts_server.speech.options import Options, parse

SENTENCES_PER_PARAGRAPH = 4
SENTENCES_PER_CHAPTER = 200


def sentence(number: int, pcm: bytes, samples: int) -> AudioPiece:
    chapter = None if number % SENTENCES_PER_CHAPTER else f"Chapter {number // SENTENCES_PER_CHAPTER + 1}"
    return AudioPiece(samples, f"sentence {number}", lambda: pcm[: 2 * samples], chapter)


def book_of(hours: float) -> Iterator[AudioPiece]:
    choices, left = random.Random(0), hours * 3600 * SAMPLE_RATE
    tones = [tone_pcm(f"{number} " * 100) for number in range(20)]
    for number in itertools.count():
        yield (piece := sentence(number, choices.choice(tones), choices.randrange(2 * SAMPLE_RATE, 12 * SAMPLE_RATE)))
        left -= piece.samples
        if left <= 0:
            return
        if number % SENTENCES_PER_PARAGRAPH == 0:
            yield AudioPiece.silence(SAMPLE_RATE // 2)
            left -= SAMPLE_RATE // 2


def peak_mebibytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(case: str, hours: float) -> str:
    format, _, loudness = case.partition(":")
    options = parse(Options, {"format": format, "loudness": loudness or None}, from_strings=True)
    pieces = list(book_of(hours))
    edited = pieces.copy()
    edited[len(pieces) // 3] = sentence(-1, tone_pcm("A new sentence, which has another length."), 54_321)
    idle, cpu, wall = peak_mebibytes(), [], []
    with tempfile.TemporaryDirectory() as folder:
        path, parts = Path(folder, "book"), Path(folder, "parts")
        for book in (pieces, edited):
            began = time.process_time(), time.perf_counter()
            BookWriter(options.encoding(), options.loudness, FileTags("A Book"), parts).write(path, book)
            cpu.append(time.process_time() - began[0])
            wall.append(time.perf_counter() - began[1])
        size, kept = path.stat().st_size, sum(part.stat().st_size for part in parts.glob("*"))
    return (
        f"{case}, {hours:g} h: CPU {cpu[0]:.0f} s, then {cpu[1]:.1f} s ({cpu[1] / cpu[0]:.1%}); "
        f"clock {wall[0]:.0f} s, then {wall[1]:.1f} s ({wall[1] / wall[0]:.1%}); "
        f"peak {peak_mebibytes():.0f} MiB ({idle:.0f} before); "
        f"for each hour, {size / hours / 1e6:.0f} MB of file and {kept / hours / 1e6:.0f} MB kept"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["mp3", "m4b", "opus"], help="FORMAT or FORMAT:LOUDNESS")
    parser.add_argument("--hours", type=float, default=10)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for line in pool.map(measure, arguments.cases, itertools.repeat(arguments.hours)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
