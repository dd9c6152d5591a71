"""The messages of the two sockets."""

import pytest

from testbed.sockets import refused_handshake
from testbed.tone import tone_pcm
from tests.api.elevenlabs.support import aligned_text, blocks, connected, errors, reason, start_times, turn
from tests.support.hearing import decode
from tests.support.live_app import live_app
from tests.support.tones import assert_says, seconds_of
from tts_server.api.dialects.elevenlabs.sockets import MAX_CONTEXTS

ONE, TWO = "One is first.", "Two is next."
BOTH = tone_pcm(ONE) + bytes(12_000) + tone_pcm(TWO)


@pytest.fixture
async def app():
    async with live_app(max_text_length=200) as app:
        yield app


async def test_stream_input_speaks_before_its_text_ends_and_then_closes(app):
    async with connected(app, "stream-input") as client:
        for text in (" ", "One is fir", "st. Two ", " "):
            await client.send(text=text, try_trigger_generation=True)
        frames = await client.until("audio")
        for text in ("is next.", ""):
            await client.send(text=text)
        frames += await client.until("isFinal")
        assert frames.audio == BOTH
        assert frames[-1] == {"audio": None, "isFinal": True, "finishReason": "complete"}
        assert await client.until_closed() == ([], 1000)


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        ([], "input_timeout_exceeded"),
        ([{"text": " "}], "input_timeout_exceeded"),
        ([{"text": " "}, {"text": 5}], "invalid_request"),
        ([{"text": "word " * 41}], "max_character_limit_exceeded"),
        ([{"text": "This is broken."}, {"text": ""}], "engine_error"),
    ],
)
async def test_stream_input_fails_with_an_error_frame_and_close_1008(app, messages, code):
    async with connected(app, "stream-input", inactivity_timeout=0.05 if "timeout" in code else 20) as client:
        for message in messages:
            await client.send(**message)
        assert errors(await client.until("message")) == [code]
        assert await client.until_closed() == ([], 1008)


async def test_pipecats_turn_has_its_sentences_apart(app):
    async with connected(app, auto_mode="true") as client:
        for message in ({"text": " "}, {"text": ONE}, {"text": ""}, {"text": TWO}, {"flush": True}):
            await client.send(context_id="c", **message)
        await client.send(contextId="c", close_context=True)
        frames = await client.until("isFinal")
    assert frames.having(contextId="c") == frames
    assert (frames.audio, aligned_text(frames), reason(frames), frames[-1]["audio"]) == (
        BOTH,
        f"{ONE} {TWO} ",
        "complete",
        None,
    )
    assert start_times(frames)[len(ONE) + 1] == round(1000 * (seconds_of(ONE) + 0.25))
    assert start_times(frames)[-1] + blocks(frames)[-1]["charDurationsMs"][-1] == round(len(BOTH) / 48)
    assert blocks(frames) == blocks(frames, "alignment")


@pytest.mark.parametrize("route", ["stream-input", "multi-stream-input"])
@pytest.mark.parametrize("field", ["alignment", "normalizedAlignment"])
async def test_with_sync_alignment_times_count_from_the_start(app, route, field):
    async with connected(app, route, sync_alignment="true") as client:
        await client.send_all([*turn("c", ONE, TWO), {"text": ""}])
        frames = await client.until("isFinal")
    starts = [start for block in blocks(frames, field) for start in block["charStartTimesMs"]]
    assert starts == sorted(starts) and starts[len(ONE) + 1] == round(1000 * (seconds_of(ONE) + 0.25))


async def test_contexts_that_overlap_each_get_their_own_file(app):
    async with connected(app, output_format="mp3_22050_32") as client:
        await client.send(context_id="a", text=" ", voice_settings={"speed": 0.8, "stability": 0.5})
        await client.send(context_id="a", text=ONE, flush=True)
        await client.send_all(turn("b", TWO, ONE))
        frames = await client.until("isFinal", contextId="b")
        await client.send(context_id="a", close_context=True)
        frames += await client.until("isFinal", contextId="a")
    assert_says(decode(frames.having(contextId="a").audio), ONE, speed=0.8)
    assert_says(decode(frames.having(contextId="b").audio), TWO, ONE)


async def test_a_close_finishes_what_was_flushed_and_drops_the_rest(app):
    async with connected(app) as client:
        await client.send(context_id="c", text=f"{ONE} ", flush=True)
        await client.send(context_id="c", text=f"{TWO} And th", close_context=True)
        frames = await client.until("isFinal")
    assert (frames.audio, aligned_text(frames), reason(frames)) == (tone_pcm(ONE), f"{ONE} ", "cancelled")


async def test_keep_alives_and_strays_open_nothing_and_an_id_can_be_used_again_at_once(app):
    async with connected(app) as client:
        await client.send(text="")
        for stray in ({"text": ""}, {"flush": True}, {"close_context": True}):
            await client.send(context_id="stray", **stray)
        await client.send_all(turn("c", ONE))
        await client.send_all(turn("c", TWO))
        for sentence in (ONE, TWO):
            frames = await client.until("isFinal")
            assert frames.having(contextId="c") == frames
            assert frames.audio == tone_pcm(sentence)


