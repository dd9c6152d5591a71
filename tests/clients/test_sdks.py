import base64
import subprocess

import pytest

from testbed.server import eventually
from testbed.tone import tone_pcm
from tests.clients.conftest import ClientFailed
from tests.support.hearing import decode
from tests.support.tones import assert_says, seconds_of

pytestmark = [pytest.mark.slow, pytest.mark.clients]

HELLO = "Hi there."


@pytest.mark.parametrize("sdk", ["openai", "elevenlabs"])
def test_the_sample_saves_a_greeting(sdks, server, tmp_path, sdk):
    sdks("save_greeting", sdk, server.url, str(tmp_path / "hello.mp3"))
    assert_says(decode((tmp_path / "hello.mp3").read_bytes()), "Good morning to you.")


@pytest.mark.parametrize("format", ["mp3", "opus", "aac", "flac", "wav", "pcm"])
def test_openai_gets_each_format(sdks, server, format):
    assert_says(decode(sdks("openai_speech", server.url, HELLO, response_format=format), format), HELLO)


def test_openai_hanging_up_in_mid_sentence_cancels(sdks, server):
    text = "This sentence goes on for a good while, so that there is time to hang up in the middle of it."
    cancelled = server.metric("tts_utterances_total", reason="cancelled")
    assert sdks("openai_opening", server.url, text, 10_000) == tone_pcm(text)[:10_000]
    eventually(lambda: server.metric("tts_engine_requests") == 0, timeout=1)
    assert server.metric("tts_utterances_total", reason="cancelled") == cancelled + 1


def test_errors_reach_the_caller_with_their_cause(sdks, server):
    with pytest.raises(ClientFailed, match=r"openai\.BadRequestError.*Choose one of: tara"):
        sdks("openai_speech", server.url, HELLO, voice="nobody")
    with pytest.raises(ClientFailed, match=r"status_code: 400.*voice_not_found"):
        sdks("elevenlabs_speech", server.url, "convert", HELLO, voice="nobody")


def test_both_read_their_lists(sdks, server):
    lists = sdks("lists", server.url)
    assert lists["openai models"] == lists["elevenlabs models"] == ["tts-server"]
    assert lists["v1 voices"] == lists["v2 voices"] == ["tara", "leah", "jess", "leo", "dan", "mia", "zac", "zoe"]


def test_elevenlabs_converts(sdks, server):
    assert_says(decode(b"".join(sdks("elevenlabs_speech", server.url, "convert", HELLO))), HELLO)


@pytest.mark.parametrize("method", ["convert_with_timestamps", "stream_with_timestamps"])
def test_elevenlabs_gets_timestamps(sdks, server, method):
    pieces = sdks("elevenlabs_speech", server.url, method, HELLO)
    assert_says(decode(b"".join(base64.b64decode(piece["audio_base64"]) for piece in pieces)), HELLO)
    blocks = [piece["alignment"] for piece in pieces if piece["alignment"]]
    assert "".join(character for block in blocks for character in block["characters"]) == HELLO
    assert blocks[-1]["character_end_times_seconds"][-1] == round(seconds_of(HELLO), 3)


def test_elevenlabs_speaks_text_as_it_is_written_and_raises_on_a_failure(sdks, server, tmp_path):
    certificate, key = str(tmp_path / "certificate.pem"), str(tmp_path / "key.pem")
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    audio = sdks("elevenlabs_realtime", server.url, ["One", " is fir", "st.", " Two", " is next."], certificate, key)
    assert_says(decode(audio), "One is first.", "Two is next.")
    with pytest.raises(ClientFailed, match="A lasting fault"):
        sdks("elevenlabs_realtime", server.url, ["This is broken."], certificate, key)
