"""Kokoro on two cores: a file and a turn's first sound beside the kokoro-onnx package, and streams beside Piper's.

python -m benchmarks.kokoro
"""

import argparse
import asyncio
import os
import statistics
import time
from contextlib import aclosing
from pathlib import Path

import numpy as np
import soundfile

from testbed.kokoro import kokoro_folder
from testbed.server import running_server
from tts_server import Synthesizer
from tts_server.bench.client import SimulatedPlayer, TargetServer
from tts_server.bench.steps import bracket, run_steps
from tts_server.bench.workload import DEFAULT_TEXTS, Workload

VOICE = "af_heart"
SENTENCES = Path(__file__).with_name("listening") / "sentences.txt"
TURNS = [
    (
        "Thanks for holding on, I have found the order that you asked about.",
        "It left our warehouse on Monday and should reach you by the end of the week.",
        "Is there anything else I can help you with?",
    ),
    ("Your table is booked.", "We will keep it for twenty minutes after the hour.", "See you on Friday evening."),
    (
        "The quickest way to the station is the footpath behind the town hall.",
        "It takes about ten minutes.",
        "Turn left when you see the river.",
    ),
]


def load_baseline(folder):
    from kokoro_onnx import Kokoro

    np.savez(folder / "voices.npz", **{VOICE: np.fromfile(folder / f"voices/{VOICE}.bin", "<f4").reshape(-1, 1, 256)})
    baseline = Kokoro(str(folder / "onnx/model.onnx"), str(folder / "voices.npz"))
    baseline.create("Good morning to you.", VOICE)
    return baseline


def timed(work):
    """The seconds on the clock and on the CPU."""
    began = np.array([time.monotonic(), time.process_time()])
    work()
    return np.array([time.monotonic(), time.process_time()]) - began


def compare_files(tts, baseline, path, sentences, rounds):
    text = " ".join(
        [line for line in SENTENCES.read_text().splitlines() if not set(line) & set("0123456789<")][:sentences]
    )
    ways = {
        "kokoro-onnx": lambda: soundfile.write(path, *baseline.create(text, VOICE)),
        "tts-server": lambda: tts.save(text, path),
    }
    runs = [[(*timed(work), soundfile.info(path).duration) for work in ways.values()] for _ in range(rounds)]
    medians = np.median(runs, axis=0)
    print(f"A file of {sentences} sentences")
    for name, (clock, cpu, audio) in zip(ways, medians, strict=True):
        print(f"  {name:12} {clock:6.1f} s, and {cpu:6.1f} s of CPU, for {audio:.1f} s of speech")
    clock, cpu, _ = medians[0] / medians[1]
    print(f"  We are {clock:.2f} times as fast, and {cpu:.2f} times by CPU time")


async def first_chunk_of(baseline, text):
    """Its first chunk is audible at once, since it trims the silence."""
    began = time.monotonic()
    async with aclosing(baseline.create_stream(text, VOICE)) as chunks:
        await anext(chunks)
        return time.monotonic() - began


def played(tts, text):
    player, began = SimulatedPlayer(), time.monotonic()
    for chunk in tts.stream(text):
        player.play(chunk, time.monotonic() - began)
    return player.first_audible, player.gap_seconds


def compare_turns(tts, baseline, turns, rounds):
    rows = [
        (
            *(asyncio.run(first_chunk_of(baseline, text)) for text in (" ".join(turn), turn[0])),
            *played(tts, " ".join(turn)),
        )
        for _ in range(rounds)
        for turn in turns
    ]
    whole, by_sentence, ours, gaps = map(statistics.mean, zip(*rows, strict=True))
    print("The first sound of a turn of three sentences")
    print(f"  kokoro-onnx  {whole:5.2f} s, or {by_sentence:.2f} s if it is given the first sentence alone")
    print(f"  tts-server   {ours:5.2f} s, and then {gaps:.2f} s of gaps")
    print(f"  We take {ours / whole:.2f} of its time, or {ours / by_sentence:.2f}")


async def streams_held(server, seconds, max_wait):
    workload = Workload(TargetServer.at(server.url), seconds, DEFAULT_TEXTS, 0)
    steps = [step async for step in run_steps(workload, max_wait)]
    held, failed = bracket(steps)
    causes = [cause for step in steps if step.load == failed for cause in step.failed_on]
    return f"{held:g}, and {failed:g} fail on {', '.join(causes)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=20, help="in the file")
    parser.add_argument("--turns", type=int, default=len(TURNS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=30, help="of each step in the search for streams; 0 skips it")
    parser.add_argument("--max-wait", type=float, default=3, help="for a stream's first sound, in seconds")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with kokoro_folder() as folder:
        with Synthesizer(engine="kokoro", model=folder, voice=VOICE, cache_mb=0) as tts:
            baseline = load_baseline(folder)
            compare_files(tts, baseline, folder / "speech.wav", arguments.sentences, arguments.rounds)
            compare_turns(tts, baseline, TURNS[: arguments.turns], arguments.rounds)
        if arguments.seconds:
            print(f"Streams without gaps, with 95% of calls audible within {arguments.max_wait:g} s")
            for engine, settings in {"kokoro": {"model": folder}, "piper": {}}.items():
                with running_server(engine=engine, cache_mb=0, **settings) as server:
                    held = asyncio.run(streams_held(server, arguments.seconds, arguments.max_wait))
                print(f"  {engine:12} {held}")


if __name__ == "__main__":
    main()
