"""The codec alone against the decoder of `orpheus-speech`, on the full-size SNAC with random weights.

python -m benchmarks.codec [--no-compile] [--device cuda] [--precision float32] [--streams N ... [--narrow]]

With --streams it times our codec alone, and needs only torch and numpy.
Run it on an idle machine. On a busy one the baseline's threads stall each other, which flatters the ratios.
"""

import argparse
import asyncio
import functools
import multiprocessing
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.reference_decoder import load_reference_decoder
from benchmarks.traffic import Traffic
from testbed.snac_reference import FULL_SIZE, NARROW, random_frames, write_full_size_codec
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.codec import Codec, SnacFrame
from tts_server.codec.checkpoint import read_weights
from tts_server.codec.geometry import DILATIONS, LOOKAHEAD_FRAMES, SLOTS_OF_LATENT, STEP_FRAMES, STRIDES, StepInput
from tts_server.codec.hardware import Backend, find_device
from tts_server.codec.kernels.compiled import CompiledKernels
from tts_server.codec.startup import prepare
from tts_server.codec.stepper import Stepper
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS

BASELINE = "orpheus-speech"
ROUNDS = 7
STREAMS = {"cpu": (1, 8), "cuda": (1, 8, 64)}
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


def advance(stepper: Stepper, rows: range, codes: list[SnacFrame]) -> None:
    """Give each stream the frames `codes`, in as few steps as hold them. Returns when the samples are on the host."""
    start, at_once = LOOKAHEAD_FRAMES, stepper.capacity // len(codes)
    for first in range(0, len(rows), at_once):
        pieces = [StepInput(row, row, start, start + len(codes), codes) for row in rows[first : first + at_once]]
        stepper.step(pieces, len(codes))


