"""The slot sampler and its output layer, which draw each row's id from its slot's 4,096 codes and the end of speech.

A step here never waits for the device, has no loop over rows, and uses no kernel that is compiled on demand.
Importing this module needs only torch and numpy, so that it can be tried on a card where vLLM is not installed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear

from tts_server.codec.noise import random_bits
from tts_server.engines.orpheus.profiles.profile import MIN_TOKENS, TokenIds
from tts_server.snac import CODEBOOK_SIZE, SLOTS

CHOICES = CODEBOOK_SIZE + 1
"""A row's columns: the codes of its slot, then the end of speech."""
NOISE_WINDOWS = 1 << 22
_ONE_ID_TOP_P = 0.5 / CHOICES
"""The likeliest id always has a larger share, so it is alone in this nucleus."""


def upload(values: NDArray[Any], device: torch.device) -> Tensor:
    """A copy from pinned memory is queued behind the step in flight. Any other would wait for it."""
    on_host = torch.from_numpy(values)
    return (on_host.pin_memory() if device.type == "cuda" else on_host).to(device, non_blocking=True)


class SamplerBatch:
    """The sampling state of one step's rows. Each argument has a value for each row; `drawn` counts its ids."""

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
        top_p = np.maximum(np.where(greedy, 0, top_p), _ONE_ID_TOP_P)
        factors = np.array([scale, scale / penalty, scale * penalty, top_p], np.float32)
        self.scale, self.scale_if_positive, self.scale_if_negative, self.top_p = upload(factors[..., None], device)

    @classmethod
    def of_every_slot(cls, rows: int, device: torch.device) -> "SamplerBatch":
        """For trials: rows that take the slots in turn, with no penalty or top-p."""
        counting, ones = np.arange(rows), np.ones(rows, np.float32)
        return cls(device, drawn=counting, seed=counting, temperature=ones, top_p=ones, penalty=ones)


OutputLayer = Callable[[Tensor, SamplerBatch], tuple[Tensor, Tensor]]
"""From hidden states to the logits of each row's codes, and a column with the logit of the end of speech."""


class SlotSampler:
    """A sampler that draws only among the ids that can come next in a frame."""

    def __init__(self, output_layer: OutputLayer, ids: TokenIds, device: torch.device) -> None:
        self.ids = ids
        self._output_layer = output_layer
        self._noise = _gumbel_noise(NOISE_WINDOWS + CHOICES - 1).to(device)
        self._columns = torch.arange(CHOICES, device=device)
        codes = torch.arange(ids.first_audio, ids.end_of_audio).view(SLOTS, CODEBOOK_SIZE)
        self._id_of_column = torch.nn.functional.pad(codes, (0, 1), value=ids.end_of_speech).to(device)

    def draw(self, states: Tensor, batch: SamplerBatch, seen: Tensor) -> Tensor:
        """A column with each row's next id. `seen` marks the codes that the row has drawn in its slot before.

        The best score after Gumbel noise is a fair draw. A row's noise follows from its seed and its count of ids
        alone, and belongs to the id and not to its rank, so a last-bit change in the logits rarely changes the draw.
        """
        scores = self.nucleus(states, batch, seen)
        scores += self._noise.take(batch.noise_windows[:, None] + self._columns)
        return self._id_of_column[batch.slots[:, None], scores.argmax(dim=1, keepdim=True)]

    def nucleus(self, states: Tensor, batch: SamplerBatch, seen: Tensor) -> Tensor:
        """Each row's logits after penalty, temperature and top-p."""
        codes, end = self._output_layer(states, batch)
        penalised = torch.where(codes > 0, batch.scale_if_positive, batch.scale_if_negative)
        end = (end * batch.scale).masked_fill_(batch.may_end[:, None] == 0, -torch.inf)
        scores = torch.cat([torch.where(seen, penalised, batch.scale).mul_(codes), end], dim=1)
        return scores.masked_fill_(_outside_nucleus(scores.softmax(dim=1), batch.top_p), -torch.inf)


def _outside_nucleus(shares: Tensor, top_p: Tensor) -> Tensor:
    """The columns whose betters already add up to `top_p`. Of two with equal shares, the first is the better.

    On a card, torch sorts up to 4,096 columns in one kernel, and needs many for more. So only the codes are sorted, and
    the end of speech is counted in by comparison.
    """
    codes, end = shares.split_with_sizes([CODEBOOK_SIZE, 1], dim=1)
    # The bits of a share are in the same order as its value, and a CPU compares integers sooner.
    bits, columns = codes.view(torch.int32).sort(dim=1, descending=True, stable=True)
    ranked = bits.view(torch.float32)
    is_behind_end = ranked < end
    ahead = ranked.cumsum(dim=1).sub_(ranked).addcmul_(is_behind_end, end)
    ahead_of_end = ranked.masked_fill_(is_behind_end, 0).sum(dim=1, keepdim=True)
    return (ahead_of_end >= top_p).expand_as(shares).scatter(1, columns, ahead >= top_p)


