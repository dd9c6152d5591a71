"""The sampler, the output layer, the hand-over and the graphs against vLLM's own classes, with no engine."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch

from testbed.miniature import layout
from tests.engines.orpheus import vyvo
from tests.engines.orpheus.vllm.sampling import CPU, allowed_ids, batch_of, probabilities, sampler_of_logits
from tests.engines.orpheus.vllm.support import ANY_PROMPT
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.sizing.device import known_card
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B
from tts_server.engines.orpheus.vllm.arguments import engine_arguments
from tts_server.engines.orpheus.vllm.sampler import SlotSampler

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::DeprecationWarning:(torch|vllm|importlib)"),
    pytest.mark.filterwarnings("ignore:builtin type .* has no __module__:DeprecationWarning"),
]


def own_ids(slot):
    """The id of each of the sampler's columns."""
    return [*allowed_ids(slot)[-4096:], layout.END_OF_SPEECH]


def v1_batch(requests, prompt=ANY_PROMPT):
    """vLLM's own record of a batch, from pairs of SamplingParams and the ids drawn so far."""
    from vllm.v1.worker.gpu_input_batch import CachedRequestState, InputBatch

    inputs = InputBatch(
        max_num_reqs=len(requests),
        max_model_len=1024,
        max_num_batched_tokens=1024,
        device=CPU,
        vocab_size=layout.VOCAB_SIZE,
        block_sizes=[128],
        max_num_blocks_per_req=[8],
    )
    states = {
        str(row): CachedRequestState(str(row), prompt, [], parameters, None, ([],), 0, reply)
        for row, (parameters, reply) in enumerate(requests)
    }
    for state in states.values():
        inputs.add_request(state)
    inputs.refresh_metadata()
    return SimpleNamespace(input_batch=inputs, requests=states)


def test_the_probabilities_are_those_of_vllm_s_sampler_on_the_slot():
    from vllm import SamplingParams
    from vllm.v1.sample.sampler import Sampler

    from tts_server.engines.orpheus.vllm.runners import SampleV1
    from tts_server.engines.orpheus.vllm.sampler import WholeLayer

    random, requests = np.random.default_rng(0), []
    logits = torch.from_numpy(random.normal(0, 2, (28, layout.VOCAB_SIZE)).astype(np.float32))
    logits[1::2] -= 12  # The penalty treats negative logits differently.
    logits[:, layout.END_OF_SPEECH] += 6
    for row in range(28):
        # Its earlier frames hold the likeliest codes, so that the penalty matters.
        best = [logits[row, own_ids(slot)[:-1]].topk(row + 1).indices.tolist() for slot in range(7)]
        reply = layout.audio_ids(list(zip(*best, strict=True)))[: 7 * row + row % 7]
        settings = {"temperature": [0.3, 0.6, 1, 1.7][row % 4], "top_p": [0.8, 1, 0.3, 0.95, 0.6][row % 5]}
        requests.append((SamplingParams(repetition_penalty=[1.3, 1.1, 1][row % 3], seed=row, **settings), reply))
    runner = v1_batch(requests)

    in_slot = torch.full_like(logits, -torch.inf)
    for row in range(28):
        in_slot[row, allowed_ids(row % 7)] = logits[row, allowed_ids(row % 7)]
    in_slot[0, layout.END_OF_SPEECH] = -torch.inf  # This row has drawn nothing yet.
    stock, metadata = Sampler("processed_logprobs"), runner.input_batch.sampling_metadata
    metadata.max_num_logprobs = -1
    expected = stock(in_slot, metadata).logprobs_tensors.logprobs.exp()

    class Watched(SlotSampler):
        def draw(self, *arguments):
            self.probabilities = probabilities(self, *arguments)
            return super().draw(*arguments)

    sampler = Watched(WholeLayer(lambda states: states, ORPHEUS.ids), ORPHEUS.ids, CPU)
    drawn = SampleV1(runner, sampler)(logits, None).sampled_token_ids
    for row in range(28):
        torch.testing.assert_close(sampler.probabilities[row], expected[row, own_ids(row % 7)], rtol=1e-3, atol=1e-7)
        assert expected[row, drawn[row]] > 0


