"""The codec beside a stand-in for the model's step in another process: what each costs the other on one card.

python -m benchmarks.shared_card [--device cuda] [--streams N ...] [--narrow]

The stand-in has the matrix products and the attention of Orpheus-3B, on random weights, and then our output layer and
sampler. It is not vLLM, so its times are not Orpheus's. It steps without a pause, as vLLM does. The codec runs in real
time with every stream urgent, which is its worst case: each frame is decoded as soon as it is whole.
"""

import argparse
import functools
import itertools
import math
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from benchmarks.codec import advance, started_stepper
from benchmarks.sampler import NARROW_WIDTH, WIDTH, number_type, sampler_of_states, step_of
from testbed.snac_reference import NARROW, random_frames, write_full_size_codec
from tts_server.codec.hardware import find_device
from tts_server.snac import FRAME_SECONDS, SLOTS

LAYERS = 28
QUERY_HEADS, CACHE_HEADS = 24, 8
CONTEXT = 400
"""Tokens in each stream's cache: the middle of a long sentence."""
LAYERS_IN_MEMORY = 2
"""The layers take these in turn. Each is larger than a card's L2 cache, so they are read like 28, and fit any card."""
SECONDS = {"cpu": 0.2, "cuda": 2.0}


class StandInLayer:
    """A Llama layer, for one token of each stream. It has no rotary embedding, and does not write to its cache."""

    def __init__(self, width, streams, device):
        random = functools.partial(torch.randn, device=device, dtype=number_type(device))
        head, inner = width // QUERY_HEADS, width * 8 // 3
        shapes = [(width + 2 * CACHE_HEADS * head, width), (width, width), (2 * inner, width), (width, inner)]
        self._qkv, self._output, self._gate_up, self._down = (random(shape) / shape[1] ** 0.5 for shape in shapes)
        self._keys, self._values = random(2, streams, CACHE_HEADS, CONTEXT, head)

    def __call__(self, states):
        streams, width = states.shape
        queries = functional.linear(normalised(states), self._qkv)[:, :width]
        # The queries that share a head of the cache go in as one sequence, so that it is read once.
        queries = queries.reshape(streams, CACHE_HEADS, QUERY_HEADS // CACHE_HEADS, -1)
        attended = functional.scaled_dot_product_attention(queries, self._keys, self._values)
        states = states + functional.linear(attended.reshape(streams, width), self._output)
        gate, up = functional.linear(normalised(states), self._gate_up).chunk(2, dim=1)
        return states + functional.linear(functional.silu(gate) * up, self._down)


def normalised(states):
    return functional.layer_norm(states, states.shape[1:])


class StandInModel:
    """A step of the layers, which on a card is one CUDA graph as in vLLM, and then a draw."""

    def __init__(self, width, streams, device):
        self._layers = [StandInLayer(width, streams, device) for _ in range(LAYERS_IN_MEMORY)]
        self._input, self._output = torch.randn(2, streams, width, device=device, dtype=number_type(device))
        self._draw = step_of(sampler_of_states(width, device), self._output)
        self._graph = None
        if device.type == "cuda":
            stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                self._forward()  # Libraries set themselves up on first use, which a capture forbids.
            with torch.cuda.graph(self._graph, stream=stream):
                self._forward()

    def step(self):
        """Returns when the ids are on the host."""
        if self._graph:
            self._graph.replay()
        else:
            self._forward()
        self._draw().cpu()

    def _forward(self):
        states = self._input
        for layer in itertools.islice(itertools.cycle(self._layers), LAYERS):
            states = layer(states)
        self._output.copy_(normalised(states))


@functools.lru_cache(maxsize=1)
def warm_model(width, streams, device):
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.cuda.empty_cache()
    torch.set_num_threads(1)
    model = StandInModel(width, streams, device)
    for _ in range(3):
        model.step()
    return model


@torch.inference_mode()
def mean_model_step(width, streams, device):
    """This runs in the other process. The mean, because only some steps meet one of the codec's."""
    model, steps = warm_model(width, streams, device), 0
    began = time.perf_counter()
    while (elapsed := time.perf_counter() - began) < SECONDS[device.type]:
        model.step()
        steps += 1
    return elapsed / steps


def codec_times(stepper, streams):
    """The seconds for each group of frames. Each step of the model completes a frame for a seventh of the streams."""
    groups = [range(first, streams, SLOTS) for first in range(min(streams, SLOTS))]
    codes, times = random_frames(1), []
    began = time.perf_counter()
    # A codec that falls behind runs without a pause, and stops at the same time as the model.
    while time.perf_counter() - began < SECONDS[stepper.backend.device.type]:
        start = time.perf_counter()
        advance(stepper, groups[len(times) % len(groups)], codes)
        times.append(time.perf_counter() - start)
        time.sleep(max(0.0, began + len(times) * FRAME_SECONDS / len(groups) - time.perf_counter()))
    return times


def report(stepper, process, width, counts):
    device = stepper.backend.device
    print(f"The stand-in has {LAYERS} layers, {width} wide, and {CONTEXT} tokens in each stream's cache.")
    print(f"Each figure is in ms, over {SECONDS[device.type]:g} s. In real time a step of the model has 12.2 ms.")
    print(f"{'':8}{'':10}{'Stand-in, mean':>20}{'Codec alone':>20}{'Codec beside it':>20}")
    headings = ["frames", "alone", "beside", "median", "95%", "median", "95%"]
    print(f"{'Streams':>8}" + "".join(f"{heading:>10}" for heading in headings))
    for streams in counts:
        start_model = functools.partial(process.submit, mean_model_step, width, streams, device)
        model_alone, codec_alone = start_model().result(), codec_times(stepper, streams)
        model_beside, codec_beside = start_model(), codec_times(stepper, streams)
        figures = [model_alone, model_beside.result()]
        figures += [*np.percentile(codec_alone, [50, 95]), *np.percentile(codec_beside, [50, 95])]
        print(f"{streams:8}{math.ceil(streams / SLOTS):10}" + "".join(f"{1000 * each:10.2f}" for each in figures))
    print("`frames` is how many the codec decodes after each step of the model, at most.")


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--streams", type=int, nargs="+", metavar="N", default=[1, 64, 256])
    parser.add_argument("--narrow", action="store_true", help="use a far smaller codec and stand-in")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        imported = process.submit(number_type, find_device(options.device))  # It loads torch while the codec starts.
        write_full_size_codec(folder, **NARROW if options.narrow else {})
        stepper = started_stepper(Path(folder), options.device, "auto", True, max(options.streams))
        imported.result()
        report(stepper, process, NARROW_WIDTH if options.narrow else WIDTH, options.streams)


if __name__ == "__main__":
    main()
