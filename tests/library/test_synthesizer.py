import asyncio
import gc
import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import soundfile

from testbed.server import eventually
from testbed.tone import ToneEngine, tone_pcm
from tts_server import AsyncSynthesizer, Synthesizer, TruncationWarning, TTSError

LONG = "This sentence goes on for a good while, so that there is time to interrupt it. " * 50


@pytest.fixture
def engine(use_engine):
    engine = ToneEngine(streams=2)
    use_engine(lambda: engine)
    return engine


@pytest.fixture
def tts(engine):
    with Synthesizer() as tts:
        yield tts


@pytest.mark.slow
def test_importing_the_package_loads_nothing_heavy():
    heavy = {"torch", "vllm", "av", "onnxruntime", "fastapi", "aiohttp", "ray"}
    modules = subprocess.check_output([sys.executable, "-c", "import sys, tts_server; print(*sys.modules)"], text=True)
    assert not heavy & set(modules.split())


def test_save_writes_a_finished_file(tts, tmp_path):
    result = tts.save("Hello there.", tmp_path / "hello.wav", voice="Zoe")
    samples, rate = soundfile.read(tmp_path / "hello.wav", dtype="int16")
    assert (samples.tobytes(), rate) == (tone_pcm("Hello there."), 24_000)
    assert (result.reason, result.duration) == ("complete", len(samples) / rate)
    assert [(segment.text, segment.start, segment.end) for segment in result.segments] == [
        ("Hello there.", 0, result.duration)
    ]


def test_a_failed_save_leaves_no_file(tts, tmp_path):
    with pytest.raises(TTSError, match="fault"):
        tts.save("Fine.\n\nThis is broken.", tmp_path / "a.wav")
    assert not list(tmp_path.iterdir())


def test_truncation_warns_and_the_rest_is_spoken(tts, tmp_path):
    with pytest.warns(TruncationWarning, match="0 to 8") as caught:
        assert tts.save("Runaway.\n\nFine.", tmp_path / "a.wav").reason == "truncated"
        stream = tts.stream("Runaway.\n\nFine.")
        assert b"".join(stream).endswith(tone_pcm("Fine."))
    assert (stream.reason, [warning.filename for warning in caught]) == ("truncated", [__file__] * 2)


def test_audio_flows_while_the_text_is_still_being_written(tts):
    heard = threading.Event()

    def pieces():
        yield from ("One is fir", "st. Two is ")
        assert heard.wait(5)
        yield "next."

    audio = b""
    for chunk in tts.stream(pieces(), trim_silence=False):
        audio += chunk
        heard.set()
    assert audio == tone_pcm("One is first.", "Two is next.")


def test_an_error_in_the_callers_text_reaches_the_caller(tts):
    def pieces():
        yield "Hello. "
        raise KeyError("from the chat model")

    with pytest.raises(KeyError, match="chat model"):
        list(tts.stream(pieces()))


def test_endless_text_is_read_only_as_it_is_needed(tts):
    numbers = itertools.count()
    stream = tts.stream("On and on. " for _ in numbers)
    list(itertools.islice(stream, 20))
    stream.close()
    assert next(numbers) < 20


@pytest.mark.parametrize("how", ["close", "drop"])
def test_closing_or_dropping_a_stream_aborts_it(tts, engine, how):
    engine.cost = 0.5
    stream = tts.stream(LONG)
    next(stream)
    assert engine.in_flight
    if how == "close":
        stream.close()
        assert (stream.reason, list(stream)) == ("cancelled", [])
    del stream
    eventually(lambda: not engine.in_flight, timeout=1)


def test_more_threads_than_streams_each_get_their_own_audio(tts):
    texts = [f"Thread {'x' * number} speaks." for number in range(1, 40)]
    with ThreadPoolExecutor(len(texts)) as pool:
        assert list(pool.map(lambda text: b"".join(tts.stream(text)), texts)) == [tone_pcm(text) for text in texts]


def test_unread_streams_do_not_block_the_next(tts):
    unread = [tts.stream(LONG) for _ in range(3)]
    assert all(next(stream) for stream in unread)
    assert b"".join(tts.stream("Next.")) == tone_pcm("Next.")


