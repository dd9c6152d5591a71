"""Finding, waiting for and losing a server."""

import asyncio
import logging

import pytest
from aiohttp import web

from tests.engines.orpheus.remote.fake import HANG, IDS, REQUEST, choice, ids_from, listing, pages_of, shown, until
from tts_server.engines.orpheus.source import SourceLimits
from tts_server.errors import EngineUnavailable, InvalidSettings

CACHE = 'vllm:cache_config_info{block_size="16",mamba_block_size="4",num_gpu_blocks="400"} 1.0\n'
FOUR_SLOTS = {"/props": {"total_slots": 4, "default_generation_settings": {"n_ctx": 5120}}}


def sglang_info(cache, *running, context=131_072, **flags):
    """`running` is the limit of each replica. SGLang's longest prompt is six tokens short of its longest request."""
    replicas = [{"effective_max_running_requests_per_dp": limit} for limit in running]
    sizes = {"max_total_num_tokens": cache, "max_req_input_len": min(cache, context) - 6}
    return {**sizes, "max_running_requests": None, "internal_states": replicas, **flags}


@pytest.mark.parametrize(
    ("kind", "pages", "settings", "expected"),
    [
        ("vllm", {"/metrics": CACHE}, {}, (2, 2560)),
        ("vllm", {"/metrics": 403}, {}, (16, 2560)),
        ("vllm", {"/metrics": CACHE}, {"max_streams": 40}, (40, 2560)),
        ("vllm", {"/v1/models": listing({"id": "a", "owned_by": "vllm", "max_model_len": 600})}, {}, (16, 600)),
        ("sglang", {"/server_info": sglang_info(300 * 2560, 4096)}, {}, (300, 2560)),
        ("sglang", {"/server_info": sglang_info(300 * 2560, 48, 48)}, {}, (96, 2560)),
        ("sglang", {"/server_info": sglang_info(300 * 2560, 48)}, {"max_streams": 60}, (60, 2560)),
        ("sglang", {"/server_info": sglang_info(5000, 48, context=1006)}, {}, (5, 1000)),
        ("sglang", {"/server_info": sglang_info(1006, 48)}, {}, (1, 1000)),
        ("sglang", {"/server_info": sglang_info(300 * 2560, max_running_requests=8)}, {}, (8, 2560)),
        ("sglang", {"/server_info": 403}, {}, (16, 2560)),
        ("ollama", {}, {}, (1, 2560)),
        ("ollama", {"/api/show": shown(context_length=1024)}, {"max_streams": 4}, (4, 1024)),
        ("llamacpp", {}, {"max_streams": 8}, (1, 512)),
        ("llamacpp", FOUR_SLOTS, {"max_model_len": 1024}, (4, 1024)),
        ("llamacpp", {**FOUR_SLOTS, "/slots": 501}, {}, (2, 2560)),
        ("llamacpp", {"/props": 404}, {}, (1, 2560)),
        ("koboldcpp", {"/api/extra/true_max_context_length": {"value": 2000}}, {}, (1, 1600)),
        ("studio", {"/api/v0/models": listing({"id": "speaker", "loaded_context_length": 900})}, {}, (1, 900)),
        ("other", {"/api/v0/models": {"error": "Unexpected endpoint"}}, {"max_streams": 3}, (3, 2560)),
    ],
)
async def test_limits_come_from_the_server(fake, connect, kind, pages, settings, expected):
    fake.pages = pages_of(kind) | pages
    _, limits = await connect(**settings)
    assert limits == SourceLimits(*expected)
    assert not fake.bodies


async def test_a_llama_server_that_works_for_others_is_not_probed(fake, connect):
    fake.pages = pages_of("llamacpp") | FOUR_SLOTS | {"/slots": [{"id": 3, "is_processing": True}]}
    _, limits = await connect()
    assert limits.streams == 2
    assert not fake.bodies


@pytest.mark.parametrize(
    ("shared", "neighbour_after", "streams"), [(False, None, 4), (True, None, 2), (True, 2, 2), (False, 3, 2)]
)
async def test_finding_out_whether_llama_server_shares_its_context_never_overfills_it(
    fake, connect, monkeypatch, shared, neighbour_after, streams
):
    """As in llama-server, a shared context drops the idle slots' caches, and running requests must fit it together."""
    cached, running, fullest = {}, [], []

    async def read_prompt(request, _):
        slot, length = fake.bodies[-1]["id_slot"], len(fake.bodies[-1]["prompt"])
        lacking = length - cached.get(slot, 0)
        if shared:
            cached.clear()
        cached[slot] = length
        running.append(length)
        fullest.append(sum(running))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        try:
            await response.write(b'data: {"stop": false, "tokens": [1]}\n\n')
            await asyncio.sleep(0.01)
        finally:
            running.remove(length)
        if len(fake.bodies) == neighbour_after:
            fake.pages["/slots"] = [{"id": 3, "is_processing": True}]
        await response.write(b'data: {"stop": true, "timings": {"prompt_n": %d}}\n\n' % lacking)
        return response

    monkeypatch.setattr(fake, "_stream", read_prompt)
    fake.pages = pages_of("llamacpp") | FOUR_SLOTS | {"/slots": [{"id": 3, "is_processing": False}]}
    _, limits = await connect()
    assert limits.streams == streams
    assert 0.5 < max(fullest) / 5120 < 0.51
    assert neighbour_after in (None, len(fake.bodies))


