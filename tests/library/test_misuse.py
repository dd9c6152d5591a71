import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tts_server import AsyncSynthesizer, OrpheusModel, Synthesizer, TTSError
from tts_server.cli import main

TEXT = "One thing is said. Then another thing is said. " * 6
BAD_NAMES = {"a\0b": "NUL|null", "a\ud800": "surrogates", "x" * 300: "too long"}

FORKING = """
import asyncio, gc, os, sys, threading, time, warnings
from pathlib import Path
import tts_server.speech.service
from testbed.tone import ToneEngine
from tts_server import AsyncSynthesizer, OrpheusModel, Synthesizer, TTSError

warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
if sys.argv[1] == "tone":
    tts_server.speech.service.create_engine = lambda _: ToneEngine()
folder, text = Path(sys.argv[2]), "Hello there."
tts = Synthesizer(engine="piper")
waiting = AsyncSynthesizer(engine="piper") if sys.argv[1] == "tone" else None
stream, go_on = tts.stream(text), threading.Event()
next(stream)
uses = [lambda: tts.save(text, folder / "no.wav"), lambda: tts.stream(text), lambda: next(stream)]
if waiting:
    model, later = OrpheusModel(), waiting.stream(text)
    tokens = model.generate_tokens_sync(text)
    uses += [lambda: model.generate_speech(text), lambda: model.generate_tokens_sync(text), lambda: next(tokens)]
    uses += [lambda: asyncio.run(waiting.save(text, folder / "no.wav")), lambda: asyncio.run(later.__anext__())]

fsync, os.fsync = os.fsync, lambda _: go_on.wait()
saving = threading.Thread(target=tts.save, args=(text, folder / "parent.wav"))
saving.start()
while not list(folder.glob(".*.part")):
    time.sleep(0.01)
os.fsync = fsync if os.fork() == 0 else os.fsync
if not saving.is_alive():
    for use in uses:
        try:
            use()
        except TTSError as error:
            print(error.code)
    stream.close(), tts.close()
    del stream, tts
    gc.collect()
    print(Synthesizer(engine="piper").save(text, folder / "child.wav").reason)
    sys.exit()
print(os.wait()[1])
go_on.set(), saving.join(), list(stream)
print(stream.reason, tts.save(text, folder / "again.wav").reason)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "uses"), [("tone", 8), pytest.param("piper", 3, marks=pytest.mark.model)])
def test_a_fork_is_refused_harms_nothing_and_can_make_its_own(tmp_path, engine, uses):
    run = subprocess.run([sys.executable, "-c", FORKING, engine, tmp_path], capture_output=True, text=True, timeout=120)
    assert (run.stdout.split(), run.stderr) == (["forked"] * uses + ["complete", "0", "complete", "complete"], "")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["again.wav", "child.wav", "parent.wav"]


@pytest.mark.parametrize("in_pieces", [False, True])
def test_threads_share_a_stream(tones, in_pieces):
    def stream():
        return tts.stream(TEXT.partition(" ") if in_pieces else TEXT)

    with Synthesizer() as tts, ThreadPoolExecutor(4) as pool:
        shared = stream()
        shares = list(pool.map(b"".join, [shared] * 4))
        assert (sum(map(len, shares)), shared.reason) == (len(b"".join(stream())), "complete")


def test_threads_share_a_reply_of_tokens(tones, monkeypatch):
    def slow_tokens(*_):
        for number in range(40):
            time.sleep(0.001)
            yield number

    monkeypatch.setattr(OrpheusModel, "_tokens", slow_tokens)
    with closing(OrpheusModel()) as model, ThreadPoolExecutor(4) as pool:
        shares = pool.map(list, [model.generate_tokens_sync("Hello.")] * 4)
        assert sorted(token for share in shares for token in share) == list(range(40))


async def test_tasks_share_a_stream_that_was_made_before_the_engine_was_ready(tones):
    async def length_of(stream):
        return sum([len(chunk) async for chunk in stream])

    tts = AsyncSynthesizer()
    shared = tts.stream(TEXT)
    shares = await asyncio.gather(*(length_of(shared) for _ in range(4)))
    assert (sum(shares), shared.reason) == (await length_of(tts.stream(TEXT)), "complete")
    await tts.close()


@pytest.mark.parametrize(("name", "cause"), [*BAD_NAMES.items(), (3, "not int"), ([], "not list")], ids=range(5))
def test_a_path_that_no_file_can_have_is_explained(tones, name, cause):
    with pytest.raises(TTSError, match=cause):
        Synthesizer(config=name)
    with Synthesizer() as tts, pytest.raises(TTSError, match=cause):
        tts.save("Hello.", name, format="wav")


@pytest.mark.parametrize(("name", "cause"), [("a\0b", "null"), ("x" * 300, "too long"), ("~no one/a", "home")])
def test_a_model_that_no_file_can_be_is_explained(name, cause):
    with pytest.raises(TTSError, match=cause) as caught:
        Synthesizer(engine="piper", model=f"{name}.onnx")
    assert caught.value.code == "model_unavailable"


@pytest.mark.parametrize("name", BAD_NAMES, ids=range(3))
def test_commands_refuse_such_paths(name, capfd):
    for arguments in (["text", "-f", name], ["say", "Hi.", "-o", f"{name}.wav"]):
        assert main([*arguments, "--engine", "piper"]) == 1
        assert capfd.readouterr().err.startswith("tts-server: error: ")


def test_a_path_may_be_bytes_and_may_not_be_the_root(tones, tmp_path):
    with Synthesizer() as tts:
        tts.save("Hello.", bytes(tmp_path / "a.wav"))
        with pytest.raises(TTSError, match="is a folder"):
            tts.save("Hello.", "/", format="wav")
    assert list(tmp_path.iterdir()) == [tmp_path / "a.wav"]


def test_a_prompt_for_tokens_must_be_text(tones):
    with closing(OrpheusModel()) as model, pytest.raises(TTSError, match="must be a str"):
        next(model.generate_tokens_sync(None))
