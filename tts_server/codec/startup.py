"""The codec's start: it finds the fastest way to run the weights that still gives the plain way's audio."""

import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from tts_server.audio.pcm import Samples
from tts_server.codec import hardware
from tts_server.codec.checkpoint import Weights, damaged, read_weights, summary
from tts_server.codec.geometry import StepInput
from tts_server.codec.hardware import Backend, CpuThreadTuner
from tts_server.codec.kernels.base import Kernels, NoCompiler
from tts_server.codec.kernels.compiled import compile_kernels
from tts_server.codec.kernels.plain import PlainKernels
from tts_server.codec.layers import snake_widths
from tts_server.codec.stepper import GraphStepper, Shape, SpeedupChoice, Stepper
from tts_server.errors import EngineError
from tts_server.snac import CODEBOOK_SIZE, SLOTS

logger = logging.getLogger(__name__)

REDUCED_DECIBELS = 40.0
"""How far the signal must stay above the error of reduced precision."""
FLOAT32_DECIBELS = 70.0
"""The same for a path that should differ only in rounding."""


def prepare(folder: Path, device_name: str, precision: str, compile: bool | None, rows: int) -> Stepper:
    """A warm stepper for use on the calling thread. With `compile` None, missing kernels cost no warning."""
    device = hardware.find_device(device_name)
    threads = CpuThreadTuner()
    weights = read_weights(folder)
    if device.type == "cpu":
        threads.grow_for(sum(weight.numel() for weight in weights.values()))
    # The kernels compile on another core, while this thread tries the paths that do without them.
    with ThreadPoolExecutor(1, "tts-codec-compiler") as compiler:
        kernels = None if compile is False else compiler.submit(compile_kernels, device, snake_widths(weights))
        _check_weights(folder, weights, threads)
        try:
            if device.type == "cuda":
                torch.cuda.set_device(device)
            stepper = _fastest(weights, Backend(device, threads), precision, kernels, rows)
            torch.cuda.empty_cache()  # The paths that lost held memory that the language model can use.
            rehearse(stepper, stepper.shapes())
        except RuntimeError as error:
            raise EngineError(
                f"The codec could not start on {device}: {summary(error)}. Free memory there, or change codec_device."
            ) from error
    if compile and isinstance(stepper.backend.kernels, PlainKernels):
        logger.warning("codec_compile is true, but the codec runs without its kernels. `tts-server doctor` says why.")
    stepper.choices.insert(0, _device_choice(device, device_name))
    logger.info("The codec runs on %s with %s products", device, stepper.backend.product_type)
    return stepper


def rehearse(stepper: Stepper, shapes: Sequence[Shape]) -> Samples:
    """Run steps of these shapes on fixed random codes, from the streams' start to the flush of the first."""
    random = np.random.default_rng(0)
    taken = [0] * max(streams for streams, _ in shapes)
    chunks = []
    for streams, frames in [(len(taken), 1), (len(taken), 1), *shapes]:
        codes = random.integers(CODEBOOK_SIZE, size=(streams, frames, SLOTS)).tolist()
        inputs = [StepInput(row, row, taken[row], taken[row] + frames, codes[row]) for row in range(streams)]
        chunks += stepper.step(inputs, frames)
        taken[:streams] = [step_input.end for step_input in inputs]
    return np.concatenate(chunks + stepper.step([StepInput(0, 0, taken[0], taken[0], [])], 2))


def decibels_above_error(expected: Samples, actual: Samples) -> float:
    error = float(np.square(actual - expected).sum())
    if not math.isfinite(error):
        return -math.inf
    return 10 * math.log10(max(float(np.square(expected).sum()), 1e-30) / error) if error else math.inf


def _check_weights(folder: Path, weights: Weights, threads: CpuThreadTuner) -> None:
    """On the CPU, where a failure can only be the weights' fault."""
    try:
        if not np.isfinite(rehearse(Stepper(weights, Backend(torch.device("cpu"), threads), rows=1), [(1, 1)])).all():
            raise ValueError("its output is not finite")
    except (LookupError, ValueError, RuntimeError) as error:
        raise damaged(folder, error) from error


def _device_choice(device: torch.device, asked: str) -> SpeedupChoice:
    if device.type == "cuda":
        return SpeedupChoice("on the GPU", True, f"it runs on {device}, {torch.cuda.get_device_name(device)}")
    why = "codec_device is cpu" if asked == "cpu" else f"torch {torch.__version__} sees no CUDA device"
    return SpeedupChoice("on the GPU", False, why)


def _fastest(weights: Weights, plain: Backend, precision: str, kernels: Future[Kernels] | None, rows: int) -> Stepper:
    device, best = plain.device, Stepper(weights, plain, rows)
    # Each shape is a graph of its own, so a GPU tries them all. A CPU runs the same code for every shape.
    shapes = best.shapes() if device.type == "cuda" else [(1, 1), (min(2, rows), 2)]
    expected = rehearse(best, shapes)
    choices: list[SpeedupChoice] = []

    def skip(name: str, why: str) -> None:
        choices.append(SpeedupChoice(name, False, why))

    def adopt(name: str, make: Callable[[], Stepper]) -> None:
        nonlocal best
        try:
            candidate = make()
            decibels = decibels_above_error(expected, rehearse(candidate, shapes))
        except NoCompiler as error:
            logger.info("The codec runs without %s: %s", name, error)
            skip(name, str(error))
            return
        except Exception as error:
            logger.warning("The codec runs without %s, which failed: %s", name, summary(error))
            skip(name, f"it failed: {summary(error)}")
            return
        needed = FLOAT32_DECIBELS if candidate.backend.product_type == torch.float32 else REDUCED_DECIBELS
        why = _verdict(decibels, needed)
        choices.append(SpeedupChoice(name, decibels >= needed, why))
        if decibels >= needed:
            best = candidate
        else:
            logger.warning("The codec runs without %s, and so more slowly: %s", name, why)

    if hardware.has_onednn(device):
        adopt("oneDNN", lambda: Stepper(weights, replace(plain, onednn=True, kernels=PlainKernels(onednn=True)), rows))
    elif device.type == "cpu":
        skip("oneDNN", "it needs an x86 CPU with AVX2")
    if kernels:
        adopt("compiled kernels", lambda: Stepper(weights, replace(best.backend, kernels=kernels.result()), rows))
    else:
        skip("compiled kernels", "codec_compile is false")
    if precision != "auto":
        skip("reduced precision", f"codec_precision is {precision}")
    elif kind := hardware.fast_reduced_type(device):
        adopt("reduced precision", lambda: Stepper(weights, replace(best.backend, product_type=kind), rows))
    else:
        skip("reduced precision", "the device has no fast 16-bit products")
    if hardware.has_graphs(device):
        adopt("CUDA graphs", lambda: GraphStepper(weights, best.backend, rows))
    else:
        skip("CUDA graphs", "it is not on a GPU")
    best.choices = choices
    return best


def _verdict(decibels: float, needed: float) -> str:
    if decibels == math.inf:
        return "its audio is the same"
    if decibels == -math.inf:
        return "its arithmetic overflowed on these weights"
    return f"the signal stays {decibels:.0f} dB above its error, and {needed:.0f} dB are needed"
