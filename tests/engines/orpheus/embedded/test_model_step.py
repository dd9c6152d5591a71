"""The adapters and the output layer against vLLM's own classes, with no engine. V2 is what a GPU runs."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.engines.orpheus.embedded.support import allowed_ids, finite_ids
from tests.miniature import layout
from tts_server.engines.orpheus.embedded.messages import MASK_SLOTS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::DeprecationWarning:(torch|vllm|importlib)"),
    pytest.mark.filterwarnings("ignore:builtin type .* has no __module__:DeprecationWarning"),
]

CPU = torch.device("cpu")
EVERY_ID = list(range(layout.VOCAB_SIZE))
CONFIG = SimpleNamespace(
    model_config=SimpleNamespace(get_vocab_size=lambda: layout.VOCAB_SIZE), speculative_config=None
)
ADAPTER = "tts_server.engines.orpheus.embedded.slots:SlotMaskV"


def parameters(masked=True):
    from vllm import SamplingParams

    return SamplingParams(extra_args={MASK_SLOTS: True} if masked else None)


def drawable(rows, apply):
    return [finite_ids(row) for row in apply(torch.randn(rows, layout.VOCAB_SIZE))]


def test_v1_follows_requests_as_they_grow_move_and_leave():
    from vllm.v1.sample.logits_processor import BatchUpdate, MoveDirectionality, _load_custom_logitsprocs

    (adapter,) = _load_custom_logitsprocs([ADAPTER + "1"])
    mask = adapter(CONFIG, CPU, False)
    assert not mask.is_argmax_invariant()
    fresh, resumed = [], [-1] * 10  # Placeholders, as under async scheduling.
    added = [(0, parameters(), [1], fresh), (1, parameters(masked=False), [1], []), (2, parameters(), [1], resumed)]
    mask.update_state(BatchUpdate(3, removed=[], added=added, moved=[]))
    assert drawable(3, mask.apply) == [allowed_ids(0), EVERY_ID, allowed_ids(3)]

    fresh.append(-1)
    mask.update_state(BatchUpdate(3, removed=[], added=[], moved=[(0, 1, MoveDirectionality.SWAP)]))
    assert drawable(3, mask.apply) == [EVERY_ID, allowed_ids(1), allowed_ids(3)]

    resumed += [-1] * 4
    mask.update_state(BatchUpdate(2, removed=[1], added=[], moved=[(2, 1, MoveDirectionality.UNIDIRECTIONAL)]))
    assert drawable(2, mask.apply) == [EVERY_ID, allowed_ids(0)]

    mask.update_state(BatchUpdate(2, removed=[], added=[(1, parameters(masked=False), [1], [])], moved=[]))
    assert drawable(2, mask.apply) == [EVERY_ID, EVERY_ID]


def test_v2_masks_each_row_by_its_input_and_its_request():
    from vllm.v1.worker.gpu.sample import logits_processor as v2

    history = dict.fromkeys(["all_token_ids", "prompt_len", "prefill_len", "total_len"])
    states = SimpleNamespace(device=CPU, max_num_reqs=4, vocab_size=layout.VOCAB_SIZE, **history)
    (mask,) = v2.build_custom_logits_processors(CONFIG, states, False, [ADAPTER + "2"])
    v2.build_custom_logits_processors_params_validator([ADAPTER + "2"])(parameters())

    def step(requests, last_ids):
        rows = torch.tensor(requests, dtype=torch.int32)
        context = v2.LogitsContext(
            expanded_idx_mapping=rows,
            idx_mapping=rows,
            idx_mapping_np=rows.numpy(),
            expanded_local_pos=torch.zeros_like(rows),
            input_ids=torch.tensor(last_ids, dtype=torch.int32),
            pos=torch.zeros(len(rows), dtype=torch.int64),
            seq_lens_upper_bound_np=np.ones(len(rows), dtype=np.int32),
        )
        mask.apply_staged_writes()
        return drawable(len(rows), lambda logits: mask.apply(logits, context))

    frame = layout.audio_ids([[4095] * 7])
    assert [mask.add_request(index, parameters(masked=index != 1)) for index in range(4)] == [True, False, True, True]
    expected = [allowed_ids(0), allowed_ids(3), EVERY_ID, allowed_ids(0)]
    assert step([3, 0, 1, 2], [layout.START_OF_SPEECH, frame[2], frame[2], frame[6]]) == expected
    mask.add_request(3, parameters(masked=False))
    mask.add_request(1, parameters())
    assert step([1, 3], [frame[0], frame[0]]) == [allowed_ids(1), EVERY_ID]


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
def test_the_short_output_layer_gives_the_same_audio_logits_and_reads_no_text_row(dtype):
    from tts_server.engines.orpheus.embedded.output_layer import drop_text_rows

    model, states = model_with_head(dtype), torch.randn(3, 64).to(dtype)
    stock = model.compute_logits(states)
    assert drop_text_rows(model) is None
    model.lm_head.weight[: layout.FIRST_CUSTOM] = torch.nan
    short = model.compute_logits(states)
    torch.testing.assert_close(short[:, layout.FIRST_CUSTOM :], stock[:, layout.FIRST_CUSTOM :])
    assert short.shape == stock.shape
    assert short[:, : layout.FIRST_CUSTOM].isneginf().all()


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
    from tts_server.engines.orpheus.embedded.output_layer import drop_text_rows

    model = model_with_head()
    change(model)
    stock = model.lm_head.quant_method
    assert reason in drop_text_rows(model)
    assert model.lm_head.quant_method is stock