def test_a_seed_goes_on_from_spoken_frames_as_from_drawn_ones():
    from vllm import SamplingParams

    from tts_server.engines.orpheus.vllm.runners import SampleV1

    frames = layout.audio_ids([[5] * 7, [6] * 7])
    logits = torch.zeros(8, 4097)
    logits[:, 5] = 12  # Only the penalty keeps this code from winning.

    def next_ids(prompt, reply, spoken):
        settings = {"repetition_penalty": 100, "extra_args": {"spoken": spoken}}
        runner = v1_batch([(SamplingParams(seed=seed, **settings), reply) for seed in range(8)], prompt)
        return SampleV1(runner, sampler_of_logits())(logits, None).sampled_token_ids.flatten().tolist()

    expected = next_ids(ANY_PROMPT, frames, 0)
    assert len(set(expected)) == 8
    assert next_ids(ANY_PROMPT + frames, [], 14) == next_ids(ANY_PROMPT + frames[:7], frames[7:], 7) == expected


def test_frames_are_handed_over_at_the_step_that_completes_them(monkeypatch):
    from vllm import SamplingParams
    from vllm.sampling_params import RequestOutputKind
    from vllm.v1.engine import EngineCoreOutput, EngineCoreRequest, FinishReason
    from vllm.v1.engine.output_processor import OutputProcessor, RequestOutputCollector, RequestState

    from tts_server.engines.orpheus.vllm.driver import hold_back_first_id

    def processor_with_a_request(interval, queue=None):
        parameters = SamplingParams(detokenize=False, output_kind=RequestOutputKind.DELTA)
        processor = OutputProcessor(None, log_stats=False, stream_interval=interval)
        request = EngineCoreRequest("a", [1], None, parameters, None, 0, None, None, None, external_req_id="a")
        processor.add_request(request, None, queue=queue)
        return processor

    def pieces(length, interval):
        processor = processor_with_a_request(interval)
        for step in range(1, length + 1):
            output = EngineCoreOutput("a", [step], finish_reason=FinishReason.LENGTH if step == length else None)
            for sent in processor.process_outputs([output]).request_outputs:
                yield step, list(sent.outputs[0].token_ids)

    monkeypatch.setattr(RequestState, "make_request_output", RequestState.make_request_output)
    hold_back_first_id()
    assert list(pieces(16, 7)) == [(7, [*range(1, 8)]), (14, [*range(8, 15)]), (16, [15, 16])]
    assert list(pieces(2, 7)) == [(2, [1, 2])]
    assert list(pieces(2, 1)) == [(1, [1]), (2, [2])]
    queue = RequestOutputCollector(RequestOutputKind.DELTA, "a")
    assert processor_with_a_request(7, queue).abort_requests(["a"], internal=True) == ["a"]
    assert queue.get_nowait().outputs[0].finish_reason == "abort"


