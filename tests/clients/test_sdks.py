import base64
import subprocess
from itertools import groupby

import numpy as np
import pytest

from testbed.server import eventually
from testbed.tone import tone_pcm
from tests.clients.conftest import KEY, ClientFailed
from tests.support.hearing import decode
from tests.support.tones import assert_says, seconds_of
from tts_server.audio.pcm import to_pcm16

pytestmark = [pytest.mark.slow, pytest.mark.clients]

HELLO = "Hi there."
LONG = "This sentence goes on for a good while, so that there is time to stop in the middle of it"


@pytest.mark.parametrize("sdk", ["openai", "elevenlabs", "cartesia", "deepgram"])
def test_the_sample_saves_a_greeting(sdks, server, tmp_path, sdk):
    sdks("save_greeting", sdk, server.url, str(tmp_path / "hello.mp3"))
    assert_says(decode((tmp_path / "hello.mp3").read_bytes()), "Good morning to you.")


@pytest.mark.parametrize("format", ["mp3", "opus", "aac", "flac", "wav", "pcm"])
def test_openai_gets_each_format(sdks, server, format):
    assert_says(decode(sdks("openai_speech", server.url, HELLO, response_format=format), format), HELLO)


def test_openai_gets_a_finished_file(sdks, server):
    wav = sdks("openai_speech", server.url, HELLO, response_format="wav", extra_body={"stream": False})
    assert int.from_bytes(wav[4:8], "little") == len(wav) - 8 and wav.endswith(tone_pcm(HELLO))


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
    assert lists["one voice"] == "tara"


def test_elevenlabs_converts(sdks, server):
    assert_says(decode(b"".join(sdks("elevenlabs_speech", server.url, "convert", HELLO))), HELLO)


@pytest.mark.parametrize("method", ["convert", "stream", "convert_with_timestamps", "stream_with_timestamps"])
def test_elevenlabs_gets_a_dialogue(sdks, server, method):
    inputs = [(HELLO, "JBFqnCBsd6RMkjVDRZzb"), ("Who is it?", "leo")]
    pieces = sdks("elevenlabs_dialogue", server.url, method, inputs)
    if method.endswith("timestamps"):
        voices = (part["voice_id"] for piece in pieces for part in piece["voice_segments"])
        assert [voice for voice, _ in groupby(voices)] == [voice for _, voice in inputs]
        pieces = [base64.b64decode(piece["audio_base64"]) for piece in pieces]
    assert_says(decode(b"".join(pieces)), HELLO, "Who is it?")
    with pytest.raises(ClientFailed, match=r"status_code: 400.*voice_not_found"):
        sdks("elevenlabs_dialogue", server.url, method, [(HELLO, "leo"), (HELLO, "nobody")])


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


@pytest.mark.parametrize("sdk", ["cartesia", "deepgram"])
def test_bytes_need_the_key_and_raise_when_the_engine_fails(sdks, keyed_server, sdk):
    assert sdks(f"{sdk}_bytes", keyed_server.url, KEY, HELLO) == tone_pcm(HELLO)
    with pytest.raises(ClientFailed, match=r"401.*invalid_api_key"):
        sdks(f"{sdk}_bytes", keyed_server.url, "wrong", HELLO)
    with pytest.raises(ClientFailed, match=r"502.*no_audio"):
        sdks(f"{sdk}_bytes", keyed_server.url, KEY, "Mute.")
    with pytest.raises(ClientFailed, match="incomplete chunked read"):
        sdks(f"{sdk}_bytes", keyed_server.url, KEY, "This is broken.")


@pytest.mark.parametrize("function", ["cartesia_contexts", "deepgram_socket"])
def test_a_socket_needs_the_key(sdks, keyed_server, function):
    with pytest.raises(ClientFailed, match="401"):
        sdks(function, keyed_server.url, "wrong")


def test_cartesia_pages_through_the_voices(sdks, server):
    assert sdks("cartesia_voices", server.url) == (["tara", "leah", "jess", "leo", "dan", "mia", "zac", "zoe"], "en")


def cartesia_audio(replies):
    return b"".join(base64.b64decode(reply["data"]) for reply in replies if reply["type"] == "chunk")


def test_cartesia_gets_events_with_word_times(sdks, keyed_server):
    events = sdks("cartesia_events", keyed_server.url, KEY, HELLO)
    assert (cartesia_audio(events), events[-1]["type"]) == (tone_pcm(HELLO), "done")
    timed = [event["word_timestamps"] for event in events if event["type"] == "timestamps"]
    assert [word for each in timed for word in each["words"]] == ["Hi", "there."]


def test_cartesia_speaks_a_whole_context_after_a_cancel_and_a_failure(sdks, keyed_server):
    turns = [[f"{LONG}.", None, ...], ["This is broken.", None, "Never said."], ["Hi th", "ere.", None, " Go on."]]
    cancelled, failed, whole = sdks("cartesia_contexts", keyed_server.url, KEY, *turns)
    assert cancelled[0]["type"] == "chunk"
    assert (failed[-1]["type"], failed[-1]["message"]) == ("error", "A lasting fault.")
    assert [kind for kind, _ in groupby(reply["type"] for reply in whole)] == ["chunk", "flush_done", "chunk", "done"]
    floats_at_44100 = np.frombuffer(cartesia_audio(whole), "<f4")
    assert_says(decode(to_pcm16(floats_at_44100), "pcm", 44_100), HELLO, "Go on.")
    eventually(lambda: keyed_server.metric("tts_engine_requests") == 0, timeout=1)


def test_deepgram_speaks_a_whole_turn_after_a_clear_and_a_failure(sdks, keyed_server):
    frames = sdks("deepgram_socket", keyed_server.url, KEY, f"{LONG}...", "This is broken.", HELLO)
    messages = [frame for frame in frames if isinstance(frame, dict)]
    assert [message["type"] for message in messages] == ["Metadata", "Cleared", "Warning", "Flushed", "Flushed"]
    assert messages[2]["description"] == "A lasting fault."
    assert b"".join(frames[frames.index(messages[3]) + 1 : -1]) == tone_pcm(HELLO)
