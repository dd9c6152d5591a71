"""How right the word times are, how many faults the checks catch, and what both cost.

python -m benchmarks.listening [times] [faults] [cost] [--cache FOLDER] [--tuning]

It takes about 20 minutes on one core. It needs the align extra and the pocketsphinx package.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.listening import corpus, faults, timers
from tts_server.alignment.aligner import Aligner
from tts_server.alignment.envelope import Envelope
from tts_server.alignment.estimate import estimate_times
from tts_server.alignment.signs import check_signs
from tts_server.alignment.verdict import worse_of
from tts_server.pcm import duration_of
from tts_server.snac import FRAME_SAMPLES

EXACT, ESTIMATED = (50, 120), (150, 400)
ESTIMATES = {
    "estimate, complete": timers.complete_estimate,
    "estimate, complete, other script": timers.estimate_in_another_script,
    "baseline: even spread": timers.even_spread,
}
LIVE_SPEEDS = (2, 1.25, 1)
CUTS_FOR_A_CLIP = 20
MIN_RIGHT = 0.95
MAX_RETAKEN = 0.02


async def report_times(aligner, sets):
    print(f"\n{'Error of the start, ms':46}mean   p95          heard_text within a word")
    for kind, clips in sets.items():
        if clips[0].own_times is not None:
            report_timer(f"{kind}: Piper", clips, [clip.own_times for clip in clips], EXACT)
        hearings = [await aligner.listen(clip.spoken, clip.samples, urgent=False) for clip in clips]
        # Where the aligner gives no times the estimate stands, as it does in the server.
        heard = [each.word_times or timers.complete_estimate(clip) for each, clip in zip(hearings, clips, strict=True)]
        report_timer(f"{kind}: aligner", clips, heard, EXACT)
        for name, timer in ESTIMATES.items():
            report_timer(f"{kind}: {name}", clips, list(map(timer, clips)), ESTIMATED)
        for speed in LIVE_SPEEDS:
            live = [timers.LiveEstimate(clip, speed) for clip in clips]
            report_timer(f"{kind}: estimate, live at {speed}x", clips, [each.told() for each in live], ESTIMATED, live)


def report_timer(name, clips, all_times, target, live=None):
    random, errors, miscounts = np.random.default_rng(0), [], []
    for turn, (clip, times) in enumerate(zip(clips, map(np.array, all_times), strict=True)):
        errors += list(1000 * np.abs(times[:, 0] - clip.times[:, 0]))
        for cut in random.uniform(0, duration_of(clip.samples), CUTS_FOR_A_CLIP):
            known = live[turn].known_at(cut) if live else times
            miscounts.append(abs(np.sum(known[:, 1] <= cut) - np.sum(clip.times[:, 1] <= cut)))
    mean, high, right = np.mean(errors), np.percentile(errors, 95), np.mean(np.array(miscounts) <= 1)
    timing = f"{mean:4.0f}{high:6.0f}  {outcome(mean <= target[0] and high <= target[1]):8}"
    print(f"{name:46}{timing}{right:6.1%}  {outcome(right >= MIN_RIGHT)}", flush=True)


async def report_faults(aligner, sets):
    print(f"\n{'Doubted':24}takes   by signs   with the aligner")
    for kind, clips in sets.items():
        takes = [(clip, clip.samples) for clip in clips]
        await report_doubts(aligner, f"good, {kind}", takes, lambda share: share < MAX_RETAKEN)
    # Each sentence gets each fault once. Half of them are roughened.
    mixed = [pair[turn % 2] for turn, pair in enumerate(zip(*sets.values(), strict=True))]
    clips = [clip for clip in mixed if len(clip.times) >= faults.MIN_WORDS]
    for fault in (*faults.OF_WORDS, *faults.OF_SOUND):
        random = np.random.default_rng(0)
        takes = ((clip, fault(clip, clips[turn - 2], random)) for turn, clip in enumerate(clips))
        await report_doubts(aligner, fault.__name__.replace("_", " "), takes, lambda share: share >= MIN_RIGHT)


async def report_doubts(aligner, name, takes, is_met):
    doubts = []
    for clip, samples in takes:
        signs = check_signs(clip.spoken, clip.expected_seconds, timers.envelope_of(samples))
        hearing = await aligner.listen(clip.spoken, samples, urgent=False)
        doubts.append([verdict.doubt is not None for verdict in (signs, worse_of(signs, hearing.verdict))])
    by_signs, by_both = np.mean(doubts, axis=0)
    print(f"{name:24}{len(doubts):5}{by_signs:11.1%}{by_both:11.1%}  {outcome(is_met(by_both))}", flush=True)


async def report_cost(aligner, sets):
    clips = sets["plain"]
    began, cpu_began = time.perf_counter(), time.process_time()
    await asyncio.gather(*(aligner.listen(clip.spoken, clip.samples, urgent=False) for clip in clips))
    wall, cpu = time.perf_counter() - began, time.process_time() - cpu_began
    audio = sum(duration_of(clip.samples) for clip in clips)
    print(f"\nAligner: {wall / audio:.1%} of real time by the clock, and {cpu / audio:.1%} in CPU time")

    costs = {}
    for clip in clips:
        whole, half = (timers.envelope_of(clip.samples[: len(clip.samples) // part]) for part in (1, 2))
        growing = Envelope()
        growing.add(clip.samples[:100])
        for name, work in {
            "Envelope, a chunk": partial(growing.add, clip.samples[:FRAME_SAMPLES]),
            "Estimate, complete": partial(estimate_times, clip.spoken, whole),
            "Estimate, halfway": partial(estimate_times, clip.spoken, half, clip.expected_seconds),
            "Signs": partial(check_signs, clip.spoken, clip.expected_seconds, whole),
        }.items():
            costs.setdefault(name, []).append(microseconds(work))
    for name, each in costs.items():
        print(f"{name}: median {statistics.median(each):,.0f} µs, most {max(each):,.0f} µs")


def microseconds(work, repeats=5):
    began = time.thread_time()
    for _ in range(repeats):
        work()
    return (time.thread_time() - began) / repeats * 1e6


def outcome(is_met):
    return "met" if is_met else "MISSED"


REPORTS = {"times": report_times, "faults": report_faults, "cost": report_cost}


async def run(arguments, folder):
    clips, left_out = corpus.clips(corpus.Cache(folder), arguments.tuning)
    words, seconds = sum(len(clip.times) for clip in clips), sum(duration_of(clip.samples) for clip in clips)
    print(f"{len(clips)} segments, {words} words, {seconds:.0f} s. Left out, since the judge failed: {left_out}")
    random = np.random.default_rng(0)
    sets = {"plain": clips, "roughened": [corpus.roughened(clip, random) for clip in clips]}
    aligner = Aligner(arguments.aligner, arguments.device)
    await aligner.start()
    try:
        for name in arguments.parts or REPORTS:
            await REPORTS[name](aligner, sets)
    finally:
        await aligner.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(REPORTS)}; all by default")
    parser.add_argument("--cache", type=Path, help="keep the speech here: Piper never says a text the same way twice")
    parser.add_argument("--tuning", action="store_true", help="use the sentences that the constants were chosen on")
    parser.add_argument("--aligner", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(REPORTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(arguments, arguments.cache or Path(scratch)))


if __name__ == "__main__":
    main()
