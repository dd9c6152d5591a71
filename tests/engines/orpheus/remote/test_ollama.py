"""Telling Ollama from its imitators, and having its model loaded."""

import asyncio

import pytest

from tests.engines.orpheus.remote.fake import HANG, choice, ids_from, listing, pages_of, shown, until
from tts_server.errors import InvalidSettings

ENDED = [{"done": True, "done_reason": "stop"}]


@pytest.fixture(autouse=True)
def as_ollama(fake):
    fake.pages = pages_of("ollama")
    fake.reply = ENDED


def loads(fake):
    return [body for path, body in fake.other_posts if path == "/api/generate"]


async def test_the_model_is_loaded_at_the_start_as_its_requests_will_want_it(fake, connect):
    remote, _ = await connect(max_model_len=1000)
    [load] = loads(fake)
    await ids_from(remote)
    for body in [load, *fake.bodies]:
        assert {"model": "speaker", "keep_alive": 300, "shift": False, "truncate": False}.items() <= body.items()
        assert body["options"]["num_ctx"] == 1000
    assert fake.bodies[0]["raw"] is True


async def test_a_load_may_outlast_the_stall_timeout(fake, connect):
    fake.pages["/api/generate"] = HANG
    starting = asyncio.create_task(connect(stall_timeout=0.1))
    await until(lambda: loads(fake))
    # A second try would come at once.
    await asyncio.sleep(0.3)
    assert len(loads(fake)) == 1
    assert not starting.done()
    starting.cancel()


async def test_a_full_queue_is_waited_out(fake, connect):
    fake.pages["/api/generate"] = 503
    starting = asyncio.create_task(connect())
    await until(lambda: len(loads(fake)) > 1)
    fake.pages = pages_of("ollama")
    _, limits = await starting
    assert limits.streams == 1


@pytest.mark.parametrize(
    ("pages", "advice"),
    [
        ({"/api/generate": 500}, "cannot load speaker"),
        ({"/api/show": shown(vocab_size=128_256)}, "speaker has no audio tokens"),
    ],
)
async def test_a_model_that_is_of_no_use_fails_the_first_start_at_once(fake, connect, pages, advice):
    fake.pages |= pages
    with pytest.raises(InvalidSettings, match=advice):
        await connect()


async def test_the_model_is_kept_loaded_for_as_long_as_it_is_watched(fake, connect):
    remote, _ = await connect(timings={"renew_interval": 0.01})
    fake.pages["/api/generate"] = 500
    watching = asyncio.create_task(remote.watch())
    await until(lambda: len(loads(fake)) > 3)
    assert not watching.done()
    watching.cancel()
    await asyncio.sleep(0.05)
    fake.other_posts.clear()
    await asyncio.sleep(0.05)
    assert not loads(fake)


@pytest.mark.parametrize(
    "pages",
    [
        {"/v1/models": listing({"id": "speaker", "owned_by": "koboldcpp"})},
        {"/api/version": 403},
        {"/api/version": {"error": "Unexpected endpoint"}},
        {"/api/show": 404},
    ],
)
async def test_a_server_that_only_resembles_ollama_gets_completions(fake, connect, pages):
    fake.pages |= pages
    fake.reply = [choice("stop")]
    remote, _ = await connect()
    await ids_from(remote)
    assert fake.requests[-1].path == "/v1/completions"
    assert not loads(fake)
