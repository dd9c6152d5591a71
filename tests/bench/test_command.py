"""`tts-server bench` against real servers, on an engine whose capacity is known."""

import importlib.util
import json
import socket

import pytest

from testbed.server import free_port, running_server
from testbed.tone import ToneEngine, tone
from tests.support.live_app import live_app
from tests.support.service import until
from tts_server.audio.pcm import duration_of
from tts_server.bench.client import CallOutcome, TargetServer, speak
from tts_server.cli import main

KEY = "sesame"
TEXT = "Just a second."
TEXT_SECONDS = duration_of(tone(TEXT))


@pytest.fixture(scope="module")
def server():
    with running_server(tone={"cost": 0.05}, api_keys=KEY) as server:
        yield server


@pytest.fixture
def bench(tmp_path, capsys):
    """Runs the command on these texts, and gives its status, its output and its JSON."""

    def run(url, *flags, texts=TEXT):
        texts_path, json_path = tmp_path / "texts.txt", tmp_path / "figures.json"
        texts_path.write_text(texts)
        status = main(["bench", "--url", url, "-f", str(texts_path), "--json", str(json_path), *map(str, flags)])
        output = "".join(capsys.readouterr())
        return status, output, json.loads(json_path.read_text()) if json_path.exists() else None

    return run


@pytest.mark.parametrize(
    ("flags", "texts", "cause"),
    [
        ([], TEXT, "Check the URL"),
        ([], " \n\n", "one utterance on each line"),
        (["--plot", "figures.doc"], TEXT, ".png, .svg, .pdf"),
        (["--plot", "no/such/folder/figures.png"], TEXT, "Cannot write"),
        (["-f", "no/such/texts"], TEXT, "Cannot read"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(bench, flags, texts, cause):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        status, output, figures = bench(f"http://127.0.0.1:{not_listening.getsockname()[1]}", *flags, texts=texts)
    assert (status, figures) == (1, None)
    assert cause in output


def test_a_plot_without_matplotlib_names_the_extra(bench, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert '".[plot]"' in bench(f"http://127.0.0.1:{free_port()}", "--plot", "figures.png")[1]


@pytest.mark.parametrize(
    "flags", [["--streams", 0], ["--rate", "nan"], ["--duration", -1], ["--streams", 1, "--rate", 1]]
)
def test_a_senseless_load_is_refused(bench, flags):
    with pytest.raises(SystemExit, match="2"):
        bench(f"http://127.0.0.1:{free_port()}", *flags)


@pytest.mark.slow
class TestOnAServer:
    @pytest.mark.parametrize(
        ("text", "outcome", "code"),
        [
            (TEXT, CallOutcome.COMPLETE, ""),
            ("A runaway.", CallOutcome.TRUNCATED, ""),
            ("It is broken now.", CallOutcome.ERROR, "engine_error"),
        ],
    )
    async def test_a_call_ends_as_the_server_says(self, server, text, outcome, code):
        call = await speak(TargetServer.at(server.url, KEY), text)
        assert (call.outcome, call.code) == (outcome, code)

    async def test_leading_silence_delays_sound_but_not_the_first_byte(self, server):
        player = (await speak(TargetServer.at(server.url, KEY), f"[pause 5s] {TEXT}")).player
        assert player.first_audible - player.first_byte == pytest.approx(5)
        assert player.audio_seconds == pytest.approx(5 + TEXT_SECONDS)

    def test_a_wrong_key_or_path_is_explained(self, server, bench):
        assert "--api-key" in bench(server.url)[1]
        assert "--api-key" in bench(server.url, "--api-key", "wrong")[1]
        assert "Check the URL" in bench(f"{server.url}/nothing", "--api-key", KEY)[1]

    def test_a_stream_takes_audio_in_real_time_however_fast_it_comes(self, server, bench, tmp_path, monkeypatch):
        monkeypatch.setenv("TTS_API_KEYS", KEY)
        plot = tmp_path / "figures.svg"
        status, output, figures = bench(server.url, "--streams", 2, "--duration", 2, "--max-wait", 9, "--plot", plot)
        (step,) = figures["steps"]
        assert (status, step["calls"]) == (0, 4)
        assert step["audio_seconds"] == pytest.approx(4 * TEXT_SECONDS, rel=0.2)
        assert KEY not in output + json.dumps(figures)
        assert "first audible, p95" in plot.read_text()

    def test_errors_are_counted_by_code_and_fail_the_command(self, server, bench):
        flags = "--api-key", KEY, "--rate", 20, "--duration", 1
        status, output, figures = bench(server.url, *flags, texts=f"{TEXT}\n<break time='99s'/>")
        (step,) = figures["steps"]
        assert (status, figures["most_held"], step["refused"]) == (1, 0, 0)
        assert 0 < step["errors"]["invalid_request"] < step["calls"]
        assert f"Errors: {step['errors']['invalid_request']} invalid_request." in output


@pytest.mark.slow
def test_the_search_finds_the_engines_capacity(bench):
    # A call holds its place for longer than all streams take to join, so a third finds both places taken.
    engine, text = (
        {"first_chunk_delay": 1.2},
        "Once it has begun, this sentence comes all at once, and none of it is late.",
    )
    with running_server(tone=engine, max_streams=2, max_queue=0) as server:
        status, output, figures = bench(server.url, "--duration", 0.5, "--max-wait", 9, texts=text)
        assert [step["load"] for step in figures["steps"]] == [1, 4, 2, 3]
        assert (status, figures["most_held"]) == (0, 2), output
        assert sum(step["refused"] for step in figures["steps"]) == server.metric("tts_refused_total")


@pytest.mark.slow
async def test_a_slow_or_stalled_server_is_measured_in_bounded_time():
    async with live_app(ToneEngine(cost=1.5)) as server:
        slow = await speak(
            TargetServer.at(server.url), "This is made more slowly than it is played.", hang_up_after=2, grace=1.0
        )
        assert slow.outcome is CallOutcome.HUNG_UP
        assert slow.player.late_chunks > slow.player.on_time_chunks
        await until(lambda: server.metric("tts_active_streams") == 0)

        stalled = await speak(TargetServer.at(server.url), "Now freeze.", hang_up_after=2, grace=1.0)
        assert (stalled.outcome, stalled.player.gap_seconds > 1) == (CallOutcome.HUNG_UP, True)
        assert (await speak(TargetServer.at(server.url), TEXT, hang_up_after=0, grace=1.0)).code == "timeout"