@pytest.mark.parametrize(("model", "chosen"), [(None, "Orpheus-3B"), ("MINE", "mine"), ("ours", "ours:latest")])
async def test_the_model_is_chosen_among_several(fake, connect, model, chosen):
    names = ["chat", "Orpheus-3B", "mine", "ours:q4", "ours:latest"]
    fake.pages["/v1/models"] = listing(*({"id": name, "owned_by": "vllm"} for name in names))
    fake.reply = [choice("stop")]
    remote, _ = await connect(model=model)
    await ids_from(remote)
    assert fake.bodies[0]["model"] == chosen


@pytest.mark.parametrize(
    ("page", "advice"),
    [
        (401, "engine_api_key"),
        (404, "Set engine_url"),
        (302, "Set engine_url"),
        ("<html>Welcome</html>", "Set engine_url"),
        ({"data": 5}, "Set engine_url"),
        (listing({"id": "one"}, {"id": "two"}), "one, two. Set model"),
        (listing({"id": "chat", "owned_by": "llamacpp", "meta": {"n_vocab": 128256}}), "no audio tokens"),
    ],
)
async def test_a_wrong_server_or_key_fails_the_first_start_at_once(fake, connect, page, advice):
    fake.pages["/v1/models"] = page
    with pytest.raises(InvalidSettings, match=advice) as caught:
        await connect(engine_api_key="secret")
    assert fake.url in str(caught.value)
    assert "secret" not in str(caught.value)
    assert fake.requests[0].headers["Authorization"] == "Bearer secret"


async def test_https_to_a_plain_server_is_explained(fake, connect):
    with pytest.raises(InvalidSettings, match="http://"):
        await connect(engine_url=fake.url.replace("http", "https"))


async def test_it_waits_for_a_server_that_is_absent_then_loading(fake, connect, caplog):
    caplog.set_level(logging.DEBUG)
    await fake.stop()
    starting = asyncio.create_task(connect(engine_url=f"http://ann:secret@127.0.0.1:{fake.port}/v1"))
    await until(lambda: f"Waiting for up to 15 minutes for {fake.url}" in caplog.text)
    fake.pages["/v1/models"] = 503
    await fake.listen()
    for page in [listing(), {"data": None}, pages_of("vllm")["/v1/models"]]:
        fake.requests.clear()
        await until(lambda: len(fake.requests) > 1)
        assert not starting.done()
        fake.pages["/v1/models"] = page
    await starting
    assert "secret" not in caplog.text


async def test_a_first_start_gives_up_but_a_reconnect_waits_on(fake, connect):
    remote, _ = await connect(timings={"first_start_minutes": 0})
    fake.pages["/v1/models"] = 503
    with pytest.raises(EngineUnavailable, match=r"Gave up .* not ready"):
        await connect(timings={"first_start_minutes": 0})

    fake.pages = {}
    fake.requests.clear()
    reconnecting = asyncio.create_task(remote.start(lambda state: None))
    await until(lambda: len(fake.requests) > 2)
    fake.pages = pages_of("llamacpp")
    assert await reconnecting == SourceLimits(1, 512)


async def test_a_lost_server_is_noticed_by_requests_and_by_the_watch(fake, connect):
    fake.reply = [choice(token_ids=IDS), HANG]
    remote, _ = await connect()
    watching = asyncio.create_task(remote.watch())
    speaking = asyncio.create_task(ids_from(remote))
    await until(lambda: fake.streaming)
    await fake.stop()
    for waiting in [speaking, watching, ids_from(remote)]:
        with pytest.raises(EngineUnavailable):
            await waiting


@pytest.mark.parametrize("page", [503, 401, HANG, listing({"id": "another"})])
async def test_the_watch_notices_an_idle_server_that_is_no_longer_of_use(fake, connect, page):
    remote, _ = await connect(timings={"check_timeout": 0.05})
    fake.pages["/v1/models"] = page
    with pytest.raises(EngineUnavailable):
        await remote.watch()


async def test_the_watch_forgives_a_busy_server_its_slow_answers(fake, connect):
    fake.reply = [choice(token_ids=IDS), HANG]
    remote, _ = await connect(timings={"check_timeout": 0.02})
    pieces = remote.generate(REQUEST)
    await anext(pieces)
    fake.pages["/v1/models"] = HANG
    fake.requests.clear()
    watching = asyncio.create_task(remote.watch())
    await until(lambda: len(fake.requests) > 2 or watching.done())
    assert not watching.done()
    await pieces.aclose()
    with pytest.raises(EngineUnavailable):
        await watching
