"""The slot sampler on each device. These need only torch, numpy and pytest."""

import functools
import math

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from testbed.miniature import layout
from tests.engines.orpheus import vyvo
from tests.engines.orpheus.vllm.sampling import (
    CPU,
    allowed_ids,
    batch_of,
    nothing_seen,
    probabilities,
    sampler_of_logits,
)
from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.engines.orpheus.vllm.sampler import SlotRows, SlotSampler, WholeLayer

END = 4096


@pytest.fixture(
    params=[pytest.param("cpu", marks=pytest.mark.cuda_on_cpu), pytest.param("cuda", marks=pytest.mark.cuda)]
)
def device(request):
    return torch.device(request.param)


sampler_on = functools.cache(sampler_of_logits)


def draw(device, logits, seen=None, **settings):
    """An id for each row, on the CPU."""
    seen = nothing_seen(len(logits)) if seen is None else seen
    batch = batch_of(len(logits), device, **settings)
    return sampler_on(device).draw(logits.to(device), batch, seen.to(device)).flatten().cpu()


def logits_with(shares, rows=1):
    logits = torch.full((rows, 4097), -60.0)
    for column, share in shares.items():
        logits[:, column] = math.log(share)
    return logits


def random_logits(rows):
    return 3 * torch.randn(rows, 4097, generator=torch.Generator().manual_seed(0))


def test_a_code_becomes_an_id_of_its_slot_and_speech_ends_only_between_frames(device):
    settings = {"drawn": range(28, 36), "temperature": 0}
    for code in (0, 4095):
        ids = draw(device, logits_with({code: 0.1}, 8), **settings)
        assert ids.tolist() == layout.audio_ids([[code] * 7, [code]])
    ids = draw(device, logits_with({5: 0.1, END: 0.9}, 8), **settings).tolist()
    assert ids == [layout.END_OF_SPEECH, *layout.audio_ids([[5] * 7])[1:], layout.END_OF_SPEECH]


@pytest.mark.parametrize("temperature", [0, 0.6])
@pytest.mark.parametrize("end_logit", [0.0, math.inf, math.nan])
def test_speech_cannot_end_before_four_frames(device, temperature, end_logit):
    """The end is all of the nucleus, so it must be ruled out before top-p is applied."""
    logits = logits_with({5: 1e-9}, 36)
    logits[:, END] = end_logit
    ids = draw(device, logits, drawn=range(36), temperature=temperature, top_p=0.8)
    expected = layout.audio_ids([[5] * 7] * 6)[:36]
    expected[28] = expected[35] = layout.END_OF_SPEECH
    assert ids.tolist() == expected


def test_the_ids_are_the_profile_s():
    logits = torch.cat([logits_with({column: 1}) for column in (*vyvo.FRAME, END)])
    ids = sampler_of_logits(ids=vyvo.VYVO.ids).draw(logits, batch_of(8, drawn=range(28, 36)), nothing_seen(8))
    assert ids.flatten().tolist() == [*vyvo.FRAME_IDS, vyvo.END_OF_SPEECH]


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 6e4])
def test_overflowed_logits_still_give_an_id_of_the_slot(device, value):
    ids = draw(device, torch.full((7, 4097), value, dtype=torch.float16), drawn=range(7), temperature=0.01, top_p=0.8)
    assert all(token in allowed_ids(slot) for slot, token in enumerate(ids.tolist()))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0.5, 0.3, 0.2]),
        ({"top_p": 0.7}, [5 / 8, 3 / 8, 0]),
        ({"top_p": 0.01}, [1, 0, 0]),
        ({"temperature": 0.5}, [25 / 38, 9 / 38, 4 / 38]),
        ({"temperature": 0, "penalty": 2}, [0, 1, 0]),
        # A negative logit is doubled, which squares the share.
        ({"penalty": 2}, [0.25 / 0.75, 0.3 / 0.75, 0.2 / 0.75]),
    ],
)
def test_probabilities_worked_out_by_hand(device, settings, expected):
    logits, seen = logits_with({9: 0.5, END: 0.3, 2: 0.2}).to(device), nothing_seen(1, device)
    seen[0, 9] = True
    actual = probabilities(sampler_on(device), logits, batch_of(1, device, drawn=28, **settings), seen)
    assert actual[0, [9, END, 2]].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("top_p", [1e-9, 0.3, 0.8, 0.99])
def test_the_nucleus_is_that_of_one_sort_of_all_columns_wherever_the_end_ranks(device, top_p):
    """In 16 bits many logits are equal. The end is equal to a code too, or just above or below it."""
    ranks = torch.tensor([0, 1, 2, 5, 20, 100, 1000, 4095]).repeat(3)[:, None]
    logits = random_logits(24).bfloat16().float()
    offsets = torch.tensor([0, 0.01, -0.01]).repeat_interleave(8)[:, None]
    logits[:, END:] = logits[:, :END].sort(dim=1, descending=True).values.gather(1, ranks) + offsets
    shares, columns = logits.double().softmax(dim=1).sort(dim=1, descending=True, stable=True)
    kept = (shares.cumsum(dim=1) - shares < top_p) * shares
    expected = torch.zeros_like(kept).scatter(1, columns, kept / kept.sum(dim=1, keepdim=True))

    batch = batch_of(24, device, drawn=28, top_p=top_p)
    actual = probabilities(sampler_on(device), logits.to(device), batch, nothing_seen(24, device))
    torch.testing.assert_close(actual.cpu(), expected.float(), rtol=1e-4, atol=0)
    assert 0 < expected[:, END].count_nonzero() < 24


