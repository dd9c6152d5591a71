import threading
import time

import pytest

from testbed.server import eventually
from tests.support.hearing import assert_heard, decode, words, words_heard
from tests.support.stream_client import stream_client
from tests.support.tones import assert_says, seconds_of, tones_in

pytestmark = [pytest.mark.slow, pytest.mark.clients]

ONE, TWO = "Here is the first line.", "And this is the second."
LONG = "This sentence goes on for a good while, so that there is plenty of time to interrupt it."
SERVICES = [
    ("livekit", "elevenlabs"),
    ("livekit", "openai"),
    ("pipecat", "elevenlabs"),
    ("pipecat", "elevenlabs_http"),
    ("pipecat", "openai"),
]


def assert_whole(turn, *sentences):
    assert turn["errors"] == []
    assert_says(decode(turn["audio"], "pcm"), *sentences)
    assert words(turn["said"]) == words(" ".join(sentences))


def seconds_before_the_interruption(turn):
    ((text, seconds),) = tones_in(decode(turn["audio"], "pcm"), LONG)
    assert text == LONG and seconds < seconds_of(LONG) - 2
    return seconds


def assert_knows_where_it_stopped(turn):
    seconds = seconds_before_the_interruption(turn)
    played = words(LONG[: round(len(LONG) * seconds / seconds_of(LONG))])
    said = words(turn["said"])
    assert said and said == words(LONG)[: len(said)]
    assert abs(len(said) - len(played)) <= 2, (said, played)


@pytest.mark.parametrize(("framework", "dialect"), SERVICES)
def test_an_agent_is_interrupted_in_mid_sentence_and_then_speaks_whole_turns(agents, server, framework, dialect):
    turns = [(f"{LONG} {TWO}", 1.8), (f"{ONE} {TWO}", None)]
    interrupted, whole = agents[framework]("converse", dialect, server.url, *turns)
    if dialect == "openai":  # It has no alignment, so the record is the framework's own guess.
        assert seconds_before_the_interruption(interrupted) > 1
        assert "second" not in interrupted["said"]
    else:
        assert_knows_where_it_stopped(interrupted)
    assert_whole(whole, ONE, TWO)
    eventually(lambda: server.metric("tts_active_streams") == 0, timeout=1)


@pytest.mark.parametrize(("framework", "dialect"), SERVICES)
def test_a_turn_with_nothing_to_say_is_no_error(agents, server, framework, dialect):
    nothing, after = agents[framework]("converse", dialect, server.url, ("👍", None), ("Go on.", None))
    assert not any(nothing["audio"])
    assert_whole(after, "Go on.")


def test_pipecat_keeps_a_turn_that_is_queued_beyond_its_three_seconds(agents, server):
    with stream_client(server, max_queue=None) as other:
        other.send("speak", text="[pause 10s]" * 12)
        other.until("started")
        release = threading.Thread(target=release_after_a_long_wait, args=(server, other))
        release.start()
        (turn,) = agents["pipecat"]("converse", "elevenlabs", server.url, (LONG, 1.8))
        release.join()
    assert turn["errors"] == []
    assert not any(turn["audio"][: 2 * 48_000])
    assert_knows_where_it_stopped(turn)


def release_after_a_long_wait(server, other):
    eventually(lambda: server.metric("tts_queue_depth"), timeout=60)
    time.sleep(4.5)
    other.send("cancel")


@pytest.mark.model
def test_piper_is_understood_through_both_dialects(agents, sdks, piper_server):
    text = "Good morning to you all. Shall we go for a long walk in the park before it starts to rain?"
    file = sdks("openai_speech", piper_server.url, text)
    whole, cut = agents["livekit"]("converse", "elevenlabs", piper_server.url, (text, None), (text, 3.5))
    for heard in (words_heard(file), words_heard(whole["audio"], "pcm")):
        assert_heard(heard, text)
    assert words(whole["said"]) == words(text)
    said = words(cut["said"])
    assert 5 < len(said) < len(words(text)) and said == words(text)[: len(said)]
    # Whisper invents an end for a phrase that was cut, so the place is checked by the share of audio that played.
    assert len(" ".join(said)) / len(text) == pytest.approx(len(cut["audio"]) / len(whole["audio"]), abs=0.3)
