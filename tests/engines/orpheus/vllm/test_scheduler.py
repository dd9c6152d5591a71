"""The decode scheduler against vLLM's own, step by step on the same random traffic, and where it is left out."""

import copy
import random
from collections import Counter

import pytest

from testbed.miniature import layout

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::DeprecationWarning:(torch|vllm|importlib)"),
    pytest.mark.filterwarnings("ignore:builtin type .* has no __module__:DeprecationWarning"),
]

CONTEXT = 120
STEPS = 700
REQUEST_FIELDS = """
    status stop_reason _all_token_ids _output_token_ids num_computed_tokens num_in_flight_tokens
    num_stale_output_tokens num_preemptions is_prefill_chunk spec_token_ids prefill_stats block_hashes
""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def config():
    from testbed.vllm_steps import engine_config

    return engine_config(max_model_len=CONTEXT, max_num_seqs=12, enable_lora=True, max_loras=2)


def state_of(scheduler):
    cache = scheduler.kv_cache_manager
    # Where steps do not overlap, vLLM's scheduler does not count the ids that are on their way.
    fields = REQUEST_FIELDS + ["num_output_placeholders"] * scheduler.scheduler_config.async_scheduling
    return {
        "running": [request.request_id for request in scheduler.running],
        "waiting": [request.request_id for request in scheduler.waiting],
        "reading prompts": {request.request_id for request in scheduler._inflight_prefills},
        "in the last step": scheduler.prev_step_scheduled_req_ids,
        "limits": (scheduler.max_num_active_reqs, scheduler.max_num_scheduled_tokens, scheduler.current_step),
        "requests": {
            name: {field: getattr(request, field) for field in fields} for name, request in scheduler.requests.items()
        },
        "blocks": {name: cache.get_block_ids(name) for name in scheduler.requests},
        "free blocks": [block.block_id for block in cache.block_pool.free_block_queue.get_all_free_blocks()],
    }


def outputs_of(by_client):
    """The front end hands each output to its own request, so their order means nothing."""
    return {client: sorted(each.outputs, key=lambda output: output.request_id) for client, each in by_client.items()}


class SchedulerPair:
    """vLLM's scheduler and ours under the same events. Each of its steps checks that they agree."""

    def __init__(self, config, seed, **engine):
        from testbed.vllm_steps import SteppedScheduler
        from tts_server.engines.orpheus.vllm.scheduler import DecodeScheduler

        self._both = [SteppedScheduler(config, kind, **engine) for kind in (None, DecodeScheduler)]
        self._schedulers = self.stock, self.ours = [stepped.scheduler for stepped in self._both]
        self._chance = random.Random(seed)
        self.seen = Counter()

    def step(self, number):
        self._add_and_abort(number)
        expected, actual = steps = [scheduler.schedule() for scheduler in self._schedulers]
        assert vars(actual) == vars(expected)
        assert list(actual.num_scheduled_tokens) == list(expected.num_scheduled_tokens)
        self._compare_states()
        self.seen["preempted"] += len(expected.preempted_req_ids)
        self.seen["read in parts"] += any(request.is_prefill_chunk for request in self.stock.running)
        self.seen["rows"] += len(expected.num_scheduled_tokens)

        ids = {name: self._draw() for name in expected.num_scheduled_tokens}
        for stepped, step in zip(self._both, steps, strict=True):
            stepped.launch(step, ids.get)
        self._add_and_abort(-number)  # While the steps are in flight.
        finished = [stepped.finished_step() for stepped in self._both]
        if all(finished):
            expected = outputs_of(self.stock.update_from_output(*finished[0]))
            assert outputs_of(self.ours.update_from_output(*finished[1])) == expected
            self.seen.update(str(output.finish_reason) for output in expected.get(0, []))
            self._compare_states()

    def _compare_states(self):
        assert state_of(self.ours) == state_of(self.stock)

    def _draw(self):
        return layout.END_OF_SPEECH if self._chance.random() < 0.015 else self._chance.randrange(1_000)

    def _add_and_abort(self, number):
        from vllm.lora.request import LoRARequest
        from vllm.v1.core.sched.interface import PauseState
        from vllm.v1.request import RequestStatus

        from testbed.vllm_steps import request_for

        chance = self._chance
        is_busy = abs(number) % 200 < 140  # Otherwise the batch runs dry.
        if is_busy and len(self.stock.waiting) < 3 and chance.random() < 0.3:
            prompt = range(chance.choice([1, 2, 15, 16, 17, chance.randrange(3, 30), chance.randrange(30, CONTEXT)]))
            max_tokens = chance.choice([1, 2, 3, chance.randrange(4, 60), CONTEXT, CONTEXT])
            adapter = chance.choice([None, LoRARequest("bob", 1, "bob"), LoRARequest("elise", 2, "elise")])
            for scheduler in self._schedulers:
                scheduler.add_request(request_for(str(number), prompt, max_tokens, adapter))
        if self.stock.requests and chance.random() < 0.02:
            name = chance.choice(list(self.stock.requests))
            self.seen["aborted"] += 1
            for scheduler in self._schedulers:
                scheduler.finish_requests(name, RequestStatus.FINISHED_ABORTED)
        pause = chance.choice(list(PauseState)) if chance.random() < 0.02 else PauseState.UNPAUSED
        if pause != self.stock.pause_state:
            for scheduler in self._schedulers:
                scheduler.set_pause_state(pause)


