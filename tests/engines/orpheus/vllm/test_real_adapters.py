"""Adapters that PEFT trained, beside the model's own voices on real vLLM."""

from dataclasses import replace

import pytest

from testbed.miniature.layout import BOB, SENTENCES, audio_ids
from tests.engines.orpheus.adapted import ADAPTERS, assert_all_voices_speak_at_once, copy_of
from tests.engines.orpheus.speaking import CODEC_SETTINGS, FRAMES, collect, segment, started
from tts_server.config.settings import Settings
from tts_server.engines.base import Beginning
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.vllm.source import VllmSource
from tts_server.errors import InvalidSettings

pytestmark = [pytest.mark.slow, pytest.mark.model, pytest.mark.usefixtures("real_vllm")]


async def test_two_adapters_and_the_stock_voices_share_a_batch_of_the_tuned_step(miniature):
    settings = Settings(model=miniature / "orpheus", adapters=ADAPTERS, **CODEC_SETTINGS)
    async with started(settings, VllmSource(settings, ORPHEUS)) as (engine, capacity):
        on = {path.name for path in capacity.fast_paths if path.on}
        assert on >= {"slot sampler", "short output layer", "hand-over of whole frames", "decode scheduler"}
        await assert_all_voices_speak_at_once(engine)

        frames = FRAMES[SENTENCES[0]]
        going_on = replace(segment(SENTENCES[0]), beginning=Beginning(frames[:5], samples=0, seed=None))
        assert [token for ids in await collect(engine.token_ids(going_on)) for token in ids] == audio_ids(frames[5:])


async def test_an_adapter_that_only_vllm_refuses_ends_the_start(miniature, tmp_path):
    adapter = copy_of(BOB, tmp_path, init_lora_weights="pissa")
    source = VllmSource(Settings(model=miniature / "orpheus", adapters={"bob": adapter}), ORPHEUS)
    try:
        with pytest.raises(InvalidSettings, match=rf"(?s)refuses the adapter {adapter}: .*pissa.*Merge it"):
            await source.start(lambda state: None)
    finally:
        await source.close()
