"""What travels with a request and its segments from the caller to the engine."""

import dataclasses
import hashlib

import pytest

from testbed.sockets import socket_client
from testbed.tone import ToneEngine, tone_pcm
from tests.support.live_app import live_app
from tests.support.service import audio_of, running_service, speak
from tts_server.auth import Caller
from tts_server.errors import InvalidInput
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE
from tts_server.speech.take import SegmentSpec
from tts_server.text import TextRules, split_text
from tts_server.text.segment import Style

UNTRIMMED = Options(trim_silence=False)
ONE, TWO = "One is first.", "Two is next, and a little longer."


def segment_of(text, **changes):
    (segment,) = split_text(text, TextRules())
    return dataclasses.replace(segment, **changes)


async def items(*segments):
    for segment in segments:
        yield segment


async def test_every_route_names_the_caller_who_logged_in(monkeypatch):
    async with live_app(api_keys=["first", "second"]) as app:
        callers, original = [], app.service.speak
        monkeypatch.setattr(app.service, "speak", lambda *given: callers.append(given[0].caller) or original(*given))
        for route, field in ("synthesize", "text"), ("audio/speech", "input"), ("text-to-speech/tara/stream", "text"):
            await app.http.post(f"/v1/{route}", json={field: ONE}, headers={"X-Api-Key": "second"})
        sockets = {
            "stream": [{"type": "auth", "key": "second"}, {"type": "speak", "text": ONE}],
            "text-to-speech/tara/stream-input": [{"xi-api-key": "second", "text": ONE, "flush": True}],
        }
        for route, messages in sockets.items():
            async with socket_client(app, f"/v1/{route}") as client:
                await client.send_all(messages)
                await client.receive()
    assert callers == [Caller(hashlib.sha256(b"second").hexdigest())] * 5


async def test_a_segment_s_own_voice_and_speed_win_over_the_utterance_s():
    async with running_service(ToneEngine(), calibrate=False) as service:
        segments = items(segment_of(TWO, style=Style("Leo", speed=2)), segment_of(ONE))
        utterance = speak(service, segments, Options(voice="mia", trim_silence=False), HTTP_FILE)
        assert (await audio_of(utterance)).endswith(tone_pcm(ONE))
        assert [request.voice.name for request in service.engine.requests[-2:]] == ["leo", "mia"]
        assert utterance.output.segments[0].end == pytest.approx(len(tone_pcm(TWO)) / 48_000 / 2, rel=0.05)
        with pytest.raises(InvalidInput, match="Unknown voice"):
            await audio_of(speak(service, items(segment_of(ONE, style=Style("nobody"))), UNTRIMMED, HTTP_FILE))


def test_a_segment_s_spec_is_equal_exactly_when_its_samples_would_be():
    def spec(text="It costs $4.", segment=None, **options):
        return SegmentSpec.of(segment_of(text, **segment or {}), Options(**options), ToneEngine().voices)

    same = [
        spec(),
        spec("It *costs* four dollars."),
        spec(voice="TARA"),
        spec(format="mp3"),
        spec(segment={"start": 9}),
    ]
    assert len(set(same)) == 1
    assert spec(voice="leo", speed=2) == spec(segment={"style": Style("leo", speed=2)})
    changes = {"voice": "leo", "speed": 2, "seed": 1, "temperature": 1, "top_p": 1, "repetition_penalty": 2}
    different = [spec(), spec("Other."), spec(trim_silence=False), *(spec(**{name: changes[name]}) for name in changes)]
    assert len(set(different)) == len(different)
