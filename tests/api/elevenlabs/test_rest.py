import base64
import io
import json
import wave

import av
import httpx
import pytest

from testbed.tone import tone_pcm
from tests.support.hearing import decode
from tests.support.live_app import live_app
from tests.support.tones import assert_says, seconds_of
from tts_server.api.dialects.elevenlabs.messages import OUTPUT_FORMATS

HELLO = "Hello there."
ROUTES = ["", "/stream", "/with-timestamps", "/stream/with-timestamps"]


def speak(server, route, text=HELLO, *, voice="tara", output_format="pcm_24000", **fields):
    url = f"/v1/text-to-speech/{voice}{route}?output_format={output_format}&enable_logging=false"
    return server.http.post(url, json={"text": text, "model_id": "any", "voice_settings": None, **fields})


def objects_of(reply):
    return [json.loads(line) for line in reply.text.splitlines()]


def audio_of(objects):
    return b"".join(base64.b64decode(each["audio_base64"]) for each in objects)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["", "/stream"])
@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
def test_every_format_has_the_speech_at_the_rates_that_its_name_gives(server, route, output_format):
    reply = speak(server, route, output_format=output_format)
    assert reply.headers["content-type"].startswith("audio/")
    codec, rate, *kilobits = output_format.split("_")
    assert_says(decode(reply.content, codec.replace("ulaw", "mulaw"), int(rate)), HELLO)
    if codec in ("mp3", "opus", "wav"):
        with av.open(io.BytesIO(reply.content)) as container:
            assert container.streams.audio[0].rate == int(rate)
            if codec == "mp3" and kilobits:
                assert container.streams.audio[0].bit_rate == int(kilobits[0]) * 1000


def test_the_default_format_is_mp3(server):
    reply = server.http.post("/v1/text-to-speech/JBFqnCBsd6RMkjVDRZzb/stream", json={"text": HELLO})
    assert reply.headers["content-type"] == "audio/mpeg"
    assert_says(decode(reply.content), HELLO)


def test_finished_files_have_exact_sizes(server):
    plain = speak(server, "", output_format="wav_24000")
    assert audio_of(objects_of(speak(server, "/with-timestamps", output_format="wav_24000"))) == plain.content
    with wave.open(io.BytesIO(plain.content)) as file:
        assert file.getnframes() * 2 == len(tone_pcm(HELLO))


@pytest.mark.parametrize("route", ROUTES[2:])
def test_timestamps_cover_the_callers_own_characters_within_each_segment(server, route):
    text = " It is $5. [pause 1s] Go on.\n"
    objects = objects_of(speak(server, route, text))
    first, second = "It is five dollars.", "Go on."
    assert audio_of(objects) == tone_pcm(first) + bytes(48_000) + tone_pcm(second)
    blocks = [each["alignment"] for each in objects if each["alignment"]]
    characters, starts, ends = ([item for block in blocks for item in block[key]] for key in blocks[0])
    assert "".join(characters) == text
    assert starts == sorted(starts)
    assert ends[text.index("5.") + 1] == round(seconds_of(first), 3)
    assert starts[text.index("Go")] == round(seconds_of(first) + 1, 3)
    assert ends[-1] == round(len(audio_of(objects)) / 48_000, 3)
    assert objects[-1]["finish_reason"] == "complete"


@pytest.mark.slow
def test_a_runaway_is_reported(server):
    assert speak(server, "", "Runaway.").headers["x-finish-reason"] == "truncated"
    for route in ROUTES[2:]:
        assert objects_of(speak(server, route, "Runaway."))[-1]["finish_reason"] == "truncated"


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("fields", "status", "code"),
    [
        ({"voice": "nobody"}, 400, "voice_not_found"),
        ({"output_format": "mp3_1"}, 400, "invalid_output_format"),
        ({"text": ""}, 400, "empty_text"),
        ({"text": "word " * 1001}, 413, "max_character_limit_exceeded"),
        ({"voice_settings": {"speed": 9}}, 400, "invalid_request"),
        ({"text": "Mute."}, 502, "no_audio"),
    ],
)
def test_a_failure_before_any_audio_is_an_error_in_elevenlabs_shape(server, route, fields, status, code):
    reply = speak(server, route, **fields)
    assert (reply.status_code, reply.json()["detail"]["status"]) == (status, code)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("text", ["---", "👍", "<think>Hm.</think>"])