async def test_the_sync_class_works_inside_a_running_loop(engine):
    with Synthesizer() as tts:
        assert b"".join(tts.stream("Hello.")) == tone_pcm("Hello.")


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        (" ", {}, "empty_text"),
        (None, {}, "invalid_request"),
        (b"Hi.", {}, "invalid_request"),
        ([1], {}, "invalid_request"),
        ("Hi.", {"voice": "nobody"}, "unknown_voice"),
        ("Hi.", {"sped": 2}, "invalid_request"),
    ],
)
def test_bad_input_is_an_error_with_a_code(tts, text, options, code):
    with pytest.raises(TTSError) as error:
        list(tts.stream(text, **options))
    assert error.value.code == code
    assert b"".join(tts.stream("Next.")) == tone_pcm("Next.")


def test_closing_ends_running_streams_and_refuses_new_ones(tts, engine):
    stream = tts.stream(LONG)
    next(stream)
    tts.close()
    assert engine.closed
    for use in (lambda: list(stream), lambda: tts.stream("Hello.")):
        with pytest.raises(TTSError):
            use()


def test_a_synthesizer_that_is_dropped_frees_its_engine_after_its_streams(engine):
    assert b"".join(Synthesizer().stream("Hello.")) == tone_pcm("Hello.")
    gc.collect()
    eventually(lambda: engine.closed)


async def test_the_async_class_saves_and_streams(engine, tmp_path):
    async def pieces():
        for piece in ("One is fir", "st. Two is next."):
            await asyncio.sleep(0)
            yield piece

    async with AsyncSynthesizer() as tts:
        assert (await tts.save("Hello.", tmp_path / "a.pcm")).reason == "complete"
        stream = tts.stream(pieces(), trim_silence=False)
        assert b"".join([chunk async for chunk in stream]) == tone_pcm("One is first.", "Two is next.")
        assert (stream.reason, len(stream.segments)) == ("complete", 2)
    assert (tmp_path / "a.pcm").read_bytes() == tone_pcm("Hello.")


def test_the_async_class_serves_one_loop_after_another(engine):
    async def speak():
        return b"".join([chunk async for chunk in tts.stream("Hello.")])

    tts = AsyncSynthesizer()
    assert [asyncio.run(speak()), asyncio.run(speak())] == [tone_pcm("Hello.")] * 2
    asyncio.run(tts.close())


async def test_a_cancelled_save_aborts_and_leaves_no_file(engine, tmp_path):
    async with AsyncSynthesizer() as tts:
        engine.cost = 0.5
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(tts.save(LONG, tmp_path / "a.wav"), 0.1)
        eventually(lambda: not engine.in_flight and not list(tmp_path.iterdir()), timeout=1)


def test_results_and_streams_have_their_words(tts, tmp_path):
    text = "Es sind **21** Äpfel."
    result, stream = tts.save(text, tmp_path / "a.wav", language="de"), tts.stream(text, language="de")
    assert stream.words == ()
    assert b"".join(stream) == tone_pcm("Es sind einundzwanzig Äpfel.")
    assert stream.words == result.words
    assert [text[word.text_start : word.text_end] for word in result.words] == ["Es", "sind", "21", "Äpfel"]
    assert 0 <= result.words[0].start < result.words[-1].end <= result.duration


def test_a_language_is_a_code(tts):
    with pytest.raises(TTSError, match="such as de"):
        tts.stream("Hallo.", language="German")


def test_a_stream_can_be_flushed_and_cancelled(tts):
    is_cancelled = threading.Event()

    def pieces():
        yield "One two three four five six"
        stream.flush()
        assert is_cancelled.wait(5)

    stream, audio = tts.stream(pieces()), tone_pcm("One two three four five six.")
    received = b""
    while len(received) < len(audio):
        received += next(stream)
    assert received == audio
    assert stream.cancel(stream.words[2].end) == "One two three"
    is_cancelled.set()
    assert list(stream) == []
    assert stream.cancel(played=60) == "One two three four five six"
    with pytest.raises(TTSError, match="seconds"):
        stream.cancel(-1)


async def test_an_async_stream_can_be_flushed_and_cancelled(engine):
    async def pieces():
        yield LONG[:40]
        await stream.flush()
        await asyncio.Event().wait()

    async with AsyncSynthesizer() as tts:
        stream = tts.stream(pieces())
        await anext(stream)
        assert await stream.cancel(0) == ""