@pytest.mark.slow
def test_no_sort_is_wider_than_what_a_card_does_in_one_kernel(device):
    widths = []

    class Sorts(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            if operation.overloadpacket is torch.ops.aten.sort:
                widths.append(arguments[0].shape[-1])
            return operation(*arguments, **keywords or {})

    sampler_on(device)
    with Sorts():
        draw(device, random_logits(2), top_p=0.8)
    assert widths == [4096]


@pytest.mark.slow
@pytest.mark.parametrize("varied", ["seed", "drawn"])
def test_draws_follow_the_probabilities_across_seeds_and_along_one_reply(device, varied):
    rows, shares = 2000, {0: 0.4, 1: 0.25, 4095: 0.15, END: 0.1, 77: 0.06, 78: 0.04}
    ids = draw(device, logits_with(shares, rows), top_p=0.95, **{"drawn": 28, varied: 28 + 7 * np.arange(rows)})
    columns = torch.where(ids == layout.END_OF_SPEECH, END, ids - layout.FIRST_AUDIO)
    kept = [0, 1, 4095, END, 77]
    counts = columns.bincount()[kept]
    expected = rows * torch.tensor([shares[column] for column in kept]) / 0.96
    assert counts.sum() == rows
    # Chi-squared with four degrees of freedom passes 18.5 once in a thousand.
    assert ((counts - expected) ** 2 / expected).sum() < 18.5
    repeats, chance = (columns[1:] == columns[:-1]).float().mean(), ((expected / rows) ** 2).sum()
    assert abs(repeats - chance) < 0.04


def test_a_seed_gives_the_same_draw_whoever_shares_the_batch(device):
    logits, seen = random_logits(40), random_logits(40)[:, :END] > 2
    values = {"drawn": np.arange(40) * 3, "seed": np.arange(40) - 2**62, "top_p": np.linspace(0.5, 1, 40)}

    def draw_for(rows):
        settings = {name: value[rows] for name, value in values.items()}
        return draw(device, logits[rows], seen[rows], penalty=1.3, **settings).tolist()

    together = draw_for(list(range(40)))
    assert [draw_for([row])[0] for row in range(40)] == together
    assert draw_for(list(range(39, -1, -2))) == together[::-2]
    values["seed"] += 1
    assert sum(np.equal(draw_for(list(range(40))), together)) < 20


def test_rounding_in_the_logits_rarely_changes_a_draw(device):
    """The model's own last bits depend on the size of its batch."""
    logits = random_logits(200) / 10
    exact, rounded = (draw(device, each, seed=range(200), top_p=0.9) for each in (logits, logits.bfloat16()))
    assert (exact != rounded).sum() <= 4


@pytest.mark.slow
def test_a_step_reads_no_value_back_and_has_no_loop_over_rows():
    """The meta device has no values, so whatever would wait for a GPU raises there."""

    class Operations(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            self.count += 1
            return operation(*arguments, **keywords or {})

    meta, counts = torch.device("meta"), []
    sampler = sampler_of_logits(meta)
    for rows in (2, 300):
        with Operations() as operations:
            batch = batch_of(rows, meta, drawn=range(rows), temperature=np.arange(rows) % 2, top_p=0.8, penalty=1.1)
            ids = sampler.draw(torch.empty(rows, 4097, device=meta), batch, nothing_seen(rows, meta))
        assert ids.shape == (rows, 1)
        counts.append(operations.count)
    assert counts[0] == counts[1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_the_short_output_layer_draws_what_the_whole_one_does_on_a_cpu_and_never_waits(device):
    """Small multiples of a quarter add up exactly in float16, in any order, so the logits are the same to the bit."""
    ids, random = TokenIds(first_custom=0), torch.Generator().manual_seed(0)
    weight, states = (torch.randint(-4, 5, (rows, 32), generator=random) / 4 for rows in (ids.end_of_audio, 300))
    seen = random_logits(300)[:, :END] > 2
    settings = {"drawn": range(300), "seed": range(300), "temperature": 0.6, "top_p": 0.8, "penalty": 1.1}
    whole = SlotSampler(WholeLayer(lambda states: states @ weight.T, ids), ids, CPU)
    expected = whole.draw(states, batch_of(300, **settings), seen)

    short = SlotSampler(SlotRows(weight.to(device, torch.float16), ids), ids, device)
    states, seen = states.to(device, torch.float16), seen.to(device)
    forbid_waiting = torch.cuda.set_sync_debug_mode if device.type == "cuda" else lambda mode: None
    forbid_waiting("error")
    try:
        actual = short.draw(states, batch_of(300, device, **settings), seen)
    finally:
        forbid_waiting("default")
    assert actual.tolist() == expected.tolist()
