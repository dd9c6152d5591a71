"""Which ids may be drawn next: the current slot's 4,096, and between frames the end of speech."""

import torch

from tts_server.engines.orpheus.layout import CODEBOOK_SIZE, END_OF_AUDIO, END_OF_SPEECH, FIRST_AUDIO, SLOTS

UNMASKED = SLOTS
"""The slot of a row that is left alone."""


class SlotMask:
    """All of it is table look-ups on the device, so a step never waits for the GPU."""

    def __init__(self, vocab_size: int, device: torch.device) -> None:
        ids = torch.arange(vocab_size, device=device)
        is_audio = (ids >= FIRST_AUDIO) & (ids < END_OF_AUDIO)
        own_slot = torch.where(is_audio, (ids - FIRST_AUDIO) // CODEBOOK_SIZE, -1)
        self._next_slot = (own_slot + 1) % SLOTS
        self._banned = own_slot != torch.arange(SLOTS + 1, device=device)[:, None]
        self._banned[0, END_OF_SPEECH] = False
        self._banned[UNMASKED] = False

    def slots_after(self, last_ids: torch.Tensor) -> torch.Tensor:
        """An audio id tells its own slot; after any other id a frame begins."""
        return self._next_slot[last_ids]

    def apply(self, logits: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
        """Mask each row of `logits`, in place, for its slot."""
        return logits.masked_fill_(self._banned[slots], -torch.inf)

    def level(self, logits: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
        """Shift each masked row, in place, so that its best id scores zero. No probability changes.

        vLLM's top-p kernel for large batches takes its scale from a row's first ids. When those are all masked it
        assumes zero, and high logits at a low temperature overflow, which silently turns top-p off.
        """
        speech = logits[:, END_OF_SPEECH:]
        speech -= speech.amax(dim=1, keepdim=True).masked_fill_(slots[:, None] == UNMASKED, 0)
        return logits
