"""What is sent to each kind of server, and every way in which its reply can end."""

import asyncio
import json
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.miniature.layout import END_OF_SPEECH
from tests.engines.orpheus import vyvo
from tests.engines.orpheus.remote.fake import DROP, HANG, IDS, REQUEST, choice, ids_from, pages_of, until
from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.orpheus.remote.completion import TokenScanner
from tts_server.engines.orpheus.remote.server import FrameCountdown
from tts_server.engines.voices import Voice
from tts_server.errors import EngineError, EngineUnavailable

KINDS = ["vllm", "sglang", "llamacpp", "ollama", "koboldcpp"]


def as_text(ids):
    return "".join(f"<custom_token_{token - 128256}>" for token in ids)


def event(kind, ids):
    if kind == "llamacpp":
        return {"tokens": ids, "stop": False}
    if kind == "ollama":
        return {"response": as_text(ids), "done": False}
    if kind == "sglang":
        return choice(index=0, text=as_text(ids), token_ids=ids, logprobs=None, matched_stop=None)
    return choice(token_ids=ids) if kind == "vllm" else choice("null", text=as_text(ids))


def ending(kind, reason):
    if kind == "llamacpp":
        return {"stop": True, "stop_type": {"stop": "eos", "length": "limit", "abort": "none"}[reason]}
    if kind == "ollama":
        return {"response": "", "done": True} | ({} if reason == "abort" else {"done_reason": reason})
    return choice(reason)


@pytest.fixture(params=KINDS)
def kind(request, fake):
    fake.pages = pages_of(request.param)
    return request.param


async def test_sampling_options_reach_the_server(kind, fake, connect):
    fake.reply = [event(kind, IDS), ending(kind, "stop")]
    remote, _ = await connect()
    assert await ids_from(remote) == IDS
    expected = {"temperature": 0.5, "top_p": 0.7, "top_k": -1, "min_p": 0, "seed": 3}
    with_ids = {"repetition_penalty": 1.25, "max_tokens": 100, "prompt": REQUEST.prompt}
    with_ids |= {"stop_token_ids": [END_OF_SPEECH], "return_token_ids": True}
    expected |= {
        "vllm": with_ids | {"stream_interval": 7, "min_tokens": 28},
        "sglang": with_ids,
        "ollama": {"repeat_penalty": 1.25, "repeat_last_n": 2560, "num_predict": 100, "stop": ["<custom_token_2>"]},
        "llamacpp": {"repeat_penalty": 1.25, "repeat_last_n": 512, "n_predict": 100},
        # In KoboldCpp's expose.h, 6 is the penalty, 5 the temperature and 2 top-p.
        "koboldcpp": {"repeat_penalty": 1.25, "rep_pen_range": 2560, "max_tokens": 100, "sampler_order": [6, 5, 2]},
    }[kind]
    [body] = fake.bodies
    assert body["stream"] is True
    assert expected.items() <= (body["options"] if kind == "ollama" else body).items()


@pytest.mark.parametrize(
    ("skip_tokenizer_init", "max_tokens", "min_tokens"), [(False, 100, 28), (False, 15, 15), (True, 100, 0)]
)
async def test_sglang_gets_a_min_tokens_that_it_accepts(fake, connect, skip_tokenizer_init, max_tokens, min_tokens):
    info = {"max_total_num_tokens": 4096, "max_req_input_len": 2042, "skip_tokenizer_init": skip_tokenizer_init}
    fake.pages, fake.reply = pages_of("sglang") | {"/server_info": info}, [choice("stop", token_ids=IDS)]
    remote, _ = await connect()
    await ids_from(remote, replace(REQUEST, max_tokens=max_tokens))
    assert fake.bodies[0]["min_tokens"] == min_tokens


@pytest.mark.parametrize("kind", ["vllm", "sglang"], indirect=True)
async def test_a_version_that_returns_no_ids_is_read_as_text(kind, fake, connect):
    fake.reply = [choice(text=as_text(IDS[:3])), choice("stop", text=as_text(IDS[3:]))]
    remote, _ = await connect()
    assert await ids_from(remote) == IDS


async def test_the_end_of_speech_ends_the_request(kind, fake, connect):
    fake.reply = [event(kind, [*IDS, END_OF_SPEECH, *IDS]), HANG]
    remote, _ = await connect()
    assert await ids_from(remote) == IDS
    await until(lambda: not fake.streaming)


@pytest.mark.parametrize("kind", ["vllm", "sglang"], indirect=True)
async def test_the_end_of_speech_is_the_profile_s(kind, fake, connect):
    fake.reply = [choice(token_ids=[*vyvo.FRAME_IDS, vyvo.END_OF_SPEECH, *vyvo.FRAME_IDS]), HANG]
    remote, _ = await connect(vyvo.VYVO)
    assert await ids_from(remote) == vyvo.FRAME_IDS
    assert fake.bodies[0]["stop_token_ids"] == [vyvo.END_OF_SPEECH]


async def test_a_reply_that_is_cut_or_too_long_exhausts_the_budget(kind, fake, connect):
    remote, _ = await connect()
    for fake.reply in [[event(kind, IDS[:9]), ending(kind, "length")], [event(kind, IDS), HANG]]:
        ids = []
        with pytest.raises(BudgetExhausted):
            await ids_from(remote, replace(REQUEST, max_tokens=9), ids)
        assert ids == IDS[:9]


