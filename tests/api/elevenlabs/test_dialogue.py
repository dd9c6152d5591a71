import pytest

from testbed.tone import ToneEngine
from tests.api.elevenlabs.test_rest import ROUTES, audio_of, objects_of
from tests.support.hearing import decode
from tests.support.live_app import live_app
from tests.support.tones import assert_says, seconds_of

INPUTS = [("Knock knock.", "leo"), ("", "zoe"), ("[laughs] Who is it?", "alloy"), ("Me again.", "alloy")]
SPOKEN = [("leo", "Knock knock."), ("tara", "<laugh> Who is it?"), ("tara", "Me again.")]
SENTENCE_PAUSE = 0.25


async def converse(app, route, inputs=INPUTS, **fields):
    body = {"inputs": [{"text": text, "voice_id": voice} for text, voice in inputs], "settings": {}, **fields}
    return await app.http.post(f"/v1/text-to-dialogue{route}?output_format=pcm_24000", json=body)


def asked(app):
    return [(request.voice.name, request.text) for request in app.engine.requests]


@pytest.mark.parametrize("route", ROUTES)
async def test_each_input_is_spoken_in_its_voice(route):
    async with live_app() as app:
        reply = await converse(app, route)
    assert asked(app) == SPOKEN
    audio = audio_of(objects_of(reply)) if "timestamps" in route else reply.content
    assert_says(decode(audio, "pcm"), *(text for _, text in SPOKEN))


@pytest.mark.parametrize("route", ROUTES[2:])
async def test_voice_segments_tell_who_says_which_characters_and_when(route):
    async with live_app(ToneEngine(tells_words=True)) as app:
        objects = objects_of(await converse(app, route))
    texts, ends = {}, {}
    for each in objects:
        for part in each["voice_segments"]:
            key = part["dialogue_input_index"], part["voice_id"]
            characters = each["alignment"]["characters"][part["character_start_index"] : part["character_end_index"]]
            texts[key], ends[key] = texts.get(key, "") + "".join(characters), part["end_time_seconds"]
    assert texts == {(index, voice): text for index, (text, voice) in enumerate(INPUTS) if text}
    lengths = [seconds_of(text) for _, text in SPOKEN]
    expected = [sum(lengths[: count + 1]) + count * SENTENCE_PAUSE for count in range(3)]
    assert list(ends.values()) == pytest.approx(expected, abs=0.002)


async def test_what_one_input_leaves_open_ends_with_it():
    async with live_app() as app:
        await converse(app, "", [('<voice name="zac">2 <think>', "leo"), ("2", "mia")], language_code="de")
    assert asked(app) == [("zac", "Zwei think."), ("mia", "Zwei.")]


@pytest.mark.parametrize(
    ("inputs", "status", "code"),
    [
        ([], 400, "invalid_request"),
        ([("Hi.", "leo"), ("Hi.", "nobody")], 400, "voice_not_found"),
        ([("Hi.", "leo"), ("<spell>A", "mia")], 400, "invalid_markup"),
        ([(" ", "leo")], 400, "empty_text"),
        ([("Hi. " * 20, "leo")] * 2, 413, "max_character_limit_exceeded"),
    ],
)
async def test_a_wrong_dialogue_is_refused_before_any_speech(inputs, status, code):
    async with live_app(max_text_length=100) as app:
        reply = await converse(app, "/stream", inputs)
    assert (reply.status_code, reply.json()["detail"]["status"], asked(app)) == (status, code, [])
