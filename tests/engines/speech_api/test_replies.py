"""Each way that a server may send audio, or fail to."""

import asyncio

import pytest

from tests.engines.speech_api.servers import (
    DROP,
    HANG,
    Kokoro,
    Omni,
    Omni030,
    Peer,
    Sent,
    Strict,
    cut,
    delta,
    event,
    events,
    pcm,
    refusal,
    streamed_wav,
    wav,
)
from tests.engines.speech_api.speaking import TEXT, assert_is_the_sound, chunks_of, say
from tests.support.service import until
from tts_server.engines.base import BudgetExhausted
from tts_server.errors import EngineError, EngineUnavailable

EVENTS = {"response_format": "pcm", "stream_format": "sse"}


@pytest.mark.parametrize(
    ("peer", "asked"),
    [
        (Omni(), EVENTS),
        (Omni(44_100), EVENTS),
        (Omni(48_000, channels=2), EVENTS),
        (Kokoro(), EVENTS),
        (Strict(), {"response_format": "pcm"}),
        (Strict(formats=["wav"]), {"response_format": "wav"}),
    ],
)
async def test_each_peer_is_asked_in_its_best_form_and_heard_at_its_true_pitch(started, peer, asked):
    assert_is_the_sound(await say(await started(peer)))
    body = peer.bodies[-1]
    assert {name: body[name] for name in body.keys() - {"model", "input", "voice"}} == asked


async def test_a_rate_in_the_headers_needs_no_second_request(started):
    engine = await started(peer := Omni(48_000, channels=2), engine_args={"stream_format": "audio"})
    assert_is_the_sound(await say(engine))
    assert len(peer.bodies) == 1


async def test_each_voices_rate_is_asked_for_once(started):
    engine = await started(peer := Strict())
    for voice in ("low", "medium", "low", "medium"):
        assert_is_the_sound(await say(engine, voice))
    assert [body["voice"] for body in peer.bodies if body["response_format"] == "wav"] == ["low", "medium"]


async def test_a_rate_that_is_never_told_is_assumed_aloud_or_configured(started, caplog):
    engine = await started(peer := Peer(), engine_args={"sample_rate": 16_000})
    peer.reply = Sent("audio/pcm", [pcm(16_000)])
    assert_is_the_sound(await say(engine))
    assert "assumed" not in caplog.text
    assert_is_the_sound(await say(await started(Peer())))
    assert "24000 Hz is assumed" in caplog.text


@pytest.mark.parametrize(
    "reply",
    [
        Sent("audio/pcm", cut(wav(32_000))),
        Sent("audio/wav", cut(wav(32_000, 2, "FLOAT"))),
        Sent("audio/x-wav", cut(wav(32_000, 2, format="WAVEX"))),
        Sent("audio/wav", cut(streamed_wav(32_000))),
        Sent("audio/wav", [wav()[:40] + bytes(4), pcm()]),
        Sent("audio/wav", [wav() + b"LIST\x03\x00\x00\x00abc\x00" + b"id3 \x02\x00\x00\x00ab"]),
        Sent("audio/wav", [wav(part=slice(5_000)), wav(part=slice(5_000, None))]),
        events(*map(delta, cut(streamed_wav(32_000))), event("done")),
        events(event("info"), b": waiting\n\n", *map(delta, cut(pcm())), event("done"), b"data: [DONE]\n\n"),
    ],
    ids=["mislabelled", "float", "extensible", "endless", "size 0", "trailer", "two files", "in events", "OpenAI"],
)
async def test_audio_is_read_whatever_was_asked_for(started, reply):
    engine = await started(peer := Omni())
    peer.reply = reply
    assert_is_the_sound(await say(engine))


@pytest.mark.parametrize(
    "reply",
    [
        events(delta(pcm(44_100), sample_rate=44_100), event("done", truncated=True)),
        events(delta(pcm()), event("done", finish_reason="truncated")),
        Sent("audio/wav", [wav()], {"x-audio-truncated": "true"}),
        Sent("audio/pcm", [pcm(), pcm(), HANG]),
    ],
    ids=["event", "finish_reason", "header", "runaway"],
)
async def test_speech_that_is_cut_short_is_given_and_then_reported(started, reply):
    engine = await started(peer := Omni())
    peer.reply, heard = reply, []
    with pytest.raises(BudgetExhausted):
        await say(engine, into=heard, max_seconds=1.5)
    assert sum(map(len, heard)) == (36_000 if HANG in reply.steps else 24_000)
    await until(lambda: not peer.speaking)


