import struct

import pytest

from testbed.server import eventually
from testbed.sockets import stream_client
from testbed.tone import tone_pcm

LONG = "This sentence goes on for a good while, so that there is time to interrupt it. " * 8


@pytest.fixture
def client(server):
    with stream_client(server) as client:
        yield client


def test_an_utterance_is_started_segmented_and_done(client):
    reply = client.speak("Hello there.", id="a")
    started, segment, done = reply.messages
    assert (started["type"], started["id"], started["format"], started["sample_rate"]) == ("started", "a", "pcm", 24000)
    assert segment == {
        "type": "segment", "id": "a", "text": "Hello there.", "text_start": 0, "text_end": 12, "start_ms": 0,
        "takes": 1, "doubt": None,
    }  # fmt: skip
    assert reply.audio == tone_pcm("Hello there.")
    assert (done["reason"], done["audio_ms"]) == ("complete", round(len(reply.audio) / 48))
    assert done["first_audio_ms"] >= 0


def test_a_sentence_sounds_before_the_text_has_ended(client):
    client.send("start", trim_silence=False)
    for piece in ("One is fir", "st. Tw", "o is nex"):
        client.send("text", text=piece)
    assert client.until("segment").done["text"] == "One is first."
    client.send("text", text="t.")
    client.send("end")
    reply = client.until("done")
    assert reply.audio == tone_pcm("One is first.", "Two is next.")
    (second,) = reply.of_type("segment")
    assert (second["text_start"], second["start_ms"]) == (14, round(len(tone_pcm("One is first.")) / 48))


def test_flush_speaks_an_unfinished_sentence(client):
    client.send("start", id="a")
    client.send("text", id="a", text="No full stop here")
    client.send("flush", id="a")
    assert client.until("segment").done["text"] == "No full stop here"
    client.send("end", id="a")
    assert client.until("done").done["reason"] == "complete"


def test_utterances_are_spoken_in_order(client):
    texts = ["The first and much the longest of them.", "Second.", "Third."]
    for text in texts:
        client.send("speak", text=text)
    replies = [client.until("done") for _ in texts]
    assert [reply.audio for reply in replies] == [tone_pcm(text) for text in texts]
    assert len({reply.done["id"] for reply in replies}) == 3


@pytest.mark.parametrize("wait_for_audio", [False, True])
def test_nothing_of_a_cancelled_utterance_follows_the_acknowledgement(client, wait_for_audio):
    client.send("speak", id="a", text=LONG)
    if wait_for_audio:
        client.until("audio")
    client.send("cancel", id="a")
    client.send("speak", id="b", text="Next.")
    (done,) = client.until("cancelled").of_type("done")
    assert (done["id"], done["reason"]) == ("a", "cancelled")
    after = client.until("done")
    assert after.audio == tone_pcm("Next.")
    assert {message["id"] for message in after.messages} == {"b"}


def test_a_cancel_after_done_says_what_was_heard(client):
    done = client.speak("One two three four five six.", id="a").done
    for played, heard in [(0, ""), (done["audio_ms"] / 2, "One two three"), (10**9, "One two three four five six.")]:
        client.send("cancel", id="a", played_ms=played)
        assert client.receive() == {"type": "cancelled", "id": "a", "heard_text": heard}


def test_a_cancel_without_an_id_stops_everything_and_drops_late_text(client):
    client.send("speak", id="a", text=LONG)
    client.send("start", id="b")
    client.send("cancel")
    client.send("text", id="b", text="Too late.")
    client.send("end", id="b")
    reasons = {done["id"]: done["reason"] for done in client.until("cancelled").of_type("done")}
    assert reasons == {"a": "cancelled", "b": "cancelled"}
    assert [message["type"] for message in client.speak("Next.").messages] == ["started", "segment", "done"]


@pytest.mark.parametrize(
    ("fields", "code", "named"),
    [
        ({"text": "  "}, "empty_text", "empty"),
        ({"text": "🎉 ..."}, "empty_text", "nothing to say"),
        ({}, "invalid_request", "text"),
        ({"text": "Hi.", "voice": "nobody"}, "unknown_voice", "tara"),
        ({"text": "Hi.", "speed": 9}, "invalid_request", "speed"),
        ({"text": "Hi.", "format": "mp3", "sample_rate": 9000}, "invalid_request", "sample_rate"),
        ({"text": "a" * 5001}, "text_too_long", "5000"),
        ({"text": "Mute."}, "no_audio", "without any audio"),
        ({"text": "This one is broken."}, "engine_error", "fault"),
    ],
)
def test_a_failed_utterance_names_the_cause_and_the_next_works(client, fields, code, named):
    client.send("speak", id="a", **fields)
    done = client.until("done").done
    assert (done["id"], done["reason"], done["error"]["code"]) == ("a", "error", code)
    assert named in done["error"]["message"]
    assert client.speak("Next.").audio == tone_pcm("Next.")


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        ("{", "invalid_json"),
        ("[]", "invalid_json"),
        pytest.param("[" * 50_000, "invalid_json", id="deep"),
        (b"\x00", "invalid_json"),
        ('{"type": "sing"}', "unknown_type"),
        ('{"type": ["speak"]}', "unknown_type"),
        ('{"type": "speak", "id": {}, "text": "Hi."}', "invalid_request"),
        ('{"type": "cancel", "played_ms": NaN}', "invalid_request"),
        ('{"type": "text", "text": "Hi."}', "out_of_order"),
        ('{"type": "end", "id": "never"}', "out_of_order"),
    ],
)
def test_a_senseless_message_leaves_the_socket_usable(client, frame, code):
    client.socket.send(frame)
    error = client.receive()
    assert (error["type"], error["code"]) == ("error", code)
    assert client.speak("Next.").audio == tone_pcm("Next.")


def test_streamed_text_has_the_same_length_limit(client):
    client.send("start")
    for _ in range(7):
        client.send("text", text="word " * 200)
    assert client.until("done").done["error"]["code"] == "text_too_long"


def test_a_runaway_is_reported_as_truncated(client):
    assert client.speak("Runaway.").done["reason"] == "truncated"


def test_a_streamed_wav_has_one_header_of_unknown_size(client):
    sentences = ["One.", "Two.", "Three."]
    audio = client.speak(" [pause 0s] ".join(sentences), format="wav").audio
    assert struct.unpack_from("<4sI4s", audio) == (b"RIFF", 0xFFFFFFFF, b"WAVE")
    assert struct.unpack_from("<4sI", audio, 36) == (b"data", 0xFFFFFFFF)
    assert audio[44:] == tone_pcm(*sentences)


def test_leaving_in_mid_stream_frees_the_engine(server):
    before = server.metric("tts_utterances_total", reason="cancelled")
    with stream_client(server) as client:
        client.send("speak", text=LONG)
        client.until("audio")
    eventually(lambda: server.metric("tts_utterances_total", reason="cancelled") == before + 1, timeout=1)
    eventually(lambda: server.metric("tts_engine_requests") == 0, timeout=1)