async def test_no_broken_reply_looks_like_success_or_quotes_the_server(kind, fake, connect):
    remote, _ = await connect()
    for rest in [
        [],
        [DROP],
        [b"data: [DONE]\n\n"],
        [b'data: {"choi'],
        [b"data: [1]\n\n"],
        [{"unexpected": "private"}],
        [ending(kind, "abort")],
        [{"error": "private"}, ending(kind, "stop")],
        [{"error": {"message": "private"}}, ending(kind, "stop")],
        [b'error: {"message": "private"}\n\n', ending(kind, "stop")],
    ]:
        fake.reply, ids = [event(kind, IDS), *rest], []
        with pytest.raises(EngineError) as caught:
            await ids_from(remote, into=ids)
        assert ids == IDS
        assert caught.value.code == "engine_error"
        assert "private" not in str(caught.value)


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (400, "engine_error", "status 400"),
        (503, "engine_error", "broke off"),
        (401, "engine_unavailable", "engine_api_key"),
        ({"error": "No models loaded"}, "engine_error", "no stream"),
        ([{"error": {"message": "Context size has been exceeded."}}], "engine_error", "context is full"),
        ([b"data: " + b"1" * 2**22, b"1" * 2**10, HANG], "engine_error", "broke off"),
    ],
)
async def test_a_refusal_names_its_cause_and_the_next_request_works(fake, connect, reply, code, words):
    fake.reply = reply
    remote, _ = await connect(engine_api_key="secret")
    with pytest.raises(EngineError, match=words) as caught:
        await ids_from(remote)
    assert caught.value.code == code
    assert not any(private in str(caught.value) for private in ["secret", "128259", "127.0.0.1"])
    fake.reply = [choice("stop", token_ids=IDS)]
    assert await ids_from(remote) == IDS


@pytest.mark.parametrize("reply", [HANG, [choice(token_ids=IDS), HANG]])
async def test_a_silent_server_meets_a_deadline(fake, connect, reply):
    fake.reply = reply
    remote, _ = await connect(stall_timeout=0.05)
    with pytest.raises(EngineUnavailable, match="stopped answering"):
        await ids_from(remote)


async def test_events_may_be_cut_anywhere(fake, connect):
    stream = f"event: message\r\ndata:{json.dumps(choice(token_ids=IDS))}\r\n\r\ndata: {json.dumps(choice('stop'))}"
    fake.reply = [stream[start : start + 7].encode() for start in range(0, len(stream), 7)]
    remote, _ = await connect()
    assert await ids_from(remote) == IDS


async def test_requests_beyond_the_slots_wait_until_one_is_aborted(fake, connect):
    fake.pages = pages_of("llamacpp")
    fake.reply = [event("llamacpp", IDS), HANG]
    remote, _ = await connect()
    first, second = remote.generate(REQUEST), remote.generate(REQUEST)
    await anext(first)
    waiting = asyncio.ensure_future(anext(second))
    await asyncio.sleep(0.05)
    assert len(fake.bodies) == 1
    await first.aclose()
    assert await waiting == IDS
    await second.aclose()
    await until(lambda: not fake.streaming)


@pytest.mark.parametrize("kind", ["ollama", "koboldcpp"], indirect=True)
async def test_control_tokens_in_a_text_prompt_are_broken_and_tags_are_not(kind, fake, connect, small_tokenizer):
    fake.reply = [ending(kind, "stop")]
    remote, _ = await connect()
    prompt = Prompter.load(Settings(tokenizer=small_tokenizer), ORPHEUS).encode(
        Voice("유나"), "<sigh> <custom_token_2> <<|eot_id|>"
    )
    await ids_from(remote, replace(REQUEST, prompt=prompt))
    assert fake.bodies[0]["prompt"] == (
        "<custom_token_3><|begin_of_text|>유나: <sigh> < custom_token_2> << |eot_id|>"
        "<|eot_id|><custom_token_4><custom_token_5><custom_token_1>"
    )


@pytest.mark.parametrize(
    ("kind", "prose"),
    [("koboldcpp", choice(text="Hello to you too!")), ("ollama", {"response": "Hello to you too!", "done": False})],
    indirect=["kind"],
)
async def test_a_model_that_writes_prose_is_not_orpheus(kind, prose, fake, connect):
    fake.reply = [prose, ending(kind, "length")]
    remote, _ = await connect()
    with pytest.raises(EngineError, match="Load an Orpheus model"):
        await ids_from(remote)


@given(st.lists(st.integers(0, 300), max_size=40), st.sampled_from(["", " ", "<", ">", "<custom_token_", "x" * 30]))
def test_token_text_may_be_cut_anywhere(cuts, noise):
    text = as_text(IDS[:5]) + noise + as_text(IDS[5:])
    edges = [0, *sorted(cuts), len(text) + 300]
    scanner = TokenScanner(ORPHEUS.ids)
    assert [token for start, end in pairwise(edges) for token in scanner.feed(text[start:end])] == IDS


@pytest.mark.parametrize(
    ("slots", "events", "missing"),
    [([0], 1, 6), ([3, 4, 5], 3, 1), ([6], 1, 7), ([0, 1], 1, 1), ([], 1, 1), ([-1], 1, 1)],
)
def test_the_events_to_the_end_of_a_frame_are_counted_only_where_each_has_one_audio_id(slots, events, missing):
    countdown = FrameCountdown(ORPHEUS.ids)
    countdown.add([ORPHEUS.ids.first_audio + 4096 * slot + 5 for slot in slots], events)
    assert countdown.missing() == missing
