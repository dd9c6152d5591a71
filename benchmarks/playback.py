"""What a listener gets from paced tokens: time until the player sounds, underruns, and the delay that we add.

python -m benchmarks.playback             all of it
python -m benchmarks.playback --dialects  only each dialect's time to first audio
"""

import argparse
import asyncio
import multiprocessing
import statistics
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np

from benchmarks.first_audio import NATIVE, first_audio_timers
from benchmarks.reference_decoder import load_reference_decoder
from benchmarks.scripted_server import QUIET_VOICE, model_folder, quiet_opening, script, scripted_server
from testbed.server import free_port
from testbed.sockets import stream_client
from tts_server.audio.pcm import to_pcm16
from tts_server.bench.client import CallOutcome, SimulatedPlayer, speak
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.snac import FRAME_SAMPLES, TOKENS_PER_SECOND

FRAMES = 36
SENTENCE = "This sentence takes three seconds to speak."
# With no pause between the segments, nothing covers a late start of the next.
THREE_SEGMENTS = " [pause 0s] ".join([SENTENCE] * 3)
OPENINGS = {"no silence": "tara", "500 ms of silence": QUIET_VOICE}
REPEATS = 7
DIALECT_ROUNDS = 21
# For the server to clear away a stream whose client has hung up.
SETTLING_SECONDS = 0.05


async def baseline_sounds_after(reference, voice, speed):
    """orpheus-speech's own token loop and decoder, with no server or socket to pay for."""

    async def tokens():
        for number, token in enumerate(script(FRAMES), 1):
            await asyncio.sleep(began + number / (TOKENS_PER_SECOND * speed) - time.monotonic())
            yield ORPHEUS.ids.custom_name(token)

    player, began = SimulatedPlayer(), time.monotonic()
    offset = FRAME_SAMPLES  # It never plays the first frame.
    async for pcm in reference.tokens_decoder(tokens()):
        samples = np.frombuffer(pcm, "<i2") / np.float32(32767)
        player.play(to_pcm16(quiet_opening(samples, offset)) if voice == QUIET_VOICE else pcm, time.monotonic() - began)
        offset += len(samples)
        if player.first_audible is not None:
            return player.first_audible
    raise AssertionError("The baseline never sounded.")


def report_first_sound(folder, target, speed):
    reference = load_reference_decoder(folder)
    for opening, voice in OPENINGS.items():
        baselines, ours = [], []
        for _ in range(REPEATS):
            baselines.append(asyncio.run(baseline_sounds_after(reference, voice, speed)))
            ours.append(asyncio.run(speak(target, SENTENCE, voice=voice, hang_up_after=0)).player.first_audible)
        baseline, server = statistics.median(baselines), statistics.median(ours)
        print(
            f"First sound at {speed}x, {opening}: {server * 1000:.0f} ms against {baseline * 1000:.0f} ms, "
            f"{server / baseline:.2f} of the baseline"
        )


def report_underruns(target, speed):
    for opening, voice in OPENINGS.items():
        call = asyncio.run(speak(target, THREE_SEGMENTS, voice=voice))
        assert call.outcome is CallOutcome.COMPLETE, call
        player = call.player
        print(f"Underruns at {speed}x, {opening}: {player.late_chunks} in {player.on_time_chunks + player.late_chunks}")


def report_added_delay(folder):
    """At real time a stream is always near an underrun. One that is ahead is decoded later on purpose."""
    trace = multiprocessing.get_context("spawn").Queue()
    arrivals = []
    with scripted_server(folder, frames=FRAMES, speed=1, trace=trace) as target:
        server = SimpleNamespace(ws_url=f"ws://{urlsplit(target.socket_url).netloc}")
        for _ in range(REPEATS):
            with stream_client(server, compression=None) as client:
                client.send("speak", text=SENTENCE)
                while isinstance(client.until("audio", "done")[-1], bytes):
                    arrivals.append(time.monotonic())
        steps = [trace.get() for _ in range(trace.qsize())]
    added = []
    for arrived_at in arrivals:
        token_at = max(token_at for token_at, _, ended in steps if ended < arrived_at)
        # A segment's last token also starts the steps that flush its tail.
        decoding = sum(
            min(ended, arrived_at) - began for at, began, ended in steps if at == token_at and began < arrived_at
        )
        added.append(arrived_at - token_at - decoding)
    middle, high = np.percentile(added, [50, 95]) * 1000
    print(f"Token to client, beyond the decode step: median {middle:.1f} ms, p95 {high:.1f} ms, in {len(added)} chunks")


def first_audio_ms(folder, **settings):
    """The median for each endpoint. They take turns, so that a slow spell of the machine falls on all alike."""
    wyoming_port = free_port()
    with scripted_server(folder, frames=FRAMES, speed=2, wyoming_port=wyoming_port, **settings) as target:
        # Only a segment that has been spoken to its end is cached.
        assert asyncio.run(speak(target, SENTENCE)).outcome is CallOutcome.COMPLETE
        timers = first_audio_timers(urlsplit(target.socket_url).port, wyoming_port, SENTENCE)
        times = {endpoint: [] for endpoint in timers}
        for _ in range(DIALECT_ROUNDS):
            for endpoint, timer in timers.items():
                times[endpoint].append(timer())
                time.sleep(SETTLING_SECONDS)
    return {endpoint: 1000 * statistics.median(seconds) for endpoint, seconds in times.items()}


def report_dialects(folder):
    fresh, cached = first_audio_ms(folder), first_audio_ms(folder, cache_mb=16)
    for name, median in fresh.items():
        beyond = median - fresh[NATIVE]
        print(f"First audio, {name:<17} {median:6.1f} ms, {beyond:+.1f} on the native; cached {cached[name]:.1f} ms")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--dialects", action="store_true")
    only_dialects = parser.parse_args().dialects
    with model_folder() as folder:
        report_dialects(folder)
        if only_dialects:
            return
        for speed in (1.1, 1.3, 2):
            with scripted_server(folder, frames=FRAMES, speed=speed) as target:
                report_underruns(target, speed)
                if speed == 2:
                    report_first_sound(folder, target, speed)
        report_added_delay(folder)


if __name__ == "__main__":
    main()