@pytest.mark.parametrize(("runner", "overlap"), [(2, True), (2, False), (1, True), (1, False)])
@pytest.mark.parametrize(
    ("blocks", "step_tokens", "events"),
    [
        (100, 200, []),
        (20, 24, ["preempted", "read in parts"]),
        (12, 9, ["preempted", "read in parts"]),  # A step has fewer tokens than there are rows.
    ],
)
def test_every_step_and_the_cache_equal_those_of_vllm_s_scheduler(config, runner, overlap, blocks, step_tokens, events):
    from vllm.v1.core.sched.scheduler import Scheduler

    config.scheduler_config.max_num_scheduled_tokens = step_tokens
    pair = SchedulerPair(config, f"{runner} {overlap} {blocks}", blocks=blocks, runner=runner, overlap=overlap)
    assert (type(pair.stock) is Scheduler) != overlap
    the_long_way = []
    stock_update = pair.ours._update_request_with_output
    pair.ours._update_request_with_output = lambda *a, **named: the_long_way.append(1) or stock_update(*a, **named)
    for number in range(1, STEPS):
        pair.step(number)
    assert all(pair.seen[event] >= 3 for event in ["stop", "length", "aborted", *events]), pair.seen
    assert len(the_long_way) < pair.seen["rows"] / 5


@pytest.mark.parametrize(
    ("part", "field", "value", "reason"),
    [
        ("scheduler_config", "scheduler_cls", "mine.Scheduler", "another scheduler_cls"),
        ("scheduler_config", "policy", "priority", "priorities"),
        ("scheduler_config", "long_prefill_token_threshold", 64, "long_prefill_token_threshold"),
        ("scheduler_config", "watermark", 0.1, "watermark"),
        ("cache_config", "enable_prefix_caching", True, "prefix caching"),
        ("parallel_config", "pipeline_parallel_size", 2, "pipeline"),
        ("parallel_config", "data_parallel_size", 2, "data parallelism"),
        ("parallel_config", "decode_context_parallel_size", 2, "context parallelism"),
        ("model_config", "attention_chunk_size", 64, "without full attention"),
        ("model_config", "return_sampling_mask", True, "outputs besides ids"),
    ],
)
def test_a_feature_that_it_does_not_know_gets_the_stock_scheduler(config, part, field, value, reason):
    from tts_server.engines.orpheus.vllm.driver import why_stock_scheduler

    changed = copy.deepcopy(config)
    assert hasattr(getattr(changed, part), field)
    setattr(getattr(changed, part), field, value)
    assert reason in why_stock_scheduler(changed, logs_stats=False)


def test_so_do_another_release_a_sliding_window_and_statistics(config):
    from testbed.vllm_steps import LLAMA, engine_config
    from tts_server.engines.orpheus.vllm.driver import why_stock_scheduler

    assert why_stock_scheduler(config, logs_stats=False) is None
    assert why_stock_scheduler(config, logs_stats=False, version="0.32.0+cu130") is None
    assert "this is 0.32.1" in why_stock_scheduler(config, logs_stats=False, version="0.32.1")
    assert "statistics" in why_stock_scheduler(config, logs_stats=True)
    windowed = engine_config(LLAMA | {"sliding_window": 64}, max_model_len=CONTEXT)
    assert "without full attention" in why_stock_scheduler(windowed, logs_stats=False)