@pytest.mark.parametrize("task", ["CustomVoice", "Base"])
async def test_a_reply_that_reaches_its_limit_of_tokens_is_cut_short_though_no_reason_is_given(started, task):
    engine, heard = await started(Omni030(), engine_args={"task_type": task, "max_new_tokens": 6}), []
    with pytest.raises(BudgetExhausted):
        await say(engine, into=heard)
    assert sum(map(len, heard)) == 12_000
    assert_is_the_sound(await say(await started(Omni030(), engine_args={"task_type": task, "max_new_tokens": 13})))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (refusal(400, f"{TEXT} Instructions are not supported."), r"status 400.* mentions instructions\."),
        (refusal(400, "task_type must be Base"), r"mentions task_type\."),
        (refusal(400, "Base task requires 'ref_audio'"), "mentions ref_audio.* custom_voices"),
        (refusal(500, TEXT), "status 500.* see its log"),
        (refusal(200, TEXT), "no stream"),
        (refusal(429, TEXT), "Lower max_streams"),
        (refusal(503, TEXT), "broke off"),
        (events(delta(pcm()), event("error", error={"message": TEXT, "code": 500})), "failed in mid-reply"),
        (events(delta(pcm()), event("error")), "broke off"),
        (events(delta(pcm())), "broke off"),
        (Sent("audio/pcm", [pcm(), DROP]), "broke off"),
        (events(event("delta", audio="not base64!")), "not base64"),
        (events(delta(pcm(), sample_rate=0)), "rate of 0 Hz"),
        (events(delta(pcm(), sample_rate=24_000), delta(pcm(), sample_rate=8_000)), "change in mid-reply"),
        (Sent("audio/pcm", [pcm()], {"X-Sample-Rate": "24000", "X-Channels": "9"}), "9 channels"),
        (Sent("audio/pcm", [pcm()], {"x-audio-sample-rate": "fast"}), "not a number"),
        (Sent("audio/pcm", [pcm()], {"x-audio-sample-rate": "24000", "x-audio-channels": "0"}), "0 channels"),
        (Sent("audio/mpeg", [wav(format="MP3", subtype=None)]), "sent audio/mpeg"),
        (Sent("application/octet-stream", cut(wav(format="FLAC"))), "compressed audio"),
        (Sent("text/html", [TEXT.encode()]), "text in place of audio"),
        (Sent("audio/wav", [wav(subtype="PCM_24")]), "24-bit"),
        (Sent("audio/wav", [wav()[:12] + wav()[36:]]), "damaged WAV"),
        (Sent("audio/wav", [wav(), pcm()]), "damaged WAV"),
    ],
)
async def test_a_bad_reply_fails_one_segment_and_names_its_cause(started, reply, cause):
    engine = await started(peer := Omni(), engine_args={"task_type": "CustomVoice"})
    peer.reply = reply
    with pytest.raises(EngineError, match=cause) as caught:
        await say(engine)
    assert caught.value.code == "engine_error"
    assert "private" not in str(caught.value)
    peer.reply = None
    assert_is_the_sound(await say(engine))


async def test_audio_comes_before_the_reply_ends_and_closing_hangs_up(started):
    engine = await started(peer := Omni())
    peer.reply = events(delta(pcm()), HANG)
    chunks = chunks_of(engine)
    assert_is_the_sound(await anext(chunks))
    assert peer.speaking
    await chunks.aclose()
    await until(lambda: not peer.speaking)


@pytest.mark.parametrize("reply", [events(delta(pcm()), HANG), Sent("audio/pcm", [pcm(), HANG])])
async def test_a_reply_that_stalls_meets_its_deadline(started, reply):
    engine = await started(peer := Omni(), stall_timeout=0.2)
    peer.reply = reply
    with pytest.raises(EngineUnavailable, match="stopped answering"):
        await say(engine)


async def test_no_more_than_max_streams_are_sent_at_once(started):
    engine = await started(peer := Omni(), max_streams=1)
    peer.reply = events(delta(pcm()), HANG)
    await anext(first := chunks_of(engine))
    peer.reply = None
    second = asyncio.create_task(say(engine))
    assert not (await asyncio.wait([second], timeout=0.05))[0]
    await first.aclose()
    assert_is_the_sound(await second)
