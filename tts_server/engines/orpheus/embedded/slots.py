"""The slot mask as a logits processor, for each of vLLM's model runners: V2 on a GPU, V1 on a CPU."""

import torch
from vllm import SamplingParams
from vllm.config import VllmConfig
from vllm.v1.sample import logits_processor as v1
from vllm.v1.sample.logits_processor.builtin import process_dict_updates
from vllm.v1.worker.gpu.sample import logits_processor as v2

from tts_server.engines.orpheus.embedded.messages import MASK_SLOTS
from tts_server.engines.orpheus.embedded.slot_mask import UNMASKED, SlotMask
from tts_server.engines.orpheus.layout import SLOTS


def _wants_mask(parameters: SamplingParams) -> bool:
    return bool(parameters.extra_args and parameters.extra_args.get(MASK_SLOTS))


class SlotMaskV1(v1.LogitsProcessor):
    """Counts each request's output ids, whose values may still be placeholders."""

    def __init__(self, vllm_config: VllmConfig, device: torch.device, is_pin_memory: bool) -> None:
        self._mask = SlotMask(vllm_config.model_config.get_vocab_size(), device)
        self._pin_memory = is_pin_memory
        self._outputs: dict[int, list[int]] = {}

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: v1.BatchUpdate | None) -> None:
        process_dict_updates(
            self._outputs, batch_update, lambda parameters, _, output: output if _wants_mask(parameters) else None
        )

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        if not self._outputs:
            return logits
        slots = [len(self._outputs[row]) % SLOTS if row in self._outputs else UNMASKED for row in range(len(logits))]
        on_host = torch.tensor(slots, device="cpu", pin_memory=self._pin_memory)
        return self._mask.apply(logits, on_host.to(logits.device, non_blocking=True))


class SlotMaskV2(v2.LogitsProcessor):
    """Reads the slot from the id that each row was fed."""

    def __init__(self, vllm_config: VllmConfig, req_states: v2.LogitsProcRequestState) -> None:
        self._mask = SlotMask(req_states.vocab_size, req_states.device)
        self._wanted = torch.zeros(req_states.max_num_reqs, dtype=torch.bool, device=req_states.device)

    def add_request(self, req_idx: int, sampling_params: SamplingParams) -> bool:
        wanted = _wants_mask(sampling_params)
        self._wanted[req_idx].fill_(wanted)  # A kernel's argument, so no copy waits for the step in flight.
        return wanted

    def apply(self, logits: torch.Tensor, ctx: v2.LogitsContext) -> torch.Tensor:
        slots = torch.where(self._wanted[ctx.expanded_idx_mapping], self._mask.slots_after(ctx.input_ids), UNMASKED)
        # Penalties depend on a logit's sign. Only this runner has applied them by now, so only it may shift.
        return self._mask.level(self._mask.apply(logits, slots), slots)
