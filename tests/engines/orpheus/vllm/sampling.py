"""Rows for the slot sampler, whose "hidden states" are the logits themselves."""

import numpy as np
import torch

from testbed.miniature import layout
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.vllm.sampler import SamplerBatch, SlotSampler

CPU = torch.device("cpu")


def allowed_ids(slot):
    first = layout.FIRST_AUDIO + slot * layout.CODEBOOK_SIZE
    return [layout.END_OF_SPEECH] * (slot == 0) + list(range(first, first + layout.CODEBOOK_SIZE))


def sampler_of_logits(device=CPU, ids=ORPHEUS.ids):
    return SlotSampler(lambda logits, batch: (logits[:, :-1], logits[:, -1:]), ids, device)


def batch_of(rows, device=CPU, *, drawn=0, seed=0, temperature=1.0, top_p=1.0, penalty=1.0):
    """Each value is one for all rows, or one for each."""
    counts = {"drawn": drawn, "seed": seed}
    factors = {"temperature": temperature, "top_p": top_p, "penalty": penalty}
    return SamplerBatch(
        device,
        **{name: np.full(rows, value, np.int64) for name, value in counts.items()},
        **{name: np.full(rows, value, np.float32) for name, value in factors.items()},
    )


def nothing_seen(rows, device=CPU):
    return torch.zeros(rows, 4096, dtype=torch.bool, device=device)


def probabilities(sampler, logits, batch, seen):
    return sampler.nucleus(logits, batch, seen).softmax(dim=1)