def _gumbel_noise(count: int) -> Tensor:
    """One table for all draws, each of which reads a window of it: far fewer bytes than hashing for each id."""
    bits = random_bits(torch.tensor(0), torch.arange(count))
    uniform = ((bits & (2**52 - 1)).double() + 0.5) * 2.0**-52
    return uniform.log_().neg_().log_().neg_().float()


class SlotRows:
    """The short output layer, which multiplies each row by its own slot's weights: views of the stock layer's."""

    def __init__(self, weight: Tensor, ids: TokenIds) -> None:
        self._slots = weight[ids.first_audio : ids.end_of_audio].view(SLOTS, CODEBOOK_SIZE, -1).unbind()
        self._end = weight[ids.end_of_speech, None]

    def __call__(self, states: Tensor, batch: SamplerBatch) -> tuple[Tensor, Tensor]:
        groups = states.index_select(0, batch.by_slot).split_with_sizes(batch.rows_in_slot)
        codes = torch.cat([linear(rows, slot) for rows, slot in zip(groups, self._slots, strict=True) if len(rows)])
        return codes.index_select(0, batch.by_row), linear(states, self._end)


class WholeLayer:
    """The stock output layer, with each row's slot picked from its logits. It serves where SlotRows cannot."""

    def __init__(self, compute_logits: Callable[[Tensor], Tensor], ids: TokenIds) -> None:
        self._compute_logits = compute_logits
        self._ids = ids

    def __call__(self, states: Tensor, batch: SamplerBatch) -> tuple[Tensor, Tensor]:
        logits = self._compute_logits(states)
        rows = torch.arange(len(logits), device=logits.device)
        return in_own_slot(logits, rows, batch, self._ids), logits[:, self._ids.end_of_speech, None]


def in_own_slot(table: Tensor, rows: Tensor, batch: SamplerBatch, ids: TokenIds) -> Tensor:
    """From these rows of a table with a column for each id, the columns of each row's slot."""
    return table[:, ids.first_audio : ids.end_of_audio].view(-1, SLOTS, CODEBOOK_SIZE)[rows, batch.slots]


def choose_output_layer(model: Any, ids: TokenIds) -> tuple[OutputLayer, str | None]:
    """The short layer, or the whole one and the reason.

    Both model runners compute logits outside their compiled and captured graphs. So the layer is chosen after loading,
    where it can be compared with the stock one, and vLLM's compile cache stays valid.
    """
    whole = WholeLayer(model.compute_logits, ids)
    if reason := _why_not_plain(model, ids):
        return whole, reason
    weight = model.lm_head.weight.detach()
    short = SlotRows(weight, ids)
    return (short, None) if _agree(short, whole, weight) else (whole, "its audio logits differed from the model's own")


def _why_not_plain(model: Any, ids: TokenIds) -> str | None:
    from vllm.model_executor.layers.linear import UnquantizedLinearMethod
    from vllm.model_executor.layers.vocab_parallel_embedding import ParallelLMHead, UnquantizedEmbeddingMethod

    head = getattr(model, "lm_head", None)
    if not isinstance(head, ParallelLMHead):
        return "the layer is not a plain one"
    if head.tp_size > 1:
        return "the layer is shared between cards"
    if type(head.quant_method) not in (UnquantizedEmbeddingMethod, UnquantizedLinearMethod):
        return "the layer is quantized"
    weight = head.get_parameter("weight")
    if len(weight) < ids.end_of_audio:
        return "vLLM keeps only a repacked copy of the layer"
    if model.logits_processor.head_dtype not in (None, weight.dtype):
        return "the layer has a head_dtype of its own"
    return None


def _agree(short: OutputLayer, whole: OutputLayer, weight: Tensor) -> bool:
    states = torch.randn(SLOTS, weight.shape[1], generator=torch.Generator().manual_seed(0)).to(weight)
    batch = SamplerBatch.of_every_slot(SLOTS, weight.device)
    actual, expected = (torch.cat(layer(states, batch), dim=1).float() for layer in (short, whole))
    # A narrower product may add up in another order, which moves the last bit.
    tolerance = max(2 * torch.finfo(states.dtype).eps, 1e-5) * expected.abs().max()
    return bool((actual - expected).abs().max() <= tolerance)