def test_vllm_s_runner_replays_one_graph_for_500_rows_and_a_long_prompt(monkeypatch):
    """The CPU build captures nothing, but it has the code that chooses a card's graphs."""
    from vllm.config import CompilationConfig
    from vllm.v1.worker.gpu import cudagraph_utils

    from testbed.vllm_steps import engine_config

    options = read_options(Settings())
    arguments = engine_arguments(options, MemoryPlan(ORPHEUS_3B, options, known_card("H100")))
    config = engine_config(max_num_seqs=arguments["max_num_seqs"], max_num_batched_tokens=2048)
    config.model_config.enforce_eager = False
    config.compilation_config = CompilationConfig(
        **arguments["compilation_config"], cudagraph_capture_sizes=arguments["cudagraph_capture_sizes"]
    )
    config._set_cudagraph_sizes()
    monkeypatch.setattr(cudagraph_utils, "get_pp_group", mock.Mock())
    monkeypatch.setattr(cudagraph_utils, "current_platform", mock.Mock())
    graphs = cudagraph_utils.CudaGraphManager(config, CPU, config.compilation_config.cudagraph_mode, 1)
    graphs._graphs_captured = True

    def replayed(rows, tokens):
        graph = graphs.dispatch(rows, tokens, 1 if rows == tokens else None, num_active_loras=0)
        return graph.cg_mode.name, graph.num_tokens

    assert replayed(1, 1) == ("FULL", 1)
    assert replayed(500, 500) == ("FULL", 512)
    assert replayed(501, 500 + 450) == ("FULL", 960)
    assert replayed(512, 1025) == ("NONE", 1025)


def model_with_head(dtype=torch.float32):
    from vllm.config import VllmConfig, set_current_vllm_config
    from vllm.model_executor.layers.logits_processor import LogitsProcessor
    from vllm.model_executor.layers.vocab_parallel_embedding import ParallelLMHead

    with set_current_vllm_config(VllmConfig()):
        head = ParallelLMHead(layout.VOCAB_SIZE, 64, params_dtype=dtype, disable_tp=True)
        scorer = LogitsProcessor(layout.VOCAB_SIZE)
    head.weight.normal_()
    head.quant_method.process_weights_after_loading(head)
    return SimpleNamespace(lm_head=head, logits_processor=scorer, compute_logits=lambda states: scorer(head, states))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_the_short_output_layer_gives_the_same_logits_and_reads_only_the_slots_in_use(dtype):
    from tts_server.engines.orpheus.vllm.sampler import choose_output_layer

    slots = [6, 0, 3, 6, 0]
    model, states = model_with_head(dtype), torch.randn(5, 64).to(dtype)
    stock = model.compute_logits(states)
    layer, why_whole = choose_output_layer(model, ORPHEUS.ids)
    assert why_whole is None
    unused = torch.ones(len(model.lm_head.weight), dtype=torch.bool)
    unused[[token for slot in slots for token in own_ids(slot)]] = False
    model.lm_head.weight[unused] = torch.nan
    short = torch.cat(layer(states, batch_of(5, drawn=slots)), dim=1)
    torch.testing.assert_close(short, torch.stack([stock[row, own_ids(slot)] for row, slot in enumerate(slots)]))


def test_the_output_layer_reads_the_profile_s_rows():
    from tts_server.engines.orpheus.vllm.sampler import choose_output_layer

    model, states = model_with_head(), torch.randn(7, 64)
    layer, why_whole = choose_output_layer(model, vyvo.VYVO.ids)
    assert why_whole is None
    codes, end = layer(states, batch_of(7, drawn=range(7)))
    stock = model.compute_logits(states)
    torch.testing.assert_close(codes[range(7), vyvo.FRAME], stock[range(7), vyvo.FRAME_IDS], rtol=0, atol=1e-4)
    torch.testing.assert_close(end[:, 0], stock[:, vyvo.END_OF_SPEECH], rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda model: setattr(model.lm_head, "tp_size", 2), "shared between cards"),
        (lambda model: setattr(model.lm_head, "quant_method", object()), "quantized"),
        (lambda model: setattr(model.logits_processor, "head_dtype", torch.float16), "head_dtype"),
        (lambda model: setattr(model.lm_head, "cpu_linear", lambda x, weight, bias: 2 * x @ weight.T), "differed"),
    ],
)
def test_the_stock_output_layer_stays_where_the_short_one_cannot_apply(change, reason):
    from tts_server.engines.orpheus.vllm.sampler import WholeLayer, choose_output_layer

    model = model_with_head()
    change(model)
    layer, why_whole = choose_output_layer(model, ORPHEUS.ids)
    assert reason in why_whole
    assert isinstance(layer, WholeLayer)
