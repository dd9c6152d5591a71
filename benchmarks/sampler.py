"""The slot sampler alone against vLLM's own, at Orpheus's settings: the time of a step, and the bytes that it moves.

Each gets the logits that its output layer would give, and a reply of 500 ids so far in vLLM's record of the batch.
"""

import statistics
import time
from types import SimpleNamespace

import numpy as np
import torch
from vllm import SamplingParams
from vllm.v1.sample.sampler import Sampler
from vllm.v1.worker.gpu_input_batch import CachedRequestState, InputBatch

from benchmarks.traffic import Traffic
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B
from tts_server.engines.orpheus.vllm.runners import SampleV1
from tts_server.engines.orpheus.vllm.sampler import CHOICES, SlotSampler
from tts_server.engines.sampling import Sampling
from tts_server.snac import CODEBOOK_SIZE, SLOTS

ROWS = (1, 64, 300)
ROUNDS = 5
REPLY_LENGTH = 500
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def runner_with(rows, *, seeded):
    random = np.random.default_rng(0)
    inputs = InputBatch(rows, 2048, 2048, DEVICE, ORPHEUS_3B.vocab_size, [128], [16])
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


@torch.inference_mode()
def compare(rows):
    logits = (3 * torch.randn(rows, ORPHEUS_3B.vocab_size, device=DEVICE)).bfloat16()
    in_slot = logits[:, :CHOICES].contiguous()
    stock, metadata = Sampler(), runner_with(rows, seeded=False).input_batch.sampling_metadata
    sampler = SlotSampler(lambda scores, batch: (scores[:, :-1], scores[:, -1:]), ORPHEUS.ids, DEVICE)
    ours = SampleV1(runner_with(rows, seeded=True), sampler)
    steps = (lambda: stock(logits, metadata)), (lambda: ours(in_slot, None))
    stock_bytes, our_bytes = map(megabytes, steps)
    rounds = [list(map(seconds, steps)) for _ in range(ROUNDS)]
    stock_ms, our_ms = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    print(
        f"{rows:4} rows  {stock_ms:8.1f} ms to {our_ms:6.2f} ({stock_ms / our_ms:3.0f}x)  "
        f"{stock_bytes:7.0f} MB to {our_bytes:6.2f} ({stock_bytes / our_bytes:3.0f}x)"
    )


if __name__ == "__main__":
    print(f"vLLM's sampler to the slot sampler, on {DEVICE}")
    for count in ROWS:
        compare(count)
