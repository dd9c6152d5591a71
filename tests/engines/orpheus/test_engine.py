import asyncio
import math
import os
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from testbed.miniature.layout import audio_ids
from testbed.scripted import ScriptedSource
from tests.engines.orpheus.speaking import CODEC_SETTINGS, FRAMES, assert_sounds_like, collect, segment, started
from tests.support.machine import stand_in
from tests.support.service import running_service
from tts_server.codec import Codec
from tts_server.config.settings import DEFAULT_CONTEXT, Settings
from tts_server.engines.base import BudgetExhausted, Feedback, ServiceState
from tts_server.engines.orpheus.engine import PROMPT_OVERHEAD, OrpheusEngine
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.errors import EngineError, EngineUnavailable, ModelUnavailable
from tts_server.snac import TOKENS_PER_SECOND
from tts_server.speech.options import Options
from tts_server.speech.take import SegmentSpec
from tts_server.text import Segment

pytestmark = pytest.mark.slow

TEXT = "Good morning to you."
SPEECH = FRAMES[TEXT][:8]
IDS = audio_ids(SPEECH)


@pytest.fixture
def settings(small_tokenizer):
    return Settings(tokenizer=small_tokenizer, max_streams=2, **CODEC_SETTINGS)


@pytest.mark.parametrize("piece", [1, 3, 20])
async def test_ids_in_any_grouping_give_the_same_audio(settings, piece):
    assert {0, 4095} <= {code for frame in SPEECH for code in frame}
    async with started(settings, ScriptedSource(IDS, piece=piece)) as (engine, _):
        chunks = await collect(engine.speak(segment(TEXT), Feedback()))
    assert all(len(chunk) for chunk in chunks)
    assert sum(map(len, chunks)) == 2048 * len(SPEECH)
    assert_sounds_like(chunks, SPEECH)


@pytest.mark.parametrize("count", [1, 2, 3])
async def test_a_few_frames_are_played(settings, count):
    async with started(settings, ScriptedSource(IDS[: 7 * count])) as (engine, _):
        assert_sounds_like(await collect(engine.speak(segment(TEXT), Feedback())), SPEECH[:count])


async def test_a_reply_without_audio_yields_nothing(settings):
    async with started(settings, ScriptedSource([])) as (engine, _):
        assert await collect(engine.speak(segment(TEXT), Feedback())) == []


async def test_a_stray_token_and_an_incomplete_end_each_cost_one_counted_frame(settings):
    drops = []
    async with started(settings, ScriptedSource([*IDS[:9], IDS[5], *IDS[10:-2]])) as (engine, _):
        chunks = await collect(engine.speak(segment(TEXT), Feedback(on_dropped_frame=lambda: drops.append(1))))
    assert_sounds_like(chunks, [SPEECH[0], *SPEECH[2:-1]])
    assert len(drops) == 2


async def test_a_runaway_is_cut_at_its_budget_after_all_of_its_audio(settings):
    chunks, drops = [], []
    async with started(settings, ScriptedSource(IDS * 100)) as (engine, _):
        with pytest.raises(BudgetExhausted):
            await collect(engine.speak(segment(TEXT, 0.5), Feedback(on_dropped_frame=lambda: drops.append(1))), chunks)
    assert_sounds_like(chunks, SPEECH[:6])
    assert not drops


async def test_speech_that_just_fills_its_budget_is_complete(settings):
    async with started(settings, ScriptedSource(IDS[:42])) as (engine, _):
        assert_sounds_like(await collect(engine.speak(segment(TEXT, 0.5), Feedback())), SPEECH[:6])


async def test_requests_keep_within_the_context(settings):
    source = ScriptedSource(IDS, context=256)
    async with started(settings, source) as (engine, capacity):
        await collect(engine.speak(segment(TEXT, math.inf), Feedback()))
        request = source.last_request
        assert len(request.prompt) + request.max_tokens == 256
        assert 0.8 * request.max_tokens < capacity.max_seconds * TOKENS_PER_SECOND < request.max_tokens
        with pytest.raises(EngineError, match="no room for speech"):
            await collect(engine.speak(segment("word " * 300), Feedback()))
        assert_sounds_like(await collect(engine.speak(segment(TEXT), Feedback())), SPEECH)


