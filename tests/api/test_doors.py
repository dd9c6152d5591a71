"""What holds on every route and socket alike: the language, markup, waits for text, scripts and formats."""

import asyncio
import io
import logging
from functools import partial

import pytest
import soundfile

from testbed.sockets import refused_handshake, socket_client
from tests.api.doors import PCM, ROUTES, SOCKETS, engine_speaking, post, said, stream
from tests.support.live_app import live_app
from tests.support.service import until
from tts_server.api.transport.format_fields import check_format_fields
from tts_server.audio.formats import Encoding
from tts_server.errors import InvalidInput

SPANISH, GERMAN, ENGLISH = "Son veinticinco.", "Son fünfundzwanzig.", "Son twenty-five."


async def test_a_request_s_language_wins_over_the_voice_s_unless_a_plugin_sent_it_unasked():
    async with live_app(engine_speaking("es_MX")) as app:
        for door, fields, expected in (
            *((door, {}, SPANISH) for door in ROUTES),
            ("native", {"language": "en"}, ENGLISH),
            ("openai", {"language": "de"}, GERMAN),
            ("openai", {"language": "Auto"}, SPANISH),
            ("elevenlabs", {"language_code": "en"}, ENGLISH),
            ("elevenlabs", {"language_code": "deu"}, GERMAN),
            ("elevenlabs", {"language_code": ""}, SPANISH),
            ("cartesia", {"language": "en"}, SPANISH),
            ("cartesia", {"language": "de"}, GERMAN),
            ("cartesia", {"locale": "en-US"}, ENGLISH),
            ("cartesia", {"language": "en", "normalization": "en"}, ENGLISH),
        ):
            await post(app, door, "Son 25.", **fields)
            assert said(app) == expected, (door, fields)
        for door, fields, expected in (
            ("elevenlabs", {"query": "language_code=de"}, GERMAN),
            ("elevenlabs-multi", {"query": "language_code=de"}, GERMAN),
            ("cartesia", {"language": "en"}, SPANISH),
        ):
            await stream(app, door, "Son 25.", **fields)
            assert said(app) == expected, (door, fields)


@pytest.mark.slow
async def test_markup_is_off_by_the_server_the_key_its_token_or_the_request():
    text, obeyed = "Bo [pause 0s] Peep.", "Bo. | Peep."
    keys = {"plain": {"secret": "p"}, "marked": {"secret": "m", "markup": "auto"}}
    async with live_app(markup="none", keys=keys) as app:
        plain, marked = {"X-Api-Key": "p"}, {"X-Api-Key": "m"}
        token = {"X-Api-Key": (await app.http.post("/v1/tokens", headers=marked)).json()["token"]}
        for send, door in (*((post, door) for door in ROUTES), *((stream, door) for door in SOCKETS)):
            in_query = door == "deepgram" or (send is stream and door.startswith("elevenlabs"))
            await send(app, door, text, headers=plain)
            assert "pause" in said(app), door
            await send(app, door, text, headers=token)
            assert said(app) == obeyed, door
            await send(app, door, text, headers=marked, **{"query": "markup=none"} if in_query else {"markup": "none"})
            assert "pause" in said(app), door
        assert (await post(app, "native", "[pause 99s]", headers=plain)).status_code == 200
        assert (await post(app, "native", "[pause 99s]", headers=plain, markup="auto")).status_code == 400


@pytest.mark.slow
async def test_a_stall_in_a_number_splits_it_on_no_socket():
    async with live_app() as app:
        stall = partial(asyncio.sleep, 0.4)
        await asyncio.gather(*(stream(app, door, "Take 2.", stall, "5 mg.") for door in SOCKETS))
        assert said(app).split(" | ") == ["Take two point five milligrams."] * len(SOCKETS)


@pytest.mark.slow
async def test_a_turn_that_waits_for_a_tool_holds_no_slot_and_speaks_the_answer():
    async with live_app(client_timeout=0.1) as app:

        async def tool():
            await until(lambda: len(app.engine.requests) == 2 and not app.service.load.listeners)

        turns = await asyncio.gather(
            *(stream(app, door, "Let me see", tool, " It is late.") for door in ("native", "elevenlabs"))
        )
        assert said(app) == "Let me see. | Let me see. | It is late. | It is late."
    assert (turns[0].done["reason"], turns[1].done["finishReason"]) == ("complete", "complete")