def test_a_piece_with_nothing_to_say_gets_a_moment_of_silence(server, route, text):
    reply = speak(server, route, text)
    assert (audio_of(objects_of(reply)) if route.endswith("timestamps") else reply.content) == bytes(4_800)


def test_one_voice_is_found_by_its_name_or_an_alias(server):
    listed = {voice["voice_id"]: voice for voice in server.http.get("/v1/voices").json()["voices"]}
    for given, name in (("Leo", "leo"), ("JBFqnCBsd6RMkjVDRZzb", "tara")):
        assert server.http.get(f"/v1/voices/{given}").json() == listed[name]
    unknown = server.http.get("/v1/voices/nobody")
    assert (unknown.status_code, unknown.json()["detail"]["status"]) == (400, "voice_not_found")


def test_a_failure_after_some_audio_leaves_the_lines_unfinished(server):
    with pytest.raises(httpx.RemoteProtocolError):
        speak(server, "/stream/with-timestamps", "This is broken.")


async def test_settings_reach_the_engine_and_only_the_lists_are_open():
    async with live_app(api_keys=["secret"]) as app:
        url = "/v1/text-to-speech/Zoe/stream?output_format=pcm_24000"
        body = {"text": "Just 5 of them.", "seed": 7, "apply_text_normalization": "off", "voice_settings": {"speed": 2}}
        assert (await app.http.post(url, json=body)).json()["detail"]["status"] == "invalid_api_key"
        reply = await app.http.post(url, json=body, headers={"xi-api-key": "secret"})
        (request,) = app.engine.requests
        assert (request.text, request.voice.name, request.sampling.seed) == ("Just 5 of them.", "zoe", 7)
        assert_says(decode(reply.content, "pcm"), request.text, speed=2)

        page = (await app.http.get("/v2/voices")).json()
        assert (page["voices"][0]["voice_id"], page["total_count"], page["has_more"]) == ("tara", 8, False)
        (model,) = (await app.http.get("/v1/models", headers={"xi-api-key": ""})).json()
        assert model["model_id"] == "tts-server"


async def test_dictionary_ids_select_the_server_s_tables_and_the_first_wins():
    tables = {"names": {"Ada": "Ayda"}, "more": {"ada": "Adda", "Bo": "Beau"}}
    async with live_app(dictionaries=tables) as app:
        for names, status in ((["names", "more"], 200), (["nobody's"], 400)):
            locators = [{"pronunciation_dictionary_id": name, "version_id": "any"} for name in names]
            reply = await speak(app, "", "Ada met Bo.", pronunciation_dictionary_locators=locators)
            assert reply.status_code == status
        await speak(app, "", "Bo met Ada.", pronunciation_dictionary_locators=["more", ""])
        assert [request.text for request in app.engine.requests] == ["Ayda met Beau.", "Beau met Adda."]
    assert reply.json()["detail"]["status"] == "unknown_dictionary"


def test_a_server_without_dictionaries_refuses_an_id_too(server):
    reply = speak(server, "", pronunciation_dictionary_locators=[{"pronunciation_dictionary_id": "x"}])
    assert (reply.status_code, reply.json()["detail"]["status"]) == (400, "unknown_dictionary")
    assert "Add it to the server's setting dictionaries, or leave it out" in reply.json()["detail"]["message"]
    for none in ([], None, [""], [{"pronunciation_dictionary_id": ""}]):
        assert speak(server, "", pronunciation_dictionary_locators=none).is_success
