"""The source on real vLLM. A start is slow, so there are four, and each shows all that it can."""

import asyncio
import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from testbed.miniature import layout
from tests.engines.orpheus.vllm.support import (
    ANY_PROMPT,
    RANDOM_WEIGHTS,
    descendants,
    ids_of,
    in_their_slots,
    prompt_for,
    some_ids_of,
    survivors,
)
from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.source import GenerationRequest, SourceLimits
from tts_server.engines.orpheus.vllm.messages import HostFailure, LoadModel
from tts_server.engines.orpheus.vllm.process import HostProcess
from tts_server.engines.orpheus.vllm.source import VllmSource
from tts_server.engines.voices import Sampling
from tts_server.errors import EngineError, EngineUnavailable

pytestmark = [pytest.mark.slow, pytest.mark.model, pytest.mark.usefixtures("real_vllm")]

SMALL_CACHE = {"kv_cache_memory_bytes": 64 << 20}


def core_among(processes):
    (core,) = [process for process in processes if "EngineCore" in " ".join(process.cmdline())]
    return core


async def busy_share(process):
    before = sum(process.cpu_times()[:2])
    await asyncio.sleep(0.5)
    return (sum(process.cpu_times()[:2]) - before) / 0.5


async def test_vllm_s_default_context_fails_in_a_small_cache_and_the_cause_reaches_us(miniature):
    others = descendants()
    host = await HostProcess.launch({})
    arguments = {"model": str(miniature / "orpheus"), "enforce_eager": True, "skip_tokenizer_init": True}
    host.send(LoadModel(arguments | SMALL_CACHE, ORPHEUS, stock_because="it is not needed"))
    try:
        with pytest.raises(HostFailure) as raised:
            await host.receive()
        assert raised.value.cause.startswith("To serve at least one request with the model's max seq len (131072)")
        assert not survivors(descendants() - others)
    finally:
        await host.end()


async def test_our_defaults_start_in_that_cache_speak_and_report_a_dead_core(miniature, caplog, capfd):
    prompt = functools.partial(prompt_for, miniature)
    expected = {text: layout.audio_ids(frames) for text, frames in layout.load_frames().items()}
    others = descendants()
    settings = Settings(model=miniature / "orpheus", engine_args=SMALL_CACHE | {"max_num_seqs": 100})
    source = VllmSource(settings, ORPHEUS)
    try:
        await source.prepare()
        limits = await source.start(lambda state: None)
        # 64 MiB hold 341 blocks of 128 tokens, of which vLLM keeps one back.
        assert limits == SourceLimits(100, 2560, cache=340 * 128, block=128, fast_paths=limits.fast_paths)
        assert [path.on for path in limits.fast_paths] == [True] * 4
        assert not caplog.get_records("call"), "a part of the tuned step was left out"
        family = descendants() - others
        core = core_among(family)

        for texts in (layout.SENTENCES[:8], layout.SENTENCES[8:11]):
            replies = await asyncio.gather(*(ids_of(source, prompt(text), temperature=0) for text in texts))
            assert replies == [expected[text] for text in texts]
        last = layout.SENTENCES[11]
        assert await ids_of(source, prompt(last), seed=1 << 70) == expected[last]

        # A prompt that holds most of the reply brings its end forward. That may come after four frames, and no sooner.
        four_left, one_left = (prompt(last) + expected[last][:-left] for left in (28, 7))
        assert await ids_of(source, four_left, temperature=0) == expected[last][-28:]
        forced = await some_ids_of(source, one_left, 28, temperature=0)
        assert (forced[:7], len(forced)) == (expected[last][-7:], 28)

        # Frames that are given as spoken count as drawn: for that rule, and for the penalty.
        for left in (7, len(expected[last]) - 14):
            begun, rest = expected[last][:-left], expected[last][-left:]
            assert await some_ids_of(source, prompt(last), 1000, begun, temperature=0) == rest
        hum = await some_ids_of(source, prompt(layout.ENDLESS), 28, temperature=0, repetition_penalty=1)
        assert hum[21:] == hum[:7]
        penalised = await some_ids_of(source, prompt(layout.ENDLESS), 7, hum[:21], repetition_penalty=1000)
        assert len({*hum, *penalised}) == 28

        hummed = []
        with pytest.raises(BudgetExhausted):
            async for ids in source.generate(GenerationRequest(prompt(layout.ENDLESS), 52, Sampling(temperature=0))):
                hummed.append(len(ids))
        assert sum(hummed) == 52
        # A reader that falls behind gets several frames at once, but never a part of one before the end.
        assert {count % 7 for count in hummed[:-1]} == {0}

        with pytest.raises(EngineError, match="2560") as raised:
            await ids_of(source, ANY_PROMPT * 500)
        assert not isinstance(raised.value, EngineUnavailable)

        # These prompts exceed what one step reads, so some are read in parts while other rows sample.
        crowd = [ids_of(source, prompt(last), seed=1)]
        crowd += [some_ids_of(source, ANY_PROMPT * 300, 14, seed=seed) for seed in range(5)]
        spoken, *begun = await asyncio.gather(*crowd)
        assert spoken == expected[last]
        assert all(map(in_their_slots, begun))

        endless = GenerationRequest(prompt(layout.ENDLESS), 2000, Sampling())
        cancelled = asyncio.create_task(ids_of(source, endless.prompt, endless.max_tokens))
        async with contextlib.aclosing(source.generate(endless)) as closed:
            await anext(closed)
            working = await busy_share(core)
        cancelled.cancel()
        await asyncio.sleep(1)
        assert await busy_share(core) < working / 4

        core.kill()
        with pytest.raises(EngineUnavailable, match="vLLM has died"):
            await asyncio.wait_for(source.watch(), 10)
        with pytest.raises(EngineUnavailable):
            await ids_of(source)
    finally:
        await source.close()
    assert not survivors(family, seconds=1)
    assert capfd.readouterr() == ("", "")


async def test_the_stock_step_leaves_the_slots_and_a_frozen_engine_is_closed(miniature):
    others = descendants()
    source = VllmSource(Settings(model=miniature / "orpheus", engine_args=RANDOM_WEIGHTS), ORPHEUS, tuned=False)
    try:
        await source.start(lambda state: None)
        reply = source.generate(GenerationRequest(ANY_PROMPT, 2000, Sampling(seed=1)))
        assert not in_their_slots([token for _ in range(7) for token in await anext(reply)])
        family = descendants() - others
        for process in family:
            process.suspend()
    finally:
        await asyncio.wait_for(source.close(), 10)
    assert not survivors(family, seconds=1)
    with pytest.raises(EngineUnavailable):
        async for _ in reply:
            pass


def test_an_unguarded_script_draws_only_valid_ids_outlasts_ctrl_c_and_leaves_no_child(miniature):
    command = [sys.executable, Path(__file__).with_name("unguarded.py"), miniature / "orpheus"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as script:
        try:
            assert script.stdout.readline() == "top level\n"
            assert script.stdout.readline() == "started\n"
            family = descendants(script.pid)
            core_among(family)
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                os.killpg(script.pid, signal_number)
            script.stdin.write("go on\n")
            script.stdin.flush()
            first, again, *rest = json.loads(script.stdout.readline())
            assert all(len(ids) >= 28 and in_their_slots(ids) for ids in (first, again, *rest))
            assert first == again
            assert len({tuple(ids[:28]) for ids in (first, *rest)}) == 1 + len(rest)
        finally:
            script.kill()
        assert not survivors(family, seconds=10)
        assert script.stdout.read() + script.stderr.read() == ""
