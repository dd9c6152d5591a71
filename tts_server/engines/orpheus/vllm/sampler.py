"""Draw each row's next id from its slot's 4,096 codes and the end of speech, in plain torch.

A step here never waits for the device, has no loop over rows, and uses no kernel that is compiled on demand.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tts_server.codec.noise import random_bits
from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.engines.sampling import MIN_TOKENS
from tts_server.snac import CODEBOOK_SIZE, SLOTS

CHOICES = CODEBOOK_SIZE + 1
"""A row's columns: the codes of its slot, then the end of speech."""
NOISE_WINDOWS = 1 << 22


def upload(values: NDArray[Any], device: torch.device) -> Tensor:
    """A copy from pinned memory is queued behind the step in flight. Any other would wait for it."""
    on_host = torch.from_numpy(values)
    return (on_host.pin_memory() if device.type == "cuda" else on_host).to(device, non_blocking=True)


class Batch:
    """What one step needs to know of its rows. The arguments have a value for each row; `drawn` counts its ids."""

    def __init__(
        self,
        device: torch.device,
        *,
        drawn: NDArray[np.integer[Any]],
        seed: NDArray[np.int64],
        temperature: NDArray[np.float32],
        top_p: NDArray[np.float32],
        penalty: NDArray[np.float32],
    ) -> None:
        slots = drawn % SLOTS
        by_slot = slots.argsort(kind="stable")
        windows = random_bits(torch.from_numpy(seed), torch.from_numpy(drawn).long()).numpy() % NOISE_WINDOWS
        self.rows_in_slot: list[int] = np.bincount(slots, minlength=SLOTS).tolist()
        # Speech may end only between frames, and not before there is some.
        may_end = (slots == 0) & (drawn >= MIN_TOKENS)
        indices = np.array([slots, by_slot, by_slot.argsort(), windows, may_end], np.int64)
        self.slots, self.by_slot, self.by_row, self.noise_windows, self.may_end = upload(indices, device)

        # Greedy is a nucleus of one id, so it needs no path of its own.
        greedy = temperature == 0
        scale = 1 / np.where(greedy, 1, temperature)
        factors = np.array([scale, scale / penalty, scale * penalty, np.where(greedy, 0, top_p)], np.float32)
        self.scale, self.scale_if_positive, self.scale_if_negative, self.top_p = upload(factors[..., None], device)

    @classmethod
    def of_every_slot(cls, rows: int, device: torch.device) -> "Batch":
        """For trials: rows that take the slots in turn, with no penalty or top-p."""
        counting, ones = np.arange(rows), np.ones(rows, np.float32)
        return cls(device, drawn=counting, seed=counting, temperature=ones, top_p=ones, penalty=ones)


OutputLayer = Callable[[Tensor, Batch], tuple[Tensor, Tensor]]
"""From hidden states to the logits of each row's codes, and a column with the logit of the end of speech."""


class SlotSampler:
    """Samples only among the ids that can come next in a frame."""

    def __init__(self, output_layer: OutputLayer, ids: TokenIds, device: torch.device) -> None:
        self.ids = ids
        self._output_layer = output_layer
        self._noise = _gumbel_noise(NOISE_WINDOWS + CHOICES - 1).to(device)
        codes = torch.arange(ids.first_audio, ids.end_of_audio).view(SLOTS, CODEBOOK_SIZE)
        self._id_of_column = torch.nn.functional.pad(codes, (0, 1), value=ids.end_of_speech).to(device)

    def draw(self, states: Tensor, batch: Batch, seen: Tensor) -> Tensor:
        """A column with each row's next id. `seen` marks the codes that the row has drawn in its slot before.

        The best score after Gumbel noise is a fair draw. A row's noise follows from its seed and its count of ids
        alone, and belongs to the id and not to its rank, so a last-bit change in the logits rarely changes the draw.
        """
        scores, columns = self.nucleus(states, batch, seen)
        scores += self._noise.take(batch.noise_windows[:, None] + columns)
        return self._id_of_column[batch.slots[:, None], columns.gather(1, scores.argmax(dim=1, keepdim=True))]

    def nucleus(self, states: Tensor, batch: Batch, seen: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's logits after penalty, temperature and top-p, best first, and the column of each."""
        codes, end = self._output_layer(states, batch)
        penalised = torch.where(codes > 0, batch.scale_if_positive, batch.scale_if_negative)
        end = (end * batch.scale).masked_fill_(batch.may_end[:, None] == 0, -torch.inf)
        scores = torch.cat([torch.where(seen, penalised, batch.scale).mul_(codes), end], dim=1)
        scores, columns = scores.sort(dim=1, descending=True, stable=True)
        enough_before = scores.softmax(dim=1).cumsum_(dim=1)[:, :-1] >= batch.top_p
        scores[:, 1:].masked_fill_(enough_before, -torch.inf)
        return scores, columns


def _gumbel_noise(count: int) -> Tensor:
    """One table for all draws, each of which reads a window of it: far fewer bytes than hashing for each id."""
    bits = random_bits(torch.tensor(0), torch.arange(count))
    uniform = ((bits & (2**52 - 1)).double() + 0.5) * 2.0**-52
    return uniform.log_().neg_().log_().neg_().float()
