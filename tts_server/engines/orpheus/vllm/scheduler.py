"""vLLM's scheduler with a short way for decoding rows, which only add a token. This runs in vLLM's engine core.

vLLM takes every row through all of its features in every step, which at 500 rows leaves no time for anything else.
Here the decoding rows are set aside, the stock code deals with the few others, and the two results are joined. They
equal the stock scheduler's for the driver's requests, under each config that `driver.why_stock_scheduler` lets through.
"""

import copy
from typing import NamedTuple

from vllm.v1.core.sched.async_scheduler import AsyncScheduler
from vllm.v1.core.sched.interface import PauseState
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs
from vllm.v1.outputs import ModelRunnerOutput

_ONLY_CLIENT = 0


class _DecodingRows(NamedTuple):
    """The rows that took the short way in one step, as columns of vLLM's CachedRequestData."""

    names: list[str]
    new_blocks: list[tuple[list[int], ...] | None]
    computed: list[int]
    drawn: list[int]


class DecodeScheduler(AsyncScheduler):
    """A scheduler that is quick for decoding rows. It also serves where steps do not overlap, as on a CPU."""

    def schedule(self, throttle_prefills: bool = False) -> SchedulerOutput:
        if self.pause_state is PauseState.PAUSED_ALL:
            return super().schedule(throttle_prefills)
        rows, passed = self._schedule_decoding_rows()
        output = self._schedule_the_rest(passed, len(rows.names), throttle_prefills)
        cached = output.scheduled_cached_reqs
        cached.req_ids[:0] = rows.names
        cached.new_block_ids[:0] = rows.new_blocks
        cached.num_computed_tokens[:0] = rows.computed
        cached.num_output_tokens[:0] = rows.drawn
        output.num_scheduled_tokens = dict.fromkeys(rows.names, 1) | output.num_scheduled_tokens
        output.total_num_scheduled_tokens += len(rows.names)
        if not self.use_v2_model_runner:
            self.prev_step_scheduled_req_ids.update(rows.names)
        return output

    def update_from_output(
        self, scheduler_output: SchedulerOutput, model_runner_output: ModelRunnerOutput
    ) -> dict[int, EngineCoreOutputs]:
        rest = copy.copy(scheduler_output)
        outputs, rest.num_scheduled_tokens = self._add_plain_tokens(scheduler_output, model_runner_output)
        by_client = super().update_from_output(rest, model_runner_output)
        if outputs:
            by_client.setdefault(_ONLY_CLIENT, EngineCoreOutputs()).outputs += outputs
        return by_client

    def _schedule_decoding_rows(self) -> tuple[_DecodingRows, int]:
        """Give a token to each running request, up to the first that needs more. Also returns that one's place.

        Requests run in the order of their arrival and are preempted from the end. So prompts are read at the end of the
        list, and nothing that the stock code does there can touch the rows before it.
        """
        names, new_blocks, computed_counts, drawn_counts = rows = _DecodingRows([], [], [], [])
        # Runner V1 forgets a request that misses a step, and must be sent its ids again.
        known = self.requests if self.use_v2_model_runner else self.prev_step_scheduled_req_ids
        block_size, last_position = self.block_size, self.max_model_len - 1
        passed = 0
        for request in self.running:  # Each was let in while a step had a token to spare for it.
            computed = request.num_computed_tokens
            drawn = computed + 1 - request.num_prompt_tokens  # With the id of the step in flight.
            if request.is_prefill_chunk or request.request_id not in known:
                break
            if drawn < request.max_tokens and computed < last_position:
                if computed % block_size:
                    new_blocks.append(None)
                elif (blocks := self.kv_cache_manager.allocate_slots(request, 1)) is not None:
                    new_blocks.append(blocks.get_block_ids())
                else:
                    break
                names.append(request.request_id)
                computed_counts.append(computed)
                drawn_counts.append(drawn)
                request.num_computed_tokens = computed + 1
                request.num_in_flight_tokens += 1
                request.num_output_placeholders += 1
            passed += 1
        return rows, passed

    def _schedule_the_rest(self, passed: int, tokens: int, throttle_prefills: bool) -> SchedulerOutput:
        """The stock step without the first `passed` requests, in the room that they and their tokens leave.

        It need not see their adapters, since every adapter has a slot of its own.
        """
        set_aside, self.running = self.running[:passed], self.running[passed:]
        self.max_num_active_reqs -= passed
        self.max_num_scheduled_tokens -= tokens
        output = super().schedule(throttle_prefills)
        self.max_num_scheduled_tokens += tokens
        self.max_num_active_reqs += passed
        self.running[:0] = set_aside
        return output

    def _add_plain_tokens(
        self, step: SchedulerOutput, result: ModelRunnerOutput
    ) -> tuple[list[EngineCoreOutput], dict[str, int]]:
        """Add each id that neither begins nor ends a reply. Returns their outputs, and the other rows' token counts."""
        outputs, others = [], {}
        requests, sampled, row_of = self.requests, result.sampled_token_ids, result.req_id_to_index
        last_position = self.max_model_len - 1
        for name, count in step.num_scheduled_tokens.items():
            request = requests.get(name)
            if (
                request is None  # It ended while the step was in flight.
                or count > 1
                or request.num_stale_output_tokens  # It was preempted meanwhile.
                or not (ids := sampled[row_of[name]])
                or not 0 < len(request._output_token_ids) < request.max_tokens - 1
                or len(request._all_token_ids) >= last_position
                or ids[0] in request.sampling_params.all_stop_token_ids  # type: ignore[union-attr]
            ):
                others[name] = count
                continue
            request._output_token_ids += ids
            request._all_token_ids += ids
            request.num_in_flight_tokens -= 1
            request.num_output_placeholders -= 1
            outputs.append(EngineCoreOutput(name, ids))
        return outputs, others
