import math

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from testbed.miniature import layout
from tests.engines.orpheus import vyvo
from tests.engines.orpheus.vllm.sampling import batch_of, nothing_seen, probabilities, sampler_of_logits
from tests.engines.orpheus.vllm.support import allowed_ids

END = 4096


@pytest.fixture(scope="module")
def sampler():
    return sampler_of_logits()


def logits_with(shares, rows=1):
    logits = torch.full((rows, 4097), -60.0)
    for column, share in shares.items():
        logits[:, column] = math.log(share)
    return logits


def random_logits(rows):
    return 3 * torch.randn(rows, 4097, generator=torch.Generator().manual_seed(0))


def test_a_code_becomes_an_id_of_its_slot_and_speech_ends_only_between_frames(sampler):
    batch = batch_of(8, drawn=range(28, 36), temperature=0)
    for code in (0, 4095):
        ids = sampler.draw(logits_with({code: 0.1}, 8), batch, nothing_seen(8))
        assert ids.flatten().tolist() == layout.audio_ids([[code] * 7, [code]])
    ids = sampler.draw(logits_with({5: 0.1, END: 0.9}, 8), batch, nothing_seen(8)).flatten().tolist()
    assert ids == [layout.END_OF_SPEECH, *layout.audio_ids([[5] * 7])[1:], layout.END_OF_SPEECH]


@pytest.mark.parametrize("temperature", [0, 0.6])
@pytest.mark.parametrize("end_logit", [0.0, math.inf, math.nan])
def test_speech_cannot_end_before_four_frames(sampler, temperature, end_logit):
    """The end is all of the nucleus, so it must be ruled out before top-p is applied."""
    logits = logits_with({5: 1e-9}, 36)
    logits[:, END] = end_logit
    ids = sampler.draw(logits, batch_of(36, drawn=range(36), temperature=temperature, top_p=0.8), nothing_seen(36))
    expected = layout.audio_ids([[5] * 7] * 6)[:36]
    expected[28] = expected[35] = layout.END_OF_SPEECH
    assert ids.flatten().tolist() == expected


def test_the_ids_are_the_profile_s():
    logits = torch.cat([logits_with({column: 1}) for column in (*vyvo.FRAME, END)])
    ids = sampler_of_logits(ids=vyvo.VYVO.ids).draw(logits, batch_of(8, drawn=range(28, 36)), nothing_seen(8))
    assert ids.flatten().tolist() == [*vyvo.FRAME_IDS, vyvo.END_OF_SPEECH]


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 6e4])
def test_overflowed_logits_still_give_an_id_of_the_slot(sampler, value):
    batch = batch_of(7, drawn=range(7), temperature=0.01, top_p=0.8)
    ids = sampler.draw(torch.full((7, 4097), value, dtype=torch.float16), batch, nothing_seen(7))
    assert all(token in allowed_ids(slot) for slot, token in enumerate(ids.flatten().tolist()))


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
def test_probabilities_worked_out_by_hand(sampler, settings, expected):
    seen = nothing_seen(1)
    seen[0, 9] = True
    actual = probabilities(sampler, logits_with({9: 0.5, END: 0.3, 2: 0.2}), batch_of(1, drawn=28, **settings), seen)
    assert actual[0, [9, END, 2]].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("varied", ["seed", "drawn"])
def test_draws_follow_the_probabilities_across_seeds_and_along_one_reply(sampler, varied):
    rows, shares = 2000, {0: 0.4, 1: 0.25, 4095: 0.15, END: 0.1, 77: 0.06, 78: 0.04}
    batch = batch_of(rows, top_p=0.95, **{"drawn": 28, varied: 28 + 7 * np.arange(rows)})
    ids = sampler.draw(logits_with(shares, rows), batch, nothing_seen(rows)).flatten()
    columns = torch.where(ids == layout.END_OF_SPEECH, END, ids - layout.FIRST_AUDIO)
    kept = [0, 1, 4095, END, 77]
    counts = columns.bincount()[kept]
    expected = rows * torch.tensor([shares[column] for column in kept]) / 0.96
    assert counts.sum() == rows
    # Chi-squared with four degrees of freedom passes 18.5 once in a thousand.
    assert ((counts - expected) ** 2 / expected).sum() < 18.5
    repeats, chance = (columns[1:] == columns[:-1]).float().mean(), ((expected / rows) ** 2).sum()
    assert abs(repeats - chance) < 0.04


def test_a_seed_gives_the_same_draw_whoever_shares_the_batch(sampler):
    logits, seen = random_logits(40), random_logits(40)[:, :END] > 2
    values = {"drawn": np.arange(40) * 3, "seed": np.arange(40) - 2**62, "top_p": np.linspace(0.5, 1, 40)}

    def draw(rows):
        batch = batch_of(len(rows), penalty=1.3, **{name: value[rows] for name, value in values.items()})
        return sampler.draw(logits[rows], batch, seen[rows]).flatten().tolist()

    together = draw(list(range(40)))
    assert [draw([row])[0] for row in range(40)] == together
    assert draw(list(range(39, -1, -2))) == together[::-2]
    values["seed"] += 1
    assert sum(np.equal(draw(list(range(40))), together)) < 20


def test_rounding_in_the_logits_rarely_changes_a_draw(sampler):
    """The model's own last bits depend on the size of its batch."""
    logits, batch = random_logits(200) / 10, batch_of(200, seed=range(200), top_p=0.9)
    exact, rounded = (sampler.draw(each, batch, nothing_seen(200)) for each in (logits, logits.bfloat16()))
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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_draws_what_a_cpu_does_and_never_waits(sampler):
    cuda, logits = torch.device("cuda"), random_logits(300)
    settings = {"drawn": range(300), "seed": range(300), "temperature": 0.6, "top_p": 0.8}
    on_card, inputs, seen = sampler_of_logits(cuda), logits.to(cuda), nothing_seen(300, cuda)
    torch.cuda.set_sync_debug_mode("error")
    try:
        ids = on_card.draw(inputs, batch_of(300, cuda, **settings), seen)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert ids.tolist() == sampler.draw(logits, batch_of(300, **settings), nothing_seen(300)).tolist()
