import asyncio
import re
import threading
import time

import pytest

from testbed.server import eventually
from testbed.sockets import stream_client
from tests.api.doors import engine_speaking, said
from tests.clients.conftest import KEY, ClientFailed
from tests.support.hearing import assert_heard, decode, words, words_heard
from tests.support.live_app import live_app
from tests.support.tones import assert_says, seconds_of, tones_in

pytestmark = [pytest.mark.slow, pytest.mark.clients]

ONE, TWO = "Here is the first line.", "And this is the second."
LONG = "This sentence goes on for a good while, so that there is plenty of time to interrupt it."
SERVICES = [
    ("livekit", "cartesia"),
    ("livekit", "deepgram"),
    ("livekit", "elevenlabs"),
    ("livekit", "openai"),
    ("pipecat", "cartesia"),
    ("pipecat", "cartesia_http"),
    ("pipecat", "deepgram"),
    ("pipecat", "deepgram_http"),
    ("pipecat", "elevenlabs"),
    ("pipecat", "elevenlabs_http"),
    ("pipecat", "openai"),
]
WITH_WORD_TIMES = ("cartesia", "elevenlabs", "elevenlabs_http")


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
    assert abs(len(said) - len(played)) <= 1, (said, played)


@pytest.mark.parametrize(("framework", "dialect"), SERVICES)
def test_an_agent_is_interrupted_in_mid_sentence_and_then_speaks_whole_turns(
    agents, server, keyed_server, framework, dialect
):
    if dialect == "cartesia_http":  # It plays nothing until a sentence is whole, and waits only 3 s for that.
        server = keyed_server
    turns = [(f"{LONG} {TWO}", 1.8), (f"{ONE} {TWO}", None)]
    interrupted, whole = agents[framework]("converse", dialect, server.url, *turns, key=KEY)
    if dialect in WITH_WORD_TIMES:
        assert_knows_where_it_stopped(interrupted)
    else:  # The record is the framework's own guess. On Deepgram's socket, Pipecat records text as it sends it.
        assert seconds_before_the_interruption(interrupted) > 1
        assert "second" not in interrupted["said"] or (framework, dialect) == ("pipecat", "deepgram")
    assert_whole(whole, ONE, TWO)
    eventually(lambda: server.metric("tts_active_streams") == 0, timeout=1)


@pytest.mark.parametrize(("framework", "dialect"), SERVICES)
def test_a_turn_with_nothing_to_say_is_no_error(agents, server, framework, dialect):
    nothing, after = agents[framework]("converse", dialect, server.url, ("👍", None), ("Go on.", None))
    assert not any(nothing["audio"])
    assert_whole(after, "Go on.")


@pytest.mark.parametrize("framework", ["livekit", "pipecat"])
def test_the_record_of_a_cartesia_turn_keeps_spelling_and_punctuation(agents, keyed_server, framework):
    text = 'Yes, "$4" (net). OK, Al?'
    (turn,) = agents[framework]("converse", "cartesia", keyed_server.url, (text, None), key=KEY)
    assert (turn["said"].strip(), turn["errors"]) == (text, [])


@pytest.mark.parametrize("framework", ["livekit", "pipecat"])
async def test_a_plugin_s_defaults_leave_a_voice_its_language_and_a_wrong_tag_ends_no_turn(agents, framework):
    text = 'Son 25. <prosody rate="warp">Sí.</prosody>'
    async with live_app(engine_speaking("es_ES")) as app:
        for dialect in ("cartesia", "deepgram", "elevenlabs"):
            (turn,) = await asyncio.to_thread(agents[framework], "converse", dialect, app.url, (text, None))
            assert (said(app), turn["errors"]) == ("Son veinticinco. | Sí.", []), dialect


def test_pipecat_records_a_turn_with_cartesias_tags(agents, keyed_server):
    text = 'It is <spell>A1</spell>. So <break time="0.1s" /> go on.'
    (turn,) = agents["pipecat"]("converse", "cartesia", keyed_server.url, (text, None), key=KEY)
    assert (re.sub(r"<[^>]*>", "", turn["said"]).split(), turn["errors"]) == (
        ["It", "is", "A1.", "So", "go", "on."],
        [],
    )


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("dialect", ["cartesia", "deepgram"])
def test_livekit_needs_the_key_and_raises_when_the_engine_fails(agents, keyed_server, dialect, streamed):
    def synthesize(key, text):
        return agents["livekit"]("synthesize", dialect, keyed_server.url, key, text, streamed=streamed)

    with pytest.raises(ClientFailed, match=r"APIStatusError.*status_code=401"):
        synthesize("wrong", ONE)
    with pytest.raises(
        ClientFailed, match="(Cartesia|Deepgram TTS) returned error" if streamed else "APIConnectionError"
    ):
        synthesize(KEY, "This is broken.")
    assert_says(decode(synthesize(KEY, ONE), "pcm"), ONE)