def seconds_for_a_frame(stepper: Stepper, streams: int, frames: int = 1) -> float:
    """In the middle of each stream, with `frames` in a step."""
    work = functools.partial(advance, stepper, range(streams), random_frames(frames))
    work()
    return median_seconds(work, max(5, 5 * stepper.capacity // (streams * frames))) / (streams * frames)


def started_stepper(folder: Path, device: str, precision: str, compile: bool, rows: int) -> Stepper:
    """With a stream begun in each row. It prints how the codec runs."""
    began, all_threads = time.perf_counter(), torch.get_num_threads()
    stepper = prepare(folder, device, precision, compile, rows)
    backend = stepper.backend
    print(
        f"{backend.device}, {backend.threads.size} of {all_threads} threads, {backend.product_type} products, "
        f"started in {time.perf_counter() - began:.1f} s"
    )
    for name, on, why in stepper.choices:
        print(f"  {'on ' if on else 'off'}  {name}: {why}")
    for row in range(rows):  # A row holds any bits until its stream starts, and some numbers slow a CPU down.
        stepper.step([StepInput(row, row, 0, 1, random_frames(1))], 1)
    return stepper


def report_streams(stepper: Stepper, counts: list[int]) -> None:
    """An urgent stream is decoded a frame at a time, and one that is well ahead in the largest steps."""
    sizes = STEP_FRAMES[0], STEP_FRAMES[-1]
    print("The median time to decode one frame of every stream, and its share of the 85 ms that a frame lasts.")
    print(f"{'Streams':>8}" + "".join(f"{f'ms, {frames} a step':>16}{'share':>8}" for frames in sizes))
    for streams in counts:
        times = [streams * seconds_for_a_frame(stepper, streams, frames) for frames in sizes]
        print(f"{streams:8}" + "".join(f"{1000 * seconds:16.2f}{seconds / FRAME_SECONDS:8.1%}" for seconds in times))
    if stepper.backend.device.type == "cuda":
        print(f"torch holds {torch.cuda.memory_reserved() / 2**20:.0f} MiB of the card.")


def product_limit(stepper: Stepper) -> float:
    """FLOP/s of one large matrix product, on the stepper's device and in its number type."""
    size = LIMIT_SIZE[stepper.backend.device.type]
    matrix = torch.randn(size, size).to(stepper.backend.device, stepper.backend.product_type)
    return 2 * size**3 / median_seconds(lambda: (matrix @ matrix)[0, 0].item(), 9)


async def seconds_from_frame_to_chunk(codec: Codec) -> list[float]:
    """Through `Codec.decode`, with the hand-over to its thread and back, for one urgent stream."""
    inbox: asyncio.Queue[SnacFrame] = asyncio.Queue()

    async def frames() -> AsyncIterator[list[SnacFrame]]:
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


@functools.cache
def loaded_codec(folder: Path, device: str, precision: str, compile: bool) -> Codec:
    return Codec.load(folder, device=device, precision=precision, compile=compile, max_streams=1)


def seconds_through_the_loop(*options) -> float:
    return statistics.median(asyncio.run(seconds_from_frame_to_chunk(loaded_codec(*options))))


class CountedKernels:
    """Counts each compiled kernel as one operation, which reads its arguments and writes its results."""

    def __init__(self, kernels: CompiledKernels, traffic: Traffic) -> None:
        self._kernels, self._traffic = kernels, traffic

    def __getattr__(self, name: str) -> Callable[..., object]:
        def counted(*arguments: object) -> object:
            result = getattr(self._kernels, name)(*arguments)
            self._traffic.add(arguments, result)
            return result

        return counted


def traffic_of_a_step(folder: Path, backend: Backend, streams: int, start: int) -> Traffic:
    """For one frame of each stream. A CUDA graph holds the operations of a step at start 0."""
    traffic = Traffic()
    if isinstance(backend.kernels, CompiledKernels):
        backend = replace(backend, kernels=CountedKernels(backend.kernels, traffic))
    stepper, frames = Stepper(read_weights(folder), backend, streams), random_frames(1)
    with traffic:
        stepper.step([StepInput(row, row, start, start + 1, frames) for row in range(streams)], 1)
    return traffic


def report_traffic(folder: Path, backend: Backend) -> None:
    print(f"{'One frame a step':30}{'MB a frame':>12}{'operations':>12}")
    for streams in STREAMS["cuda"]:
        for place, start in (("first frame", 0), ("mid-stream", LOOKAHEAD_FRAMES)):
            traffic = traffic_of_a_step(folder, backend, streams, start)
            print(f"{f'{streams} at once, {place}':30}{traffic.bytes / streams / 1e6:12.1f}{traffic.operations:12}")


def report_speed(folder: Path, stepper: Stepper, all_threads: int, through_the_loop: Callable[[], float]) -> None:
    reference = load_reference_decoder(folder, str(stepper.backend.device))
    window = [code for frame in random_frames(4) for code in frame]

    # Taking turns spreads the machine's changes of speed over all that is compared.
    rounds, limits = defaultdict(list), []
    for _ in range(ROUNDS):
        torch.set_num_threads(all_threads)
        rounds[BASELINE].append(median_seconds(lambda: reference.convert_to_audio(window, len(window)), 7))
        limits.append(product_limit(stepper))
        for streams in STREAMS[stepper.backend.device.type]:
            rounds[f"ours, {streams} at once"].append(seconds_for_a_frame(stepper, streams))
        rounds["ours, 1 from asyncio"].append(through_the_loop())
    rows = {name: statistics.median(times) for name, times in rounds.items()}
    baseline, limit = rows[BASELINE], max(limits)

    print(f"{'One frame a step':22}{'ms a frame':>12}{'real time':>12}{'baseline':>12}{'of the limit':>14}")
    for name, seconds in rows.items():
        speed, share = FRAME_SAMPLES / SAMPLE_RATE / seconds, product_flops_of_a_frame() / seconds / limit
        print(f"{name:22}{seconds * 1000:12.3f}{speed:11.1f}x{baseline / seconds:11.1f}x{share:14.0%}")
    print(f"The limit is a square matrix product at {limit / 1e9:.0f} GFLOP/s.")


def run(folder: Path, device: str, precision: str, compile: bool, streams: list[int] | None) -> None:
    all_threads = torch.get_num_threads()
    stepper = started_stepper(folder, device, precision, compile, max(streams or STREAMS[find_device(device).type]))
    if streams:
        report_streams(stepper, streams)
        return
    # The codec's thread gets a process of its own, as in a server. Beside a second team of OpenMP threads, such as
    # this thread's, each team sleeps between operations, and is far slower.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        measure = functools.partial(process.submit, seconds_through_the_loop, folder, device, precision, compile)
        report_speed(folder, stepper, all_threads, lambda: measure().result())
    report_traffic(folder, stepper.backend)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", choices=["auto", "float32"])
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--streams", type=int, nargs="+", metavar="N")
    parser.add_argument("--narrow", action="store_true", help="with --streams, use a codec far smaller than SNAC")
    options = vars(parser.parse_args())
    if (narrow := options.pop("narrow")) and not options["streams"]:
        parser.error("--narrow needs --streams")
    with tempfile.TemporaryDirectory() as folder:
        write_full_size_codec(folder, **NARROW if narrow else {})
        with torch.inference_mode():
            run(Path(folder), **options)


if __name__ == "__main__":
    main()
