"""The output layer without its 128,256 text rows, which speech never uses and every step would read.

Both model runners call `compute_logits` outside their compiled and captured graphs. So the layer is changed after
loading, where it can be compared with the stock one, and vLLM's compile cache stays valid.
"""

from collections.abc import Callable
from typing import Any

import torch
from vllm.model_executor.layers.linear import UnquantizedLinearMethod
from vllm.model_executor.layers.vocab_parallel_embedding import ParallelLMHead, UnquantizedEmbeddingMethod

from tts_server.engines.orpheus.layout import FIRST_CUSTOM


class AudioRows(UnquantizedEmbeddingMethod):
    """Multiplies by a view of the stock weights, with vLLM's own kernel. Text ids score minus infinity."""

    def __init__(self, weight: torch.Tensor) -> None:
        self._rows = torch.nn.Module()
        self._rows.weight = torch.nn.Parameter(weight[FIRST_CUSTOM:], requires_grad=False)
        self.process_weights_after_loading(self._rows)

    def apply(self, layer: torch.nn.Module, x: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        logits = super().apply(self._rows, x, None if bias is None else bias[FIRST_CUSTOM:])
        return torch.nn.functional.pad(logits, (FIRST_CUSTOM, 0), value=-torch.inf)


class OutputLayerExtension:
    """vLLM mixes this into its worker."""

    get_model: Callable[[], torch.nn.Module]

    def drop_text_rows(self) -> str | None:
        return drop_text_rows(self.get_model())


@torch.inference_mode()
def drop_text_rows(model: Any) -> str | None:
    """Shorten the model's output layer, or leave it as it is and say why."""
    head = getattr(model, "lm_head", None)
    if not isinstance(head, ParallelLMHead):
        return "it is not a plain layer on one card"
    if head.tp_size > 1:
        return "it is shared between cards"
    stock = head.quant_method
    if type(stock) not in (UnquantizedEmbeddingMethod, UnquantizedLinearMethod):
        return "it is quantized"
    weight = head.get_parameter("weight")
    if len(weight) <= FIRST_CUSTOM:
        return "vLLM keeps only a repacked copy of it"
    if model.logits_processor.head_dtype not in (None, weight.dtype):
        return "it has a head_dtype of its own"

    states = torch.randn(4, head.embedding_dim, generator=torch.Generator().manual_seed(0)).to(weight)
    expected = model.compute_logits(states)[:, FIRST_CUSTOM:].float()
    head.quant_method = AudioRows(weight)
    actual = model.compute_logits(states)[:, FIRST_CUSTOM:].float()
    # A narrower product may add up in another order, which moves the last bit.
    tolerance = max(2 * torch.finfo(states.dtype).eps, 1e-5) * expected.abs().max()
    if (actual - expected).abs().max() <= tolerance:
        return None
    head.quant_method = stock
    return "the audio logits differed without them"