async def test_a_text_of_very_many_tokens_takes_no_more_of_the_cache_than_was_counted(settings):
    source, seconds = ScriptedSource(IDS, context=4096), 38
    async with started(settings, source) as (engine, capacity):
        await collect(engine.speak(segment("𑀓" * 196, seconds), Feedback()))
    request = source.last_request
    tokens_per_second = (4096 - PROMPT_OVERHEAD) / capacity.max_seconds
    assert len(request.prompt) > 4 * 196
    assert len(request.prompt) + request.max_tokens <= (seconds + capacity.overhead_seconds) * tokens_per_second
    assert request.max_tokens > 2 * 14 * TOKENS_PER_SECOND


async def test_leaving_aborts_the_source(settings):
    source = ScriptedSource(IDS * 100, speed=10)
    async with started(settings, source) as (engine, _):
        chunks = engine.speak(segment(TEXT), Feedback())
        await anext(chunks)
        assert source.running == 1
        await chunks.aclose()
        assert source.running == 0

        speaking = asyncio.create_task(collect(engine.speak(segment(TEXT), Feedback())))
        while not source.running:
            await asyncio.sleep(0)
        speaking.cancel()
        await asyncio.wait([speaking])
        assert speaking.cancelled()
        assert source.running == 0


async def test_a_second_start_loads_nothing_and_a_closed_engine_refuses(settings):
    states = []
    engine = OrpheusEngine(settings, ORPHEUS, ScriptedSource(IDS, streams=100), "test")
    first = await engine.start(states.append)
    assert await engine.start(states.append) == first
    assert states == [ServiceState.DOWNLOADING, ServiceState.LOADING]
    assert first.streams == 2
    await engine.close()
    with pytest.raises(EngineUnavailable):
        await collect(engine.speak(segment(TEXT), Feedback()))


@pytest.mark.parametrize(("engine_args", "streams"), [({}, 512), ({"max_num_seqs": 700}, 700)])
async def test_the_codec_has_room_for_the_batch_that_was_asked_for(settings, engine_args, streams):
    settings = settings.model_copy(update={"max_streams": None, "engine_args": engine_args})
    async with started(settings, ScriptedSource(IDS, streams=700)) as (_, capacity):
        assert capacity.streams == streams


async def test_the_codec_s_fast_paths_say_why_they_are_off(settings):
    async with started(settings, ScriptedSource(IDS)) as (_, capacity):
        off = {path.name: path.why for path in capacity.fast_paths if not path.on}
    off.pop("codec oneDNN", None)
    assert off == {
        "codec on the GPU": "codec_device is cpu",
        "codec reduced precision": "codec_precision is float32",
        "codec compiled kernels": "codec_compile is false",
        "codec CUDA graphs": "it is not on a GPU",
    }


async def test_the_codec_s_kernels_need_no_setting(settings):
    unset = Settings(**settings.model_dump(exclude={"codec_compile"}))
    async with started(unset, ScriptedSource(IDS)) as (_, capacity):
        assert "codec compiled kernels" in [path.name for path in capacity.fast_paths if path.on]


