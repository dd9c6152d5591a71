"""The tuned step inside the model runner that every GPU uses."""

import asyncio

import pytest

from testbed.miniature import layout
from tests.engines.orpheus.vllm.support import ANY_PROMPT, in_their_slots, prompt_for, some_ids_of
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.vllm.source import VllmSource

pytestmark = [pytest.mark.slow, pytest.mark.model, pytest.mark.usefixtures("real_vllm")]

# At this temperature the miniature's choice is wide open, so the seed decides.
OPEN = {"temperature": 2.0, "top_p": 1.0, "repetition_penalty": 1.0}


async def test_streams_in_different_slots_draw_their_own_frames(miniature, monkeypatch, caplog):
    monkeypatch.setenv("VLLM_USE_V2_MODEL_RUNNER", "1")
    monkeypatch.setenv("TRITON_INTERPRET", "1")  # See tests/support/vllm_site.
    # A step reads 24 tokens, so the prompts join one after another, in parts, and the rows' slots differ.
    arguments = {"max_num_batched_tokens": 24, "dtype": "float32"}
    source = VllmSource(Settings(model=miniature / "orpheus", max_streams=8, engine_args=arguments), ORPHEUS)
    first, second, *_ = layout.SENTENCES
    frames = layout.load_frames()
    hum = prompt_for(miniature, layout.ENDLESS)
    try:
        limits = await source.start(lambda state: None)
        assert [path.on for path in limits.fast_paths] == [True] * 4, caplog.text

        alone = await some_ids_of(source, ANY_PROMPT, 14, seed=5, **OPEN)
        greedy, sampled, seeded, other_seed, unseeded, unseeded_too, humming, penalised, forced = await asyncio.gather(
            some_ids_of(source, prompt_for(miniature, first), 21, temperature=0),
            some_ids_of(source, prompt_for(miniature, second), 21),
            *(some_ids_of(source, ANY_PROMPT, 14, seed=seed, **OPEN) for seed in (5, 6, None, None)),
            *(some_ids_of(source, hum, 28, temperature=0, repetition_penalty=penalty) for penalty in (1, 1000)),
            # This prompt holds the whole reply, so the model would end at once.
            some_ids_of(source, prompt_for(miniature, first) + layout.audio_ids(frames[first]), 7, temperature=0),
        )
        # Frames that are given as spoken count as drawn: for a seed's noise, for the penalty, and for an early end.
        *begun, last = frames[first]
        new_codes = OPEN | {"repetition_penalty": 1000}
        whole, went_on, with_other_seed, ending = await asyncio.gather(
            some_ids_of(source, hum, 28, seed=5, **new_codes),
            *(some_ids_of(source, hum, 7, humming[:21], seed=seed, **new_codes) for seed in (5, 6)),
            some_ids_of(source, prompt_for(miniature, first), 14, layout.audio_ids(begun), temperature=0),
        )
    finally:
        await source.close()
    assert greedy == layout.audio_ids(frames[first][:3])
    assert sampled == layout.audio_ids(frames[second][:3])
    assert seeded == alone
    assert len(forced) == 7
    assert humming[:21] + went_on == whole
    assert went_on != with_other_seed
    assert ending == layout.audio_ids([last])
    open_replies = [seeded, other_seed, unseeded, unseeded_too]
    assert len(set(map(tuple, open_replies))) == 4
    assert all(in_their_slots(ids) for ids in [*open_replies, humming, penalised, forced])
    # The hum repeats after three frames, unless the penalty forbids it.
    assert humming[21:] == humming[:7]
    assert penalised[:21] == humming[:21]
    assert len(set(penalised)) == 28
