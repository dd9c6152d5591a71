"""The model's output layer, for the 4,097 ids that a row may draw out of the whole vocabulary.

Both model runners compute logits outside their compiled and captured graphs. So the layer is chosen after loading,
where it can be compared with the stock one, and vLLM's compile cache stays valid.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.engines.orpheus.vllm.sampler import Batch, OutputLayer
from tts_server.snac import CODEBOOK_SIZE, SLOTS


class SlotRows:
    """Multiplies each row by its own slot's weights, which are views of the stock layer's."""

    def __init__(self, weight: Tensor, ids: TokenIds) -> None:
        self._slots = weight[ids.first_audio : ids.end_of_audio].view(SLOTS, CODEBOOK_SIZE, -1).unbind()
        self._end = weight[ids.end_of_speech, None]

    def __call__(self, states: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        groups = states.index_select(0, batch.by_slot).split_with_sizes(batch.rows_in_slot)
        codes = torch.cat([linear(rows, slot) for rows, slot in zip(groups, self._slots, strict=True) if len(rows)])
        return codes.index_select(0, batch.by_row), linear(states, self._end)


class WholeLayer:
    """Picks each row's slot from the stock logits, where the weights cannot be used directly."""

    def __init__(self, compute_logits: Callable[[Tensor], Tensor], ids: TokenIds) -> None:
        self._compute_logits = compute_logits
        self._ids = ids

    def __call__(self, states: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        logits = self._compute_logits(states)
        rows = torch.arange(len(logits), device=logits.device)
        return in_own_slot(logits, rows, batch, self._ids), logits[:, self._ids.end_of_speech, None]


def in_own_slot(table: Tensor, rows: Tensor, batch: Batch, ids: TokenIds) -> Tensor:
    """From these rows of a table with a column for each id, the columns of each row's slot."""
    return table[:, ids.first_audio : ids.end_of_audio].view(-1, SLOTS, CODEBOOK_SIZE)[rows, batch.slots]


def choose_output_layer(model: Any, ids: TokenIds) -> tuple[OutputLayer, str | None]:
    """The short layer, or the whole one and the reason."""
    whole = WholeLayer(model.compute_logits, ids)
    if reason := _why_not_plain(model, ids):
        return whole, reason
    weight = model.lm_head.weight.detach()
    short = SlotRows(weight, ids)
    return (short, None) if _agree(short, whole, weight) else (whole, "its audio logits differed from the model's own")


def _why_not_plain(model: Any, ids: TokenIds) -> str | None:
    # Imported here, so that the layers above can be tried on a card where vLLM is not installed.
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
    batch = Batch.of_every_slot(SLOTS, weight.device)
    actual, expected = (torch.cat(layer(states, batch), dim=1).float() for layer in (short, whole))
    # A narrower product may add up in another order, which moves the last bit.
    tolerance = max(2 * torch.finfo(states.dtype).eps, 1e-5) * expected.abs().max()
    return bool((actual - expected).abs().max() <= tolerance)
