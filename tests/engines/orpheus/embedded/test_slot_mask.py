import pytest
import torch

from tests.engines.orpheus.embedded.support import allowed_ids, finite_ids
from tests.miniature import layout
from tts_server.engines.orpheus.embedded.slot_mask import UNMASKED, SlotMask

CPU = torch.device("cpu")


@pytest.mark.parametrize("vocab_size", [156_939, 156_940])
def test_a_row_keeps_its_slot_s_logits_and_no_others(vocab_size):
    logits = torch.randn(8, vocab_size)
    masked = SlotMask(vocab_size, CPU).apply(logits.clone(), torch.tensor([*range(7), UNMASKED]))
    for slot in range(7):
        assert finite_ids(masked[slot]) == allowed_ids(slot)
        assert torch.equal(masked[slot, allowed_ids(slot)], logits[slot, allowed_ids(slot)])
    assert torch.equal(masked[7], logits[7])


def test_the_last_id_tells_the_next_slot():
    mask = SlotMask(layout.VOCAB_SIZE, CPU)
    for code in (0, 4095):
        assert mask.slots_after(torch.tensor(layout.audio_ids([[code] * 7]))).tolist() == [1, 2, 3, 4, 5, 6, 0]
    others = torch.tensor([0, layout.START_OF_SPEECH, layout.FIRST_AUDIO - 1, layout.VOCAB_SIZE - 1], dtype=torch.int32)
    assert mask.slots_after(others).tolist() == [0] * 4


def test_levelling_keeps_the_probabilities_and_cannot_overflow():
    mask, slots = SlotMask(layout.VOCAB_SIZE, CPU), torch.tensor([0, 6, UNMASKED])
    masked = mask.apply(torch.randn(3, layout.VOCAB_SIZE) + 100, slots)
    levelled = mask.level(masked.clone(), slots)
    assert levelled[:2].amax(dim=1).tolist() == [0, 0]
    torch.testing.assert_close(levelled.softmax(dim=1), masked.softmax(dim=1))
    assert torch.equal(levelled[2], masked[2])
