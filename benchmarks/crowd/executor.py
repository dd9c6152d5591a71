"""The stand-in for vLLM's worker, on the simulated card. The engine core and the scheduler above it are real."""

import time

import vllm.config.vllm
from vllm.v1.executor.uniproc_executor import UniProcExecutor
from vllm.v1.outputs import EMPTY_MODEL_RUNNER_OUTPUT, AsyncModelRunnerOutput, ModelRunnerOutput
from vllm.v1.worker.worker_base import CompilationTimes

from benchmarks.crowd.card import SimulatedCard
from testbed.miniature.layout import END_OF_SPEECH
from testbed.paced_model import reply_for
from testbed.vllm_steps import CACHE_SPEC
from tts_server.engines.orpheus.sizing.speed import RUNNER_SECONDS_PER_ROW


class SimulatedExecutor(UniProcExecutor):
    """vLLM's executor for one card, with the stand-in as its worker."""

    def _init_executor(self):
        # As on a card, steps overlap and are made for runner V2, which vLLM chooses if it has Triton.
        self.scheduler_config.async_scheduling = True
        vllm.config.vllm.HAS_TRITON = True
        self.driver_worker = SimulatedWorker(SimulatedCard())


class SimulatedWorker:
    """A worker whose steps take the card's time, and give each request as much speech as its text should take."""

    def __init__(self, card):
        self._card = card
        self._requests = {}
        """For each, the length of its prompt and the ids of its reply."""
        self._step = None

    def execute_model(self, step):
        began = time.thread_time()
        for name in step.finished_req_ids:
            self._requests.pop(name, None)
        if not step.num_scheduled_tokens:
            return EMPTY_MODEL_RUNNER_OUTPUT
        old = step.scheduled_cached_reqs
        computed = dict(zip(old.req_ids, old.num_computed_tokens, strict=True))
        for new in step.scheduled_new_reqs:
            self._requests[new.req_id] = new.prompt_len, reply_for(new.sampling_params.max_tokens)
            computed[new.req_id] = new.num_computed_tokens
        counts = step.num_scheduled_tokens
        ids = [self._draw(name, computed[name] + count) for name, count in counts.items()]
        output = ModelRunnerOutput(list(counts), {name: row for row, name in enumerate(counts)}, ids)
        # The real runner works for all of this time, but it cannot run here. So its time is the plan's estimate.
        time.sleep(max(0, len(counts) * RUNNER_SECONDS_PER_ROW - (time.thread_time() - began)))
        end = self._card.queue_model_step(
            rows=len(counts),
            tokens=step.total_num_scheduled_tokens,
            cached=sum(computed.values()),
            segments=len(step.scheduled_new_reqs),
        )
        self._step = StepOnCard(self._card, end, output)
        self._card.count(stand_in_cpu=time.thread_time() - began)
        return None

    def sample_tokens(self, grammar):
        return self._step

    def get_kv_cache_spec(self):
        return {"layer": CACHE_SPEC}

    def get_supported_kv_cache_layouts(self):
        return ["LBNHC"]

    def determine_available_memory(self):
        memory = self._card.plan.memory
        return memory.cache // memory.cache_per_token // CACHE_SPEC.block_size * CACHE_SPEC.page_size_bytes

    def get_supported_tasks(self):
        return ("generate",)

    def compile_or_warm_up_model(self):
        return CompilationTimes(0, 0)

    def __getattr__(self, name):
        """The other calls set up a device or a model, and there is neither."""
        return lambda *_, **__: None

    def _draw(self, name, length):
        prompt, reply = self._requests[name]
        return [] if length < prompt else reply[length - prompt : length - prompt + 1] or [END_OF_SPEECH]


class StepOnCard(AsyncModelRunnerOutput):
    """A step that has been queued."""

    def __init__(self, card, end, output):
        self._card, self._end, self._output = card, end, output

    def get_output(self):
        self._card.wait_until(self._end)
        return self._output
