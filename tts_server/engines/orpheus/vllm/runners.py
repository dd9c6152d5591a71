"""The slot sampler in the place of vLLM's own, in each of its model runners: V2 on a GPU, V1 on a CPU.

Each runner already keeps every request's settings and history, through preemption too, and these read them. The frames
of speech with which a prompt ends count as drawn, so a reply goes on from them as if it had made them itself.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from vllm import SamplingParams
from vllm.distributed import get_pp_group
from vllm.v1.outputs import SamplerOutput as OutputV1
from vllm.v1.worker.gpu.input_batch import InputBatch, get_num_sampled_and_rejected
from vllm.v1.worker.gpu.sample.output import SamplerOutput as OutputV2

from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.engines.orpheus.vllm.sampler import SamplerBatch, SlotSampler, choose_output_layer, in_own_slot, upload
from tts_server.snac import CODEBOOK_SIZE, SLOTS


def _spoken(parameters: SamplingParams) -> int:
    """The request's `GenerationRequest.spoken`, which the driver passes along."""
    return int((parameters.extra_args or {}).get("spoken", 0))


class SampleV1:
    """The replacement for the V1 runner's `_sample`. It reads the ids drawn so far, so scheduling must not be async."""

    def __init__(self, runner: Any, sampler: SlotSampler) -> None:
        self._runner = runner
        self._sampler = sampler
        self._request_ids: list[str] = []
        self._seeds = self._spoken = np.zeros(0, np.int64)

    def __call__(self, states: Tensor, _drafts: None) -> OutputV1:
        inputs, rows = self._runner.input_batch, slice(len(states))
        if inputs.req_ids != self._request_ids:
            self._request_ids = list(inputs.req_ids)
            parameters = [self._runner.requests[name].sampling_params for name in inputs.req_ids]
            self._seeds, self._spoken = np.array([(each.seed, _spoken(each)) for each in parameters]).T.copy()
            # They are unused, and the runner would crash when it rewinds a CPU's after a prompt that came in parts.
            inputs.generators.clear()
        lengths = inputs.num_tokens_no_spec[rows]
        drawn = lengths - inputs.num_prompt_tokens[rows] + self._spoken
        batch = SamplerBatch(
            states.device,
            drawn=drawn,
            seed=self._seeds,
            temperature=inputs.temperature_cpu[rows],
            top_p=inputs.top_p_cpu[rows],
            penalty=inputs.repetition_penalties_cpu[rows],
        )
        # A slot's earlier ids lie whole frames back.
        row, frames_back = np.nonzero(np.arange(drawn.max() // SLOTS) < drawn[:, None] // SLOTS)
        earlier = inputs.token_ids_cpu[row, lengths[row] - SLOTS * (frames_back + 1)]
        seen = np.zeros((len(states), CODEBOOK_SIZE), bool)
        seen[row, (earlier - self._sampler.ids.first_audio) % CODEBOOK_SIZE] = True
        return OutputV1(self._sampler.draw(states, batch, upload(seen, states.device)).int(), logprobs_tensors=None)


class SampleV2:
    """The replacement for the V2 runner's `sample`."""

    def __init__(self, runner: Any, sampler: SlotSampler) -> None:
        self._requests = runner.req_states
        self._settings = runner.sampler.sampling_states
        self._penalties = runner.sampler.penalties_state
        self._sampler = sampler
        self._add_stock_request, runner.sampler.add_request = runner.sampler.add_request, self._add_request

    def _add_request(self, row: int, parameters: SamplingParams) -> None:
        """The runner takes what lies past `prompt_len` for an earlier reply, as after a preemption, and counts it."""
        self._requests.prompt_len.np[row] -= _spoken(parameters)
        self._add_stock_request(row, parameters)

    def __call__(self, states: Tensor, inputs: InputBatch, _grammar: None) -> tuple[OutputV2, Tensor, Tensor]:
        rows = inputs.idx_mapping_np
        batch = SamplerBatch(
            states.device,
            # The bound is exact without speculative decoding.
            drawn=inputs.seq_lens_cpu_upper_bound.numpy()[: len(rows)] - self._requests.prompt_len.np[rows],
            seed=self._settings.seeds.np[rows],
            temperature=self._settings.temperature.np[rows],
            top_p=self._settings.top_p.np[rows],
            penalty=self._penalties.repetition_penalty.np[rows],
        )
        seen = in_own_slot(self._penalties.output_bin_counts, inputs.idx_mapping, batch, self._sampler.ids) > 0
        ids = self._sampler.draw(states[inputs.logits_indices], batch, seen)
        # A row that is still reading its prompt has sampled nothing.
        sampled, rejected = get_num_sampled_and_rejected(
            inputs.seq_lens.new_ones(len(rows)),
            inputs.seq_lens,
            inputs.cu_num_logits,
            inputs.idx_mapping,
            self._requests.prefill_len.gpu,
        )
        return OutputV2(ids, None, None, sampled, rejected), sampled, rejected


class SlotSamplerExtension:
    """The class that vLLM mixes into its worker, through which the driver installs the slot sampler."""

    model_runner: Any
    vllm_config: Any

    @torch.inference_mode()
    def install_slot_sampler(self, id_fields: dict[str, Any]) -> str | None:
        """Returns why the output layer stays whole, if it does."""
        if not get_pp_group().is_last_rank:
            return None
        runner, model = self.model_runner, self.model_runner.get_model()
        ids = TokenIds(**id_fields)
        output_layer, why_whole = choose_output_layer(model, ids)
        sampler = SlotSampler(output_layer, ids, runner.device)
        self._warm_slot_sampler(sampler)
        if self.vllm_config.use_v2_model_runner:
            runner.sample = SampleV2(runner, sampler)
        else:
            model.compute_logits = lambda states: states  # The runner hands the result to `_sample` untouched.
            runner._sample = SampleV1(runner, sampler)
        return why_whole

    def _warm_slot_sampler(self, sampler: SlotSampler) -> None:
        """Load the kernels for small and large batches, and take the memory now that a full one needs."""
        model, device = self.vllm_config.model_config, self.model_runner.device
        rows = self.vllm_config.scheduler_config.max_num_seqs
        while rows:
            states = torch.zeros(rows, model.get_hidden_size(), dtype=model.dtype, device=device)
            seen = torch.zeros(rows, CODEBOOK_SIZE, dtype=torch.bool, device=device)
            sampler.draw(states, SamplerBatch.of_every_slot(rows, device), seen)
            rows //= 2
