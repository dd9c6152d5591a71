"""The remote engine against the real vLLM, llama-server and Ollama, on the miniature."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest

from testbed.miniature.layout import BOB, ELISE, ENDLESS, SENTENCES, audio_ids
from testbed.server import free_port
from tests.engines.orpheus.adapted import ADAPTERS, assert_all_voices_speak_at_once
from tests.engines.orpheus.speaking import (
    CODEC_SETTINGS,
    FRAMES,
    SEED,
    assert_goes_on_exactly,
    assert_sounds_like,
    collect,
    segment,
    started,
)
from tests.engines.orpheus.vllm.support import prompt_for, some_ids_of
from tests.support.backends import llama_server, ollama_serve, vllm_serve
from tts_server import AsyncSynthesizer
from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted, Feedback
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.remote import link
from tts_server.engines.orpheus.remote.source import RemoteSource
from tts_server.engines.voices import Sampling
from tts_server.errors import EngineUnavailable, InvalidSettings

pytestmark = [pytest.mark.slow, pytest.mark.model]

SMALL_CONTEXT = 512
OLLAMA_PARALLEL = 4


@pytest.fixture(scope="module")
def vllm(real_vllm, miniature):
    flags = ["--max-model-len", str(SMALL_CONTEXT), "--enable-lora", "--max-lora-rank", "16", "--max-loras", "3"]
    flags += ["--lora-modules", f"elise={ELISE.folder}", f"another-name={BOB.folder}"]
    # Left alone, vLLM would also wrap the output layer, which doubles the time of a step.
    flags += ["--lora-target-modules", *(f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down"))]
    with vllm_serve(miniature, *flags) as backend:
        yield backend


@pytest.fixture(scope="module")
def llama(miniature):
    with llama_server(miniature, "--parallel", "1", "--ctx-size", str(SMALL_CONTEXT)) as backend:
        yield backend


@pytest.fixture(scope="module")
def ollama(miniature):
    with ollama_serve(miniature, OLLAMA_PARALLEL) as backend:
        yield backend


@pytest.fixture
def backend(request):
    return request.getfixturevalue(request.param)


def on(*servers):
    return pytest.mark.parametrize("backend", servers, indirect=True)


@pytest.fixture
def engine_at(small_tokenizer):
    @asynccontextmanager
    async def start(url, **options):
        settings = Settings(engine_url=url, tokenizer=small_tokenizer, **CODEC_SETTINGS, **options)
        async with started(settings, RemoteSource(settings, ORPHEUS)) as engine_and_capacity:
            yield engine_and_capacity

    return start


async def assert_speaks_at_once(engine, sentences):
    replies = await asyncio.gather(*(collect(engine.speak(segment(sentence), Feedback())) for sentence in sentences))
    for sentence, chunks in zip(sentences, replies, strict=True):
        assert_sounds_like(chunks, FRAMES[sentence])


def frames_for(text):
    return [frame for sentence in re.split(r"(?<=[.?]) ", text.strip()) for frame in FRAMES[sentence]]


def activity(backend):
    """The requests that the server is running, and a count of tokens that grows while it does."""
    if "vllm" in backend.get("/v1/models"):
        metrics = dict(re.findall(r"^vllm:(\w+)\{.*\} (\S+)", backend.get("/metrics"), re.MULTILINE))
        return float(metrics["num_requests_running"]), float(metrics["generation_tokens_total"])
    [slot] = json.loads(backend.get("/slots"))
    return slot["is_processing"], slot["next_token"][0]["n_decoded"]


@pytest.mark.parametrize(
    ("backend", "streams"), [("vllm", None), ("llama", None), ("ollama", OLLAMA_PARALLEL)], indirect=["backend"]
)
async def test_several_at_once_get_exact_audio_and_the_watch_stays_quiet(backend, streams, engine_at):
    async with engine_at(backend.url + "/v1", max_streams=streams) as (engine, _):
        watching = asyncio.create_task(engine.watch())
        await assert_speaks_at_once(engine, SENTENCES[: streams or 8])
        assert not watching.done()
        watching.cancel()


@on("vllm", "llama", "ollama")
async def test_a_take_goes_on_from_any_frame(backend, engine_at):
    async with engine_at(backend.url) as (engine, _):
        for kept in (1, 9, len(FRAMES[SENTENCES[0]]) - 1, len(FRAMES[SENTENCES[0]])):
            await assert_goes_on_exactly(engine, SENTENCES[0], kept)


@on("vllm", "llama")
async def test_eight_callers_and_a_text_far_longer_than_the_context(backend, miniature):
    texts = [" ".join(SENTENCES + SENTENCES[:4]), *SENTENCES[4:11]]
    assert 7 * len(frames_for(texts[0])) > 3.5 * SMALL_CONTEXT

    async def listen(text):
        stream = tts.stream(text, seed=SEED, temperature=0, trim_silence=False)
        samples = np.frombuffer(b"".join(await collect(stream)), "<i2") / 32767
        assert stream.reason == "complete"
        assert " ".join(part.text.strip() for part in stream.segments) == text
        for part in stream.segments:
            frames = frames_for(part.text)
            start = round(part.start * 24_000)
            assert_sounds_like([samples[start : start + 2048 * len(frames)]], frames)

    settings = {"engine_url": backend.url, "model": miniature / "orpheus"}
    async with AsyncSynthesizer(engine="remote", queue_timeout=120, **settings, **CODEC_SETTINGS) as tts:
        await asyncio.gather(*map(listen, texts))


async def test_vllm_s_own_sampler_lets_speech_end_after_four_frames_and_no_sooner(vllm, miniature):
    prompt, reply = prompt_for(miniature, SENTENCES[0]), audio_ids(FRAMES[SENTENCES[0]])
    source = RemoteSource(Settings(engine_url=vllm.url), ORPHEUS)
    try:
        await source.prepare()
        await source.start(lambda state: None)
        assert await some_ids_of(source, prompt + reply[:-28], 35, temperature=0) == reply[-28:]
        forced = await some_ids_of(source, prompt + reply[:-7], 28, temperature=0)
    finally:
        await source.close()
    assert (forced[:7], len(forced)) == (reply[-7:], 28)


@on("vllm", "llama")
async def test_leaving_frees_the_request(backend, engine_at):
    async with engine_at(backend.url) as (engine, _):
        chunks = engine.speak(segment(ENDLESS, max_seconds=60), Feedback())
        await anext(chunks)
        running, tokens_before = activity(backend)
        assert running == 1
        await chunks.aclose()
        async with asyncio.timeout(10):
            while activity(backend)[0]:
                await asyncio.sleep(0.05)
        assert activity(backend)[1] - tokens_before < SMALL_CONTEXT / 2


async def test_leaving_frees_ollamas_slots(ollama, engine_at):
    """Ollama tells nothing of its requests, but these hums would hold every slot far beyond stall_timeout."""
    async with engine_at(ollama.url, max_streams=OLLAMA_PARALLEL, max_model_len=16_384) as (engine, _):
        hums = [engine.speak(segment(ENDLESS, max_seconds=180), Feedback()) for _ in range(OLLAMA_PARALLEL)]
        await asyncio.gather(*map(anext, hums))
        for hum in hums:
            await hum.aclose()
        await assert_speaks_at_once(engine, SENTENCES[:1])


async def test_ollama_has_the_model_loaded_with_our_context_before_the_first_request(ollama, engine_at):
    async with engine_at(ollama.url, max_model_len=768):
        [loaded] = json.loads(ollama.get("/api/ps"))["models"]
        assert (loaded["name"], loaded["context_length"]) == ("orpheus:latest", 768)


@on("llama", "ollama")
async def test_the_seed_and_the_penalty_apply(backend, engine_at):
    async def hum(penalty, seed):
        request = replace(segment(ENDLESS, max_seconds=0.5), sampling=Sampling(1.0, 1.0, penalty, seed))
        pieces = []
        with suppress(BudgetExhausted):
            await collect(engine.token_ids(request), pieces)
        return [token for piece in pieces for token in piece]

    async with engine_at(backend.url) as (engine, _):
        plain, penalised, again, reseeded = [await hum(*options) for options in [(1, 1), (2, 1), (2, 1), (2, 2)]]
    # The hum repeats after three frames, and a penalty can change nothing until it does.
    assert plain[:21] == plain[21:42] == penalised[:21]
    assert plain != penalised == again != reseeded


@pytest.mark.parametrize(
    ("backend", "protocol"),
    [("vllm", "own"), ("vllm", "text"), ("llama", "own"), ("llama", "text"), ("ollama", "own")],
    indirect=["backend"],
)
async def test_a_runaway_is_cut_and_the_next_request_is_exact(backend, engine_at, protocol, monkeypatch):
    if protocol == "text":
        monkeypatch.setattr(link, "SERVERS_WITH_IDS", {})
    async with engine_at(backend.url) as (engine, _):
        chunks = []
        with pytest.raises(BudgetExhausted):
            await collect(engine.speak(segment(ENDLESS, max_seconds=0.5, temperature=0.6), Feedback()), chunks)
        assert sum(map(len, chunks)) == 6 * 2048
        await assert_speaks_at_once(engine, SENTENCES[:1])


async def test_adapters_and_stock_voices_speak_at_once(vllm, engine_at):
    async with engine_at(vllm.url, adapters=ADAPTERS) as (engine, _):
        assert 'max_lora="3"' in vllm.get("/metrics")
        await assert_all_voices_speak_at_once(engine)


async def test_the_streams_of_vllm_follow_from_its_cache(vllm, engine_at):
    bytes_in_a_context = SMALL_CONTEXT * 3 * 2 * 128 * 4  # Layers, keys and values, width, float32.
    async with engine_at(vllm.url) as (_, capacity):
        assert capacity.streams == 64 * 2**20 // bytes_in_a_context


@pytest.mark.parametrize(
    ("flags", "streams"),
    [
        ("--ctx-size 256 --parallel 1", 1),
        ("--ctx-size 512 --parallel 2", 2),
        ("--ctx-size 256", 1),
        ("--ctx-size 256 --parallel 2 --kv-unified", 1),
    ],
)
async def test_replies_that_fill_the_context_fit_every_slot_layout(miniature, engine_at, flags, streams):
    async def hum(engine):
        chunks = []
        with pytest.raises(BudgetExhausted):
            await collect(engine.speak(segment(ENDLESS, max_seconds=60), Feedback()), chunks)
        return sum(map(len, chunks)) / 24_000

    with llama_server(miniature, *flags.split()) as server:
        async with engine_at(server.url) as (engine, capacity):
            assert capacity.streams == streams
            assert min(await asyncio.gather(hum(engine), hum(engine))) >= capacity.max_seconds


async def test_a_late_server_is_awaited_and_a_killed_one_is_found_again(miniature, engine_at):
    port, flags = free_port(), ["--ctx-size", "2048", "--parallel", "1", "--api-key", "secret"]
    with llama_server(miniature, *flags, port=port, wait=False) as first:
        async with engine_at(first.url, engine_api_key="secret") as (engine, _):
            with pytest.raises(InvalidSettings, match="engine_api_key"):
                async with engine_at(first.url, engine_api_key="wrong"):
                    pass

            chunks = engine.speak(segment(ENDLESS, max_seconds=60), Feedback())
            await anext(chunks)
            first.process.kill()
            for waiting in [collect(chunks), engine.watch()]:
                with pytest.raises(EngineUnavailable):
                    await waiting

            with llama_server(miniature, *flags, port=port, wait=False):
                await engine.start(lambda state: None)
                await assert_speaks_at_once(engine, SENTENCES[:1])
