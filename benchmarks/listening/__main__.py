"""How right the word times are, how many faults the checks catch, and what both cost.

python -m benchmarks.listening [times] [faults] [server] [cost] [spectra] [--recordings FOLDER]

It needs the align extra and the pocketsphinx package. The aligner takes most of the time: on one core, about 40 minutes
for Piper's speech, and ten minutes for each minute of recordings.
"""

import argparse
import asyncio
import itertools
import math
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.listening import corpus, faults, recordings, served, spectra, timers
from tts_server.alignment.aligner import Aligner
from tts_server.alignment.checks import check_heuristics, worse_of
from tts_server.alignment.envelope import Envelope
from tts_server.alignment.estimate import estimate_times
from tts_server.audio.pcm import duration_of
from tts_server.config.settings import DEFAULT_ALIGNER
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
# Of each fault. Many clips are sampled evenly, and a few get it several times, in other places.
TAKES_RANGE = (24, 100)
LONGEST_CLOSING = 3.4


async def report_times(aligner, sets):
    print(f"\n{'Error of the start, ms':46}mean   p95          heard_text within a word")
    for kind, clips in sets.items():
        if clips[0].own_times is not None:
            report_timer(f"{kind}: Piper", clips, [clip.own_times for clip in clips], EXACT)
        alignments = [await aligner.align(clip.spoken, clip.samples, urgent=False) for clip in clips]
        # Where the aligner gives no times the estimate stands, as it does in the server.
        heard = [
            each.word_times or timers.complete_estimate(clip) for each, clip in zip(alignments, clips, strict=True)
        ]
        report_timer(f"{kind}: aligner", clips, heard, EXACT)
        for name, timer in ESTIMATES.items():
            report_timer(f"{kind}: {name}", clips, list(map(timer, clips)), ESTIMATED)
        for speed in LIVE_SPEEDS:
            live = [timers.LiveEstimate(clip, speed) for clip in clips]
            report_timer(f"{kind}: estimate, live at {speed}x", clips, [each.sent() for each in live], ESTIMATED, live)


def report_timer(name, clips, all_times, target, live=None):
    random, errors, miscounts = np.random.default_rng(0), [], []
    for index, (clip, times) in enumerate(zip(clips, map(np.array, all_times), strict=True)):
        errors += list(1000 * np.abs(times[:, 0] - clip.times[:, 0])[clip.is_word])
        for cut in random.uniform(0, duration_of(clip.samples), CUTS_FOR_A_CLIP):
            known = live[index].known_at(cut) if live else times
            miscounts.append(abs(np.sum(known[:, 1] <= cut) - np.sum(clip.times[:, 1] <= cut)))
    mean, high, right = np.mean(errors), np.percentile(errors, 95), np.mean(np.array(miscounts) <= 1)
    timing = f"{mean:4.0f}{high:6.0f}  {outcome(mean <= target[0] and high <= target[1]):8}"
    print(f"{name:46}{timing}{right:6.1%}  {outcome(right >= MIN_RIGHT)}", flush=True)


async def report_faults(aligner, sets):
    print(f"\n{'Doubted':24}takes heuristics   with the aligner")
    for kind, clips in sets.items():
        takes = [(clip, clip.samples) for clip in clips]
        await report_doubts(aligner, f"good, {kind}", takes, lambda share: share < MAX_RETAKEN)
    # Half of Piper's are roughened.
    mixed = [pair[index % len(pair)] for index, pair in enumerate(zip(*sets.values(), strict=True))]
    clips = [clip for clip in mixed if len(clip.times) >= faults.MIN_WORDS]
    if len(clips) < 2:
        print(f"The faults need two clips of {faults.MIN_WORDS} words or more.")
        return
    count = np.clip(len(clips), *TAKES_RANGE)
    indexes = np.arange(count) * max(len(clips), count) // count % len(clips)
    for fault in (*faults.OF_WORDS, *faults.OF_SOUND):
        random = np.random.default_rng(0)
        takes = ((clips[index], fault(clips[index], clips[index - 1], random)) for index in indexes)
        await report_doubts(aligner, fault.__name__.replace("_", " "), takes, lambda share: share >= MIN_RIGHT)


async def report_doubts(aligner, name, takes, is_met):
    doubts = []
    for clip, samples in takes:
        heuristic = check_heuristics(clip.spoken, clip.expected_seconds, timers.envelope_of(samples))
        alignment = await aligner.align(clip.spoken, samples, urgent=False)
        doubts.append([verdict.doubt is not None for verdict in (heuristic, worse_of(heuristic, alignment.verdict))])
    by_heuristics, by_both = np.mean(doubts, axis=0)
    print(f"{name:24}{len(doubts):5}{by_heuristics:11.1%}{by_both:11.1%}  {outcome(is_met(by_both))}", flush=True)


