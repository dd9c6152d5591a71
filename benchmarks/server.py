"""The whole server over WebSocket, 8 streams from an instant token source, against the decoder of orpheus-speech.

python -m benchmarks.server
"""

import asyncio
import statistics
import time

from benchmarks.codec import median_seconds
from benchmarks.reference_decoder import load_reference_decoder
from benchmarks.scripted_server import model_folder, scripted_server
from testbed.snac_reference import random_frames
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.bench.client import CallOutcome, speak
from tts_server.snac import FRAME_SAMPLES

STREAMS = 8
ROUNDS = 5
FRAMES = 70
TEXT = "This is a sentence of the length that a voice agent might say in one turn of a call."


async def times_real_time(target):
    began = time.monotonic()
    calls = await asyncio.gather(*(speak(target, TEXT) for _ in range(STREAMS)))
    assert all(call.outcome is CallOutcome.COMPLETE for call in calls), calls
    return sum(call.player.audio_seconds for call in calls) / (time.monotonic() - began)


def main():
    window = [code for frame in random_frames(4) for code in frame]
    ours, baselines = [], []
    with model_folder() as folder, scripted_server(folder, frames=FRAMES) as target:
        reference = load_reference_decoder(folder)
        for _ in range(ROUNDS):
            seconds = median_seconds(lambda: reference.convert_to_audio(window, len(window)), 9)
            baselines.append(FRAME_SAMPLES / SAMPLE_RATE / seconds)
            ours.append(asyncio.run(times_real_time(target)))
    baseline, server = statistics.median(baselines), statistics.median(ours)
    print(f"orpheus-speech's decoder alone  {baseline:5.1f}x real time")
    print(f"The server, {STREAMS} streams           {server:5.1f}x real time, {server / baseline:.1f}x the baseline")


if __name__ == "__main__":
    main()
