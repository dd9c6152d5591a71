"""The slot sampler alone against vLLM's own, at Orpheus's settings: the time of a step, and the bytes that it moves.

python -m benchmarks.sampler [--device cuda] [--streams N ... [--narrow]]

Each gets the logits that its output layer would give, and a reply of 500 ids so far in vLLM's record of the batch.
With --streams it times our sampler alone, with and without the short output layer, and needs only torch and numpy.
"""

import argparse
import statistics
import time
from types import SimpleNamespace

import numpy as np
import torch

from benchmarks.traffic import Traffic
from testbed.miniature.layout import VOCAB_SIZE
from tts_server.codec.hardware import find_device
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.engines.orpheus.vllm.sampler import CHOICES, SamplerBatch, SlotRows, SlotSampler
from tts_server.engines.voices import DEFAULT_SAMPLING, Sampling
from tts_server.snac import CODEBOOK_SIZE, SLOTS

ROWS = (1, 64, 300)
ROUNDS = 5
ROUNDS_ALONE = {"cpu": 5, "cuda": 200}
REPLY_LENGTH = 500
WIDTH, NARROW_WIDTH = 3072, 192
"""Of the hidden state: Orpheus-3B's, and one that is quick on a CPU."""


def number_type(device):
    """float16 has the bytes of the model's bfloat16, and every card has it."""
    return torch.float16 if device.type == "cuda" else torch.float32


def sampler_of_logits(device):
    return SlotSampler(lambda scores, batch: (scores[:, :-1], scores[:, -1:]), ORPHEUS.ids, device)


def sampler_of_states(width, device):
    """With a short output layer of random weights. It has no rows for text, which that layer never reads."""
    ids = TokenIds(first_custom=0)
    weight = torch.randn(ids.end_of_audio, width, device=device, dtype=number_type(device)).mul_(3 / width**0.5)
    return SlotSampler(SlotRows(weight, ids), ids, device)


def step_of(sampler, states):
    """A call that queues one step on the device, as a runner does. The rows are spread over the slots."""
    rows, device = len(states), states.device
    seen = torch.rand(rows, CODEBOOK_SIZE, device=device) < REPLY_LENGTH / SLOTS / CODEBOOK_SIZE
    values = [DEFAULT_SAMPLING.temperature, DEFAULT_SAMPLING.top_p, DEFAULT_SAMPLING.repetition_penalty]
    settings = dict(zip(["temperature", "top_p", "penalty"], np.float32(values)[:, None].repeat(rows, 1), strict=True))
    seeds = np.arange(rows)
    return lambda: sampler.draw(states, SamplerBatch(device, drawn=REPLY_LENGTH + seeds, seed=seeds, **settings), seen)


def queued_and_done(step):
    """The seconds until the call returns, and until its ids have reached the host."""
    began = time.perf_counter()
    ids = step()
    queued = time.perf_counter()
    ids.cpu()
    return queued - began, time.perf_counter() - began


def report_streams(counts, width, device):
    samplers = {CHOICES: sampler_of_logits(device), width: sampler_of_states(width, device)}
    print(f"The median ms of a step on {device}, until Python has queued it and until its ids are on the host.")
    print(f"{'':8}{'Sampler alone':>20}{f'With the output layer, {width} wide':>36}")
    print(f"{'Streams':>8}{'queued':>10}{'done':>10}{'queued':>26}{'done':>10}")
    for rows in counts:
        times = []
        for columns, sampler in samplers.items():
            step = step_of(sampler, torch.randn(rows, columns, device=device, dtype=number_type(device)))
            rounds = [queued_and_done(step) for _ in range(ROUNDS_ALONE[device.type])]
            # The first rounds load kernels, take memory and raise the card's clock.
            times += (1000 * np.median(rounds[len(rounds) // 5 :], axis=0)).tolist()
        print("{:8}{:10.2f}{:10.2f}{:26.2f}{:10.2f}".format(rows, *times))


def runner_with(rows, device, *, seeded):
    from vllm import SamplingParams
    from vllm.v1.worker.gpu_input_batch import CachedRequestState, InputBatch

    random = np.random.default_rng(0)
    inputs = InputBatch(rows, 2048, 2048, device, VOCAB_SIZE, [128], [16])
    requests = {}
    for row in range(rows):
        slots = np.arange(REPLY_LENGTH + row % SLOTS) % SLOTS
        reply = ORPHEUS.ids.first_audio + slots * CODEBOOK_SIZE + random.integers(CODEBOOK_SIZE, size=len(slots))
        settings = SamplingParams(**vars(Sampling(seed=row if seeded else None)))
        requests[str(row)] = CachedRequestState(str(row), [1] * 30, [], settings, None, ([],), 0, reply.tolist())
        inputs.add_request(requests[str(row)])
    inputs.refresh_metadata()
    return SimpleNamespace(input_batch=inputs, requests=requests)


def seconds(step):
    began = time.perf_counter()
    step().sampled_token_ids.cpu()
    return time.perf_counter() - began


def megabytes(step):
    with Traffic() as traffic:
        step()
    return traffic.bytes / 1e6


def compare(rows, device):
    from vllm.v1.sample.sampler import Sampler

    from tts_server.engines.orpheus.vllm.runners import SampleV1

    logits = (3 * torch.randn(rows, VOCAB_SIZE, device=device)).bfloat16()
    in_slot = logits[:, :CHOICES].contiguous()
    stock, metadata = Sampler(), runner_with(rows, device, seeded=False).input_batch.sampling_metadata
    ours = SampleV1(runner_with(rows, device, seeded=True), sampler_of_logits(device))
    steps = (lambda: stock(logits, metadata)), (lambda: ours(in_slot, None))
    stock_bytes, our_bytes = map(megabytes, steps)
    rounds = [list(map(seconds, steps)) for _ in range(ROUNDS)]
    stock_ms, our_ms = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    print(
        f"{rows:4} rows  {stock_ms:8.1f} ms to {our_ms:6.2f} ({stock_ms / our_ms:3.0f}x)  "
        f"{stock_bytes:7.0f} MB to {our_bytes:6.2f} ({stock_bytes / our_bytes:3.0f}x)"
    )


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--streams", type=int, nargs="+", metavar="N")
    parser.add_argument("--narrow", action="store_true", help="with --streams, use a far smaller output layer")
    options = parser.parse_args()
    device = find_device(options.device)
    if options.streams:
        report_streams(options.streams, NARROW_WIDTH if options.narrow else WIDTH, device)
        return
    print(f"vLLM's sampler to the slot sampler, on {device}")
    for rows in ROWS:
        compare(rows, device)


if __name__ == "__main__":
    main()