async def report_server(arguments, clips):
    """The aligner is off but where it is named. A socket gets its audio at 1.25 times real time."""
    print(f"\n{'Through the server':46}mean   p95   join of {served.PAUSE} s   doubted   truncated")
    engine = served.ClipEngine(clips)
    routes = {"file": (served.over_rest, math.inf), "socket": (served.over_socket, 1.25)}
    for aligner, names in (("off", routes), (arguments.aligner, ["file"])):
        with tempfile.TemporaryDirectory() as folder:
            async with served.serving(engine, aligner=aligner, codec_device=arguments.device, data_dir=folder) as at:
                for name, engine.closing_seconds in itertools.product(names, (0, LONGEST_CLOSING)):
                    route, engine.speed = routes[name]
                    name += ", aligner" * (aligner != "off") + f", {engine.closing_seconds} s more closing silence"
                    report_served(name, clips, await served.say_all(route, at, clips))


def report_served(name, clips, results):
    pairs = zip(clips, results, strict=True)
    errors = 1000 * np.abs(np.concatenate([each.starts - clip.times[clip.is_word, 0] for clip, each in pairs]))
    _, joins, doubted, truncated = zip(*results, strict=True)
    timing = f"{errors.mean():4.0f}{np.percentile(errors, 95):6.0f}{min(joins):8.2f} to {max(joins):.2f}"
    print(f"{name:46}{timing}{sum(doubted):10}{sum(truncated):12}", flush=True)


def report_spectra(clips):
    for kind, row in spectra.measured(clips).items():
        print(f"PhoneClass.{kind.name}: {row},")


async def report_cost(aligner, sets):
    clips = next(iter(sets.values()))
    began, cpu_began = time.perf_counter(), time.process_time()
    await asyncio.gather(*(aligner.align(clip.spoken, clip.samples, urgent=False) for clip in clips))
    wall, cpu = time.perf_counter() - began, time.process_time() - cpu_began
    audio = sum(duration_of(clip.samples) for clip in clips)
    print(f"\nAligner: {wall / audio:.1%} of real time by the clock, and {cpu / audio:.1%} in CPU time")

    costs = {}
    for clip in clips:
        whole, half = (timers.envelope_of(clip.samples[: len(clip.samples) // part]) for part in (1, 2))
        # It measures many chunks at once, so one call says nothing.
        each_chunk = microseconds(partial(Envelope().add, clip.samples[:FRAME_SAMPLES]), repeats=120)
        costs.setdefault("Envelope, a chunk", []).append(each_chunk)
        for name, work in {
            "Estimate, complete": partial(estimate_times, clip.spoken, whole),
            "Estimate, halfway": partial(estimate_times, clip.spoken, half, clip.expected_seconds),
            "Heuristics": partial(check_heuristics, clip.spoken, clip.expected_seconds, whole),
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


WITH_ALIGNER = {"times": report_times, "faults": report_faults, "cost": report_cost}
PARTS = (*WITH_ALIGNER, "server", "spectra")


async def run(arguments, folder):
    if arguments.recordings:
        clips, left_out = recordings.clips(arguments.recordings)
        sets, parts = {"recorded": clips}, arguments.parts or (*WITH_ALIGNER, "server")
    else:
        (clips, left_out), random = corpus.clips(corpus.Cache(folder), arguments.tuning), np.random.default_rng(0)
        sets = {"plain": clips, "roughened": [corpus.roughened(clip, random) for clip in clips]}
        parts = arguments.parts or WITH_ALIGNER
    words, seconds = sum(len(clip.times) for clip in clips), sum(duration_of(clip.samples) for clip in clips)
    print(f"{len(clips)} segments, {words} words, {seconds:.0f} s. Left out, since the judge failed: {left_out}")
    if reports := [WITH_ALIGNER[name] for name in parts if name in WITH_ALIGNER]:
        aligner = Aligner(arguments.aligner, arguments.device)
        await aligner.start()
        try:
            for report in reports:
                await report(aligner, sets)
        finally:
            await aligner.close()
    if "server" in parts:
        await report_server(arguments, clips)
    if "spectra" in parts:
        report_spectra(clips)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--recordings", type=Path, help=f"a folder to use in place of Piper: {recordings.LAYOUT}")
    parser.add_argument("--cache", type=Path, help="keep Piper's speech here for the next run")
    parser.add_argument("--tuning", action="store_true", help="use the sentences that the constants were chosen on")
    parser.add_argument("--aligner", default=DEFAULT_ALIGNER)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            asyncio.run(run(arguments, arguments.cache or Path(scratch)))
        except recordings.BadRecordings as error:
            parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