@pytest.mark.parametrize(
    ("sentences", "audio"),
    [([""], b""), (["😀"], bytes(4800)), ([ONE, "😀", TWO, "🎉"], BOTH)],
    ids=["no", "only", "some"],
)
async def test_text_with_nothing_to_say_does_not_fail_a_turn(app, sentences, audio):
    async with connected(app) as client:
        await client.send_all(turn("c", *sentences))
        frames = await client.until("isFinal")
    assert (errors(frames), reason(frames), frames.audio) == ([], "complete", audio)
    assert aligned_text(frames).split() == " ".join(sentences).split()


async def test_a_runaway_is_reported_and_the_turn_goes_on(app):
    async with connected(app) as client:
        await client.send_all(turn("c", "Runaway.", TWO))
        frames = await client.until("isFinal")
    assert (errors(frames), reason(frames)) == ([], "truncated")
    assert frames.audio.endswith(tone_pcm(TWO))


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ({"text": "This is broken.", "flush": True}, "engine_error"),
        ({"text": "word " * 41}, "max_character_limit_exceeded"),
        ({"text": "Go.", "output_format": "ulaw_8000"}, "invalid_request"),
        ({"voice_settings": {"speed": "fast"}}, "invalid_request"),
    ],
)
async def test_an_error_ends_its_context_and_no_other(app, message, code):
    async with connected(app) as client:
        await client.send(context_id="good", text=ONE)
        await client.send(context_id="bad", text=" ")
        await client.send(context_id="bad", **message)
        frames = (await client.until("isFinal")).having(contextId="bad")
        assert (errors(frames), reason(frames)) == ([code], "error")
        await client.socket.send("not JSON")
        assert errors(await client.until("error")) == ["invalid_json"]
        await client.send(close_socket=True)
        assert (await client.until("isFinal")).having(contextId="good").audio == tone_pcm(ONE)
        assert await client.until_closed() == ([], 1000)


async def test_contexts_are_bounded_and_idle_ones_expire(app):
    async with connected(app) as client:
        for number in range(MAX_CONTEXTS + 1):
            await client.send(context_id=str(number), text=" ")
        assert errors((await client.until("isFinal")).having(contextId=str(MAX_CONTEXTS))) == ["too_many_contexts"]
        assert not app.service.load.listeners
    async with connected(app, inactivity_timeout=0.05) as client:
        await client.send(context_id="c", text="Left unfinished")
        frames = await client.until("isFinal")
        assert (errors(frames), aligned_text(frames)) == (["input_timeout_exceeded"], "Left unfinished ")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("address", "code"),
    [
        ({"voice": "nobody"}, "voice_not_found"),
        ({"output_format": "pcm_1"}, "invalid_output_format"),
        ({"inactivity_timeout": "nan"}, "invalid_request"),
    ],
)
async def test_a_wrong_address_refuses_the_handshake(server, address, code):
    status, body = await refused_handshake(connected(server, **address))
    assert (status, body["detail"]["status"]) == (400, code)


@pytest.mark.parametrize("route", ["stream-input", "multi-stream-input"])
async def test_the_key_comes_in_a_header_or_in_the_first_message(route):
    async with live_app(api_keys=["secret"]) as app:
        status, _ = await refused_handshake(connected(app, route, headers={"xi-api-key": "wrong"}))
        assert status == 401
        for key in ({}, {"xi-api-key": "wrong"}, {"xi-api-key": ["secret"]}):
            async with connected(app, route) as client:
                await client.send(text=ONE, flush=True, **key)
                assert errors(await client.until("error")) == ["invalid_api_key"]
                assert await client.until_closed() == ([], 1008)
        assert not app.engine.requests
        for headers, key in (({"xi-api-key": "secret"}, {}), (None, {"authorization": "Bearer secret"})):
            async with connected(app, route, headers=headers) as client:
                await client.send(text=ONE, flush=True, **key)
                assert tone_pcm(ONE).startswith((await client.until("audio")).audio)


async def test_an_unknown_dictionary_fails_its_context(app):
    async with connected(app) as client:
        await client.send(
            context_id="c", text=ONE, pronunciation_dictionary_locators=[{"pronunciation_dictionary_id": "x"}]
        )
        frames = (await client.until("isFinal")).having(contextId="c")
    assert (errors(frames), reason(frames), frames.audio) == (["unknown_dictionary"], "error", b"")


async def test_a_context_s_first_message_selects_its_dictionaries():
    locators = [{"pronunciation_dictionary_id": "names"}]
    async with live_app(dictionaries={"names": {"Ada": "Ayda"}}) as app, connected(app) as client:
        await client.send(context_id="c", text="Hello Ada.", flush=True, pronunciation_dictionary_locators=locators)
        await client.send(context_id="c", close_context=True)
        frames = await client.until("isFinal")
    assert (frames.audio, aligned_text(frames)) == (tone_pcm("Hello Ayda."), "Hello Ada. ")
