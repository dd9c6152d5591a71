"""The codec alone against the decoder of `orpheus-speech`, on the full-size SNAC with random weights.

python -m benchmarks.codec [--compile] [--device cuda] [--precision float32]

Run it on an idle machine. On a busy one the baseline's threads stall each other, which flatters the ratios.
"""

import argparse
import asyncio
import itertools
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import torch

from benchmarks.reference_decoder import load_reference_decoder
from testbed.snac_reference import FULL_SIZE, random_frames, write_full_size_codec
from tts_server.codec import Codec, Frame
from tts_server.codec.geometry import DILATIONS, LOOKAHEAD_FRAMES, SLOTS_OF_LATENT, STRIDES, Piece
from tts_server.codec.startup import prepare
from tts_server.codec.stepper import Stepper
from tts_server.pcm import SAMPLE_RATE
from tts_server.snac import FRAME_SAMPLES

ROUNDS = 5
STREAMS = (1, 8)
LIMIT_SIZE = {"cpu": 1024, "cuda": 8192}


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def product_flops_of_a_frame() -> int:
    """Those of the four stages, which are all but a thousandth of the decoder's."""
    channels, length, total = int(str(FULL_SIZE["decoder_dim"])), len(SLOTS_OF_LATENT), 0
    for stride in STRIDES:
        channels, length = channels // 2, length * stride
        # The transposed convolution reads two inputs of twice the width; the noise and each unit read one.
        total += 2 * length * channels**2 * (4 + 1 + len(DILATIONS))
    return total


def seconds_for_a_frame(stepper: Stepper, streams: int) -> float:
    """In the middle of each stream, one frame a step."""
    frames, places = random_frames(streams), itertools.count()

    def step() -> None:
        place = next(places)
        stepper.step([Piece(row, row, place, place + 1, [frames[row]]) for row in range(streams)], 1)

    for _ in range(LOOKAHEAD_FRAMES):
        step()
    return median_seconds(step, 40 // streams) / streams


def product_limit(stepper: Stepper) -> float:
    """FLOP/s of one large matrix product, on the stepper's device and in its number type."""
    size = LIMIT_SIZE[stepper.backend.device.type]
    matrix = torch.randn(size, size).to(stepper.backend.device, stepper.backend.product_type)
    return 2 * size**3 / median_seconds(lambda: (matrix @ matrix)[0, 0].item(), 9)


async def seconds_from_frame_to_chunk(codec: Codec) -> list[float]:
    """Through `Codec.decode`, with the hand-over to its thread and back, for one urgent stream."""
    inbox: asyncio.Queue[Frame] = asyncio.Queue()

    async def frames() -> AsyncIterator[list[Frame]]:
        yield random_frames(LOOKAHEAD_FRAMES)
        while True:
            yield [await inbox.get()]

    chunks = codec.decode(frames(), seed=0, slack=lambda: 0.0)
    await anext(chunks)
    times = []
    for frame in random_frames(40):
        began = time.perf_counter()
        inbox.put_nowait(frame)
        await anext(chunks)
        times.append(time.perf_counter() - began)
    await chunks.aclose()
    return times


def run(folder: Path, device: str, precision: str, compile: bool) -> None:
    began, all_threads = time.perf_counter(), torch.get_num_threads()
    stepper = prepare(folder, device, precision, compile, max(STREAMS))
    backend = stepper.backend
    print(
        f"{backend.device}, {backend.threads.size} of {all_threads} threads, {backend.product_type} products, "
        f"{'compiled' if backend.fused else 'not compiled'}, started in {time.perf_counter() - began:.1f} s"
    )
    reference = load_reference_decoder(folder, str(backend.device))
    window = [code for frame in random_frames(4) for code in frame]

    # Taking turns spreads the machine's changes of speed over all that is compared.
    baselines, limits = [], []
    ours: dict[int, list[float]] = {streams: [] for streams in STREAMS}
    for _ in range(ROUNDS):
        torch.set_num_threads(all_threads)
        baselines.append(median_seconds(lambda: reference.convert_to_audio(window, len(window)), 7))
        limits.append(product_limit(stepper))
        for streams, times in ours.items():
            times.append(seconds_for_a_frame(stepper, streams))
    baseline, limit = statistics.median(baselines), max(limits)
    rows = {"orpheus-speech": baseline}
    rows |= {f"ours, {streams} at once": statistics.median(times) for streams, times in ours.items()}

    codec = Codec.load(folder, device=device, precision=precision, compile=compile, max_streams=1)
    rows["ours, 1 from asyncio"] = statistics.median(asyncio.run(seconds_from_frame_to_chunk(codec)))
    codec.close()

    print(f"{'One frame a step':22}{'ms a frame':>12}{'real time':>12}{'baseline':>12}{'of the limit':>14}")
    for name, seconds in rows.items():
        speed, share = FRAME_SAMPLES / SAMPLE_RATE / seconds, product_flops_of_a_frame() / seconds / limit
        print(f"{name:22}{seconds * 1000:12.2f}{speed:11.1f}x{baseline / seconds:11.1f}x{share:14.0%}")
    print(f"The limit is a square matrix product at {limit / 1e9:.0f} GFLOP/s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", choices=["auto", "float32"])
    parser.add_argument("--compile", action="store_true")
    with tempfile.TemporaryDirectory() as folder:
        options = vars(parser.parse_args())
        write_full_size_codec(folder)
        with torch.inference_mode():
            run(Path(folder), **options)


if __name__ == "__main__":
    main()