def test_pipecat_needs_the_key(agents, keyed_server):
    dialects = ["cartesia", "cartesia_http", "deepgram", "deepgram_http"]
    conversations = agents["pipecat"]("converse_side_by_side", keyed_server.url, "wrong", dialects, ("Hi.", None))
    for dialect, (refused,) in conversations.items():
        assert not refused["audio"] and "401" in refused["errors"][0], dialect


def test_pipecat_reports_a_failing_engine_and_goes_on(agents, keyed_server):
    causes = dict.fromkeys(["cartesia", "deepgram", "elevenlabs"], "A lasting fault")
    causes |= dict.fromkeys(["cartesia_http", "deepgram_http", "elevenlabs_http"], "payload is not completed")
    turns = [("Broken.", None), ("Go on.", None)]
    conversations = agents["pipecat"]("converse_side_by_side", keyed_server.url, KEY, list(causes), *turns)
    for dialect, (failed, after) in conversations.items():
        assert causes[dialect] in failed["errors"][0], dialect
        assert_whole({**after, "errors": after["errors"][len(failed["errors"]) :]}, "Go on.")


@pytest.mark.parametrize("framework", ["livekit", "pipecat"])
@pytest.mark.parametrize("dialect", ["cartesia", "deepgram", "elevenlabs"])
def test_a_turn_that_fails_midway_raises_and_records_no_unspoken_word(agents, server, framework, dialect):
    (turn,) = agents[framework]("converse", dialect, server.url, (f"{ONE} Broken it is. {TWO}", None))
    assert turn["errors"]
    if dialect in WITH_WORD_TIMES:  # Without them, a framework cannot know what was said.
        said = words(turn["said"])
        assert said == words(f"{ONE} Broken")[: len(said)]
        assert said or framework == "livekit"  # It records nothing of a failed turn.


@pytest.mark.parametrize("language", ["en", "ko"])
def test_livekit_gets_elevenlabs_word_times_from_either_alignment_field(agents, server, language):
    starts = agents["livekit"]("word_starts", server.url, f"{ONE} {TWO}", language)
    assert starts["And"] == pytest.approx(seconds_of(ONE) + 0.25, abs=0.01)


def test_pipecat_with_a_dictionary_knows_where_an_elevenlabs_turn_stopped(agents, server):
    first = seconds_of(ONE) + 0.25  # The two clocks part only after the first sentence and its pause.
    (turn,) = agents["pipecat"]("converse", "elevenlabs", server.url, (f"{ONE} {LONG}", first + 1.8), dictionary="none")
    rest = {"audio": turn["audio"][2 * round(first * 24_000) :], "said": turn["said"].partition(ONE)[2]}
    assert_knows_where_it_stopped(rest)


@pytest.mark.parametrize("dialect", ["cartesia", "elevenlabs"])
def test_pipecat_keeps_its_place_after_text_that_is_not_spoken(agents, server, dialect):
    thought = "<think>They want a long one. Let me see what I can do. Yes.</think>"
    (turn,) = agents["pipecat"]("converse", dialect, server.url, (f"{thought} {LONG} {TWO}", 1.8))
    assert_knows_where_it_stopped({**turn, "said": turn["said"].partition("</think>")[2]})


@pytest.mark.parametrize("dialect", ["cartesia", "elevenlabs"])
def test_pipecat_keeps_a_turn_that_is_queued_beyond_its_three_seconds(agents, server, dialect):
    with stream_client(server, max_queue=None) as other:
        other.send("speak", text="[pause 10s]" * 12)
        other.until("started")
        release = threading.Thread(target=release_after_a_long_wait, args=(server, other))
        release.start()
        (turn,) = agents["pipecat"]("converse", dialect, server.url, (LONG, 1.8))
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
