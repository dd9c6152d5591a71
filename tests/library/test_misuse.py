import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from testbed.tone import ToneEngine
from tests.support.service import until
from tts_server import AsyncSynthesizer, OrpheusModel, Synthesizer, TTSError
from tts_server.cli import main
from tts_server.utils.aio import in_daemon_thread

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


FORKING_AT_THE_WORST_MOMENT = """
import faulthandler, os, sys, threading, warnings
from testbed.tone import ToneEngine
from tts_server import Synthesizer, speech
from tts_server.utils import aio, forks

warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
speech.service.create_engine = lambda _: ToneEngine()
tts = Synthesizer()

def fork_while(work, is_the_moment):
    reached, go_on = threading.Event(), threading.Event()

    def stop_at_the_moment(frame, event, _):
        if event == "call" and is_the_moment(frame.f_code):
            reached.set(), go_on.wait()

    thread = threading.Thread(target=lambda: (sys.setprofile(stop_at_the_moment), work()))
    thread.start(), reached.wait()
    if os.fork() == 0:
        faulthandler.dump_traceback_later(20, exit=True)  # Its thread also takes the id of the one that was lost.
        print(Synthesizer().save("Hello there.", sys.argv[1]).reason, flush=True)
        os._exit(0)
    os.wait(), go_on.set(), thread.join()

def use_a_cached_property():
    import asyncio
    asyncio.run(aio.Notifier().until(lambda: False, timeout=0))

fork_while(lambda: __import__("tts_server.audio.ffmpeg"), lambda code: code.co_filename.endswith("av/__init__.py"))
fork_while(use_a_cached_property, lambda code: code.co_qualname == "Notifier._loop")

lock, forking, calls = forks.fork_safe_lock(), threading.Event(), []
os.register_at_fork(before=forking.set)
lock.acquire()
threading.Thread(target=lambda: (forking.wait(), calls.append("ended"), lock.release())).start()
if os.fork() == 0:
    print(*calls, lock.locked(), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.slow
def test_a_fork_inherits_no_lock_that_another_thread_held(tmp_path):
    command = [sys.executable, "-c", FORKING_AT_THE_WORST_MOMENT, tmp_path / "child.mp3"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (run.stdout.split(), run.stderr) == (["complete"] * 2 + ["ended", "False"], "")


class LoopEndingEngine(ToneEngine):
    """Ends its event loop in mid-segment, if the text says how."""

    async def speak(self, request, feedback):
        loop = asyncio.get_running_loop()
        ends = {"Exit.": sys.exit, "Stop.": loop.stop, "Cancel.": lambda: [t.cancel() for t in asyncio.all_tasks()]}
        if request.text in ends:
            loop.call_soon(ends[request.text])
            await asyncio.Future()
        async for samples in super().speak(request, feedback):
            yield samples


@pytest.mark.parametrize(
    ("use", "text"), [("save", "Exit."), ("save_book", "Stop."), ("stream", "Cancel."), ("pieces", "Exit.")]
)
@pytest.mark.parametrize("kind", [Synthesizer, AsyncSynthesizer])
async def test_no_call_waits_on_a_loop_that_has_ended(use_engine, tmp_path, kind, use, text):
    async def finish(method, *arguments):
        if kind is Synthesizer:
            return await in_daemon_thread(lambda: list(method(*arguments)))
        result = method(*arguments)
        return [chunk async for chunk in result] if method == tts.stream else await result

    engine = LoopEndingEngine()
    use_engine(lambda: engine)
    tts, book, out = kind(), tmp_path / "book.txt", tmp_path / "out.wav"
    book.write_text(text)
    call = {
        "save": (tts.save, text, out),
        "save_book": (tts.save_book, book, out),
        "stream": (tts.stream, text),
        "pieces": (tts.stream, [text]),
    }[use]
    for _ in ("while it ends", "afterwards"):
        with pytest.raises(TTSError, match=r"closed.*Make a new one") as caught:
            await asyncio.wait_for(finish(*call), 20)
        assert caught.value.code == "closed"
    await until(lambda: engine.closed)
    await (tts.close() if kind is AsyncSynthesizer else asyncio.to_thread(tts.close))
    assert not out.exists()


def test_a_loop_that_ends_while_loading_is_explained(use_engine):
    class Exiting(ToneEngine):
        async def start(self, report):
            sys.exit("no licence")

    use_engine(Exiting)
    with pytest.raises(TTSError, match=r"SystemExit\('no licence'\)"):
        Synthesizer()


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