async def test_wrong_tags_are_reported_a_few_at_most_and_logged_without_their_text(caplog):
    tags = "".join(f'<prosody rate="warp{number}"></prosody>' for number in range(20))
    caplog.set_level(logging.INFO, "tts_server")
    async with live_app() as app:
        for door in SOCKETS:
            frames = await stream(app, door, "Go ", tags, "on.")
            assert said(app) == "Go on."
            warnings = frames.of_type("Warning") if door == "deepgram" else frames.done["warnings"]
            assert [warning["code"] for warning in warnings] == ["invalid_markup"] * 8
            assert "error" not in str(frames.messages).lower()
    assert caplog.text.count("complete, with 20 faults") == len(SOCKETS) and "warp" not in caplog.text


async def test_a_script_that_the_voice_cannot_read_is_refused():
    text = "Сегодня в городе очень хорошая погода, и мы идём гулять в парк."
    async with live_app() as app:
        for door in ROUTES:
            reply = await post(app, door, f"{text} " * 40)
            assert (reply.status_code, "unreadable_script" in reply.text, said(app)) == (400, True, ""), door
        for door in SOCKETS:
            assert "Cyrillic script" in str((await stream(app, door, text)).messages), door
        assert (await post(app, "native", text, language="ru")).status_code == 200


async def test_a_field_for_the_format_is_honoured_or_refused():
    async with live_app() as app:
        reply = await post(app, "openai", "Hi.", response_format="wav", sample_rate=16_000, stream=False)
        assert soundfile.info(io.BytesIO(reply.content)).samplerate == 16_000
        for door, fields in (
            ("native", {"query": "format=mp3"}),
            ("openai", {"format": "mp3"}),
            ("openai", {"query": "sample_rate=8000"}),
            ("openai", {"bitrate": 64}),
            ("elevenlabs", {"output_format": "ulaw_8000"}),
            ("cartesia", {"sample_rate": 8_000}),
            ("cartesia", {"output_format": {**PCM, "channels": 2}}),
            ("deepgram", {"encoding": "mp3"}),
            ("deepgram", {"query": "bit_rate=48000"}),
        ):
            assert (await post(app, door, "Hi.", **fields)).status_code == 400, (door, fields)
        assert (await post(app, "elevenlabs", "Hi.", output_format="pcm_24000")).status_code == 200
        for door, query in (("deepgram", "&container=wav"), ("elevenlabs", "&sample_rate=8000")):
            assert (await refused_handshake(socket_client(app, SOCKETS[door][0] + query)))[0] == 400
        assert (await stream(app, "native", query="sample_rate=8000")).done["reason"] == "error"
        for door, (route, first, message_for, _, _) in SOCKETS.items():
            async with socket_client(app, route) as client:
                await client.send_all([first, {**message_for("Hi."), "sample_rate": 8_000}])
                assert "sample_rate asks for" in str((await client.until("error", "Warning")).done), door


MP3, MULAW = Encoding("mp3", 44_100, 128_000), Encoding("mulaw", 8_000)


@pytest.mark.parametrize(
    ("encoding", "agreeing", "other"),
    [
        (MP3, {"output_format": "mp3_44100_128"}, {"output_format": "mp3_44100_64"}),
        (MP3, {"bitRate": "128k", "format": "audio/mpeg"}, {"bitRate": "64k"}),
        (MP3, {"output_format": {"container": "mp3", "encoding": "pcm_f32le"}}, {"encoding": "pcm_f32le"}),
        (MP3, {"encoding": "utf-8", "format": "json", "rate": 1.5, "sample_rate": None}, {"rate": 16_000}),
        (MULAW, {"format": "MU-LAW", "codec": "g711_ulaw", "container": "none"}, {"codec": "g711_alaw"}),
        (MULAW, {"audioConfig": {"sampleRateHertz": 8_000.0}}, {"audioConfig": {"audioEncoding": "LINEAR16"}}),
        (Encoding(), {"bit_depth": 16, "channels": 1, "cast": {"format": "wav"}}, {"channels": "stereo"}),
        (Encoding("wav"), {"encoding": "linear16", "sampling_rate": "24000"}, {"container": "raw"}),
    ],
)
def test_fields_that_agree_with_the_audio_pass(encoding, agreeing, other):
    check_format_fields(encoding, agreeing)
    with pytest.raises(InvalidInput, match=f"{next(iter(other))}.* asks for"):
        check_format_fields(encoding, other)
