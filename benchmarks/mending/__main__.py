"""How many scripted faults a live listener hears, in this tree and in a baseline.

python -m benchmarks.mending [--baseline COMMIT_OR_FOLDER] [--turns 20] [--speeds 2 1.25] [--cache FOLDER]

A turn is three sentences of Piper's speech, made less tidy, of which one has a fault. A stand-in for the model plays
their frames. Asked to go on from a frame before the fault it is right, and from a later one it keeps the fault. The
service and the aligner are real. Time is virtual, and an alignment takes `--aligner-seconds` of it, as on a card.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.baseline import ROOT, checked_out
from benchmarks.listening import corpus
from tts_server.config.settings import DEFAULT_ALIGNER
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS

SENTENCES = 3
MIN_WORDS = 6
PAUSE_FRAMES = 4
ENDLESS_FRAMES = 600
# More or less speech than this, in seconds, is heard as a fault.
AUDIBLE = 0.15


class Sentence:
    """A clip as frames, which are numbered among those of all sentences."""

    def __init__(self, clip, bank, random):
        self.text = clip.spoken
        count = -(-len(clip.samples) // FRAME_SAMPLES) + PAUSE_FRAMES
        noise = random.normal(0, corpus.NOISE_RMS, count * FRAME_SAMPLES - len(clip.samples))
        self.frames = list(range(len(bank), len(bank) + count))
        bank += list(np.concatenate([clip.samples, noise], dtype=np.float32).reshape(count, FRAME_SAMPLES))
        between = (clip.times[:-1, 1] + clip.times[1:, 0]) / 2
        self.edges = np.rint(np.r_[clip.times[0, 0], between, clip.times[-1, 1] + 0.05] / FRAME_SECONDS).astype(int)
        """The frames at which its words start, and at which the last ends."""

    @property
    def pause(self):
        return self.frames[-PAUSE_FRAMES:]

    def stretch(self, random):
        """Two to four words."""
        count = random.integers(2, 5)
        first = random.integers(len(self.edges) - count)
        return self.edges[[first, first + count]]


def early_stop(sentence, other, random):
    return sentence.frames[: random.choice(sentence.edges[1:-2])] + sentence.pause


def run_on(sentence, other, random):
    """Other words, or the last two again and again, after a pause of up to a third of a second."""
    words = other.frames[other.edges[0] : other.edges[-1]], sentence.frames[sentence.edges[-3] : sentence.edges[-1]]
    said = sentence.frames[: sentence.edges[-1]] + sentence.pause[: random.integers(PAUSE_FRAMES + 1)]
    return (said + words[random.integers(2)] * ENDLESS_FRAMES)[:ENDLESS_FRAMES]


def skip(sentence, other, random):
    start, end = sentence.stretch(random)
    return sentence.frames[:start] + sentence.frames[end:]


def repeat(sentence, other, random):
    start, end = sentence.stretch(random)
    return sentence.frames[:end] + sentence.frames[start:]


# Each with the first sentence of a turn that gets it.
FAULTS = {
    "Early stops": (early_stop, 0),
    "Run-ons": (run_on, 0),
    "Later skips": (skip, 1),
    "Later repeats": (repeat, 1),
}


def script(cache, turns):
    """The samples of all frames, and for each kind its turns. A sentence is its text, good frames and first take."""
    random, bank = np.random.default_rng(0), []
    clips = [clip for clip in corpus.clips(corpus.Cache(cache), tuning=True)[0] if len(clip.times) >= MIN_WORDS]
    clips = [clip for clip in clips if not set(".!?") & set(clip.spoken[:-1])]
    sentences = [
        Sentence(corpus.roughened(clips[index], random), bank, random) for index in random.permutation(len(clips))
    ]
    chosen = [[sentences[(turn + place) % len(sentences)] for place in range(SENTENCES + 1)] for turn in range(turns)]
    kinds = {"Good": [[(each.text, each.frames, each.frames) for each in turn[:-1]] for turn in chosen]}
    for name, (fault, first) in FAULTS.items():
        kinds[name] = [list(turn) for turn in kinds["Good"]]
        for number, turn in enumerate(chosen):
            sentence = turn[place := first + number % (SENTENCES - first)]
            kinds[name][number][place] = sentence.text, sentence.frames, fault(sentence, turn[-1], random)
    return np.array(bank), kinds


def report(name, speed, results, untouched):
    """`untouched` are the good turns with one take each, which nothing can have changed."""
    cells = []
    for kind in FAULTS:
        heard = sum(
            abs(call["speech"] - good["speech"]) > AUDIBLE for call, good in zip(results[kind], untouched, strict=True)
        )
        cells.append(f"{heard}/{len(untouched)}")
    calls = [call for kind in results.values() for call in kind]
    changed = sum(call["digest"] != good["digest"] for call, good in zip(results["Good"], untouched, strict=True))
    first_sound = 1000 * np.mean([call["first_sound"] for call in results["Good"]])
    alignments = np.mean([call["alignments"] for call in results["Good"]]) / SENTENCES
    cells += [f"{first_sound:.0f} ms", sum(call["underruns"] for call in calls), changed, f"{alignments:.2f}"]
    print(f"{f'{name}, {speed:g}x':20}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", help="measure this commit, or the checkout in this folder, too")
    parser.add_argument("--turns", type=int, default=20, help="for each kind of fault")
    parser.add_argument("--speeds", type=float, nargs="+", default=[2, 1.25], help="of the model, in times real time")
    parser.add_argument("--aligner", default=DEFAULT_ALIGNER)
    parser.add_argument("--aligner-seconds", type=float, default=0.05)
    parser.add_argument("--cache", type=Path, help="keep Piper's speech and the aligner's output here for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cache = arguments.cache or folder
        settings = arguments.speeds, arguments.aligner, arguments.aligner_seconds, cache
        (folder / "script").write_bytes(pickle.dumps((*script(cache, arguments.turns), *settings)))
        headings = [*FAULTS, "First sound", "Underruns", "Good, changed", "Checks a take"]
        print(f"{'Heard':20}" + "".join(f"{heading:>14}" for heading in headings))
        trees = {"baseline": checked_out(arguments.baseline, folder / "baseline")} if arguments.baseline else {}
        for label, tree in (trees | {"this tree": ROOT}).items():
            command = [
                sys.executable,
                "-P",
                Path(__file__).with_name("calls.py"),
                folder / "script",
                folder / "results",
            ]
            subprocess.run(command, env=os.environ | {"PYTHONPATH": f"{tree}{os.pathsep}{ROOT}"}, check=True)
            untouched, by_speed = pickle.loads((folder / "results").read_bytes())
            for speed, results in by_speed.items():
                report(label, speed, results, untouched)


if __name__ == "__main__":
    main()