@pytest.mark.parametrize(
    ("visible", "named", "torch_s_name"),
    [(None, "auto", "cuda:1"), (None, "cuda:1", "cuda:0"), ("1,0", "cuda", "cuda:0"), (None, "cuda:2", "cuda:2")],
)
async def test_the_codec_takes_the_card_that_the_plan_means(
    settings, tmp_path, monkeypatch, visible, named, torch_s_name
):
    def load(folder, device, **_):
        raise EngineError(device)

    stand_in(tmp_path / "nvidia-smi", "echo '0, GPU-slow'; echo '1, GPU-fast'")
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)} | ({"CUDA_VISIBLE_DEVICES": visible} if visible else {}))
    monkeypatch.setattr("tts_server.codec.hardware._card_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda index: SimpleNamespace(uuid=["fast", "slow"][index]))
    monkeypatch.setattr(Codec, "load", load)
    with pytest.raises(EngineError, match=torch_s_name):
        async with started(settings.model_copy(update={"codec_device": named}), ScriptedSource(IDS)):
            pass
    assert os.environ.get("CUDA_DEVICE_ORDER") == (visible and "PCI_BUS_ID")


@pytest.mark.parametrize(("crowded", "device"), [(False, "cuda:1"), (True, "cpu")])
async def test_the_aligner_is_sent_to_the_codec_s_card_if_that_has_room(settings, monkeypatch, crowded, device):
    source = ScriptedSource(IDS)
    source._limits = replace(source._limits, crowds_out_aligner=crowded)
    monkeypatch.setattr(OrpheusEngine, "_codec_device", lambda _: "cuda:1")
    monkeypatch.setattr(Codec, "load", lambda *_, **__: SimpleNamespace(choices=[], close=lambda: None))
    async with started(settings, source) as (_, capacity):
        assert capacity.aligner_device == device


@pytest.mark.parametrize("context", [DEFAULT_CONTEXT, 2048])
async def test_the_longest_segment_has_room_for_slow_sad_speech(small_tokenizer, monkeypatch, context):
    settings, source = Settings(tokenizer=small_tokenizer, **CODEC_SETTINGS), ScriptedSource([], context=context)
    monkeypatch.setattr(Codec, "load", lambda *_, **__: SimpleNamespace(choices=[], close=lambda: None))
    monkeypatch.setattr("tts_server.scheduling.probes.warm_up", lambda *_: asyncio.sleep(0))
    engine = OrpheusEngine(settings, ORPHEUS, source, "scripted")
    async with running_service(engine, calibrate=False) as service:
        splitter = service.splitter(Options(), service.rules_for(Options()))
        items = [*splitter.feed("the " * 200), *splitter.finish()]
        longest = max((item for item in items if isinstance(item, Segment)), key=lambda each: each.expected_seconds)
        await collect(engine.token_ids(SegmentSpec.of(longest, Options(), engine.voices).request))
    assert longest.expected_seconds > (13.5 if context == DEFAULT_CONTEXT else 11)
    # The slowest speech that has been heard, with the longest opening and the usual closing, and a tenth to spare.
    assert source.last_request.max_tokens / TOKENS_PER_SECOND > 1.1 * (1.35 + 1.56 * longest.expected_seconds + 0.7)


async def test_a_missing_codec_is_named(settings, tmp_path):
    with pytest.raises(ModelUnavailable, match="absent"):
        async with started(settings.model_copy(update={"codec": str(tmp_path / "absent")}), ScriptedSource(IDS)):
            pass


async def test_a_codec_that_finishes_loading_after_the_close_is_closed_too(settings, monkeypatch):
    may_finish, closed, loading = threading.Event(), threading.Event(), threading.Event()

    class SlowCodec:
        close = staticmethod(closed.set)

        def __init__(self, *arguments, **options):
            loading.set()
            may_finish.wait(10)

    monkeypatch.setattr(Codec, "load", SlowCodec)
    engine = OrpheusEngine(settings, ORPHEUS, ScriptedSource(IDS), "test")
    starting = asyncio.create_task(engine.start(lambda state: None))
    await asyncio.to_thread(loading.wait, 10)
    starting.cancel()
    await engine.close()
    may_finish.set()
    assert await asyncio.to_thread(closed.wait, 10)


def test_making_a_remote_engine_imports_nothing_from_the_extra():
    script = """
import sys
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.remote.source import RemoteSource
from tts_server.config.settings import Settings
settings = Settings(engine_url="http://127.0.0.1:8001")
OrpheusEngine(settings, ORPHEUS, RemoteSource(settings, ORPHEUS), "remote")
print(*{"torch", "tokenizers", "aiohttp"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []


async def test_the_fingerprint_follows_the_tokenizer_the_codec_the_prompt_and_the_adapter(settings, tmp_path):
    async def started_with(**changes):
        async with started(settings.model_copy(update=changes), ScriptedSource([])) as (engine, _):
            return engine

    engine = await started_with()
    voice = engine.voices.default
    found = [engine.fingerprint(voice), engine.fingerprint(replace(voice, adapter="ann"))]
    assert (await started_with(max_streams=1)).fingerprint(voice) == found[0]
    for setting, name in (("tokenizer", "tokenizer.json"), ("codec", "config.json")):
        copy = shutil.copytree(getattr(settings, setting), tmp_path / setting)
        (copy / name).write_bytes((copy / name).read_bytes() + b" ")
        found.append((await started_with(**{setting: str(copy)})).fingerprint(voice))
    engine.profile = replace(ORPHEUS, prompt=replace(ORPHEUS.prompt, form="{text}"))
    assert len({*found, engine.fingerprint(voice)}) == 5
