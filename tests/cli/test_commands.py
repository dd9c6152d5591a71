import io
import json
import re
import signal

import pytest
import soundfile

from testbed.server import command
from testbed.tone import ToneEngine, tone_pcm
from tests.support.hearing import pcm_of
from tests.support.programs import interrupt
from tts_server.cli import main
from tts_server.config.settings import Settings


@pytest.fixture(autouse=True)
def engine(use_engine, monkeypatch, tmp_path):
    engine = ToneEngine()
    use_engine(lambda: engine)
    monkeypatch.chdir(tmp_path)
    return engine


def test_say_writes_a_file_and_passes_options_on(engine):
    assert main(["say", "It costs $4.", "-o", "a.flac", "--seed", "3", "--no-normalize-text"]) == 0
    assert (soundfile.info("a.flac").format, pcm_of("a.flac")) == ("FLAC", tone_pcm("It costs $4."))
    assert engine.requests[-1].sampling.seed == 3


def test_say_reads_standard_input_and_streams_to_a_pipe(monkeypatch, capsysbinary):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("Hello.".encode("utf-16"))))
    assert main(["say", "-o", "-"]) == 0
    output = capsysbinary.readouterr().out
    assert (output[:4], output[44:]) == (b"RIFF", tone_pcm("Hello."))


def test_say_prints_the_words_times(capsys):
    assert main(["say", "It costs $4.", "--timestamps"]) == 0
    assert [word["text"] for word in json.loads(capsys.readouterr().out)["words"]] == ["It", "costs", "$4"]
    assert main(["say", "Hi.", "--timestamps", "-o", "-"]) != 0
    assert "standard output" in capsys.readouterr().err


def test_say_reads_numbers_in_the_language_that_it_is_given(engine):
    assert main(["say", "Es sind 21.", "--language", "de"]) == 0
    assert engine.requests[-1].text == "Es sind einundzwanzig."


def test_a_long_file_gets_a_progress_bar_and_captions(tmp_path, capsys):
    (tmp_path / "book.md").write_text("# Title\n\n" + "A line of the book. " * 30)
    assert main(["say", "--file", "book.md", "--captions", "book.srt"]) == 0
    assert "100%" in capsys.readouterr().err
    assert pcm_of("speech.wav").startswith(tone_pcm("Title."))
    assert (tmp_path / "book.srt").read_text().startswith("1\n00:00:00,000 --> ")


@pytest.mark.parametrize(("seconds", "segments"), [(14, 1), (3, 2)])
def test_segments_are_as_long_as_the_engine_likes_them(engine, seconds, segments):
    # Each sentence takes between two and three seconds.
    engine.segment_seconds = seconds
    sentence = "This is a sentence of a middling kind."
    assert main(["say", f"{sentence} {sentence}"]) == 0
    assert sum(sentence in request.text for request in engine.requests) == segments


def test_truncation_is_reported(capsys):
    assert main(["say", "Runaway."]) == 0
    assert "warning: truncated" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([" "], "empty"),
        (["Hi.", "-o", "a.txt"], ".wav"),
        (["Hi.", "-o", "missing/a.wav"], "Cannot write missing/a.wav"),
        (["Hi.", "--captions", "a.txt"], ".srt"),
        (["Hi.", "--speed", "fast"], "speed"),
        (["Hi.", "--max-streams", "0"], "max_streams"),
        (["Hi.", "--config", "missing.toml"], "missing.toml"),
        (["--file", "missing.txt"], "missing.txt"),
        (["--file", "book.pdf"], "PDF"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_is_loaded(engine, tmp_path, capsys, arguments, named):
    (tmp_path / "book.pdf").write_bytes(b"%PDF-1.7\n")
    assert main(["say", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("tts-server: error: ")
    assert named in line
    assert not engine.requests


@pytest.mark.slow
@pytest.mark.parametrize(("interruption", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_say_leaves_no_file(tmp_path, interruption, status):
    def has_written():
        return any(path.stat().st_size for path in list(tmp_path.iterdir()) if path.exists())

    say = command("say", "Once. [pause 0s] " + "A long story. " * 30, tone={"cost": 0.9})
    assert (interrupt(say, interruption, has_written), list(tmp_path.iterdir())) == (status, [])


def test_text_shows_what_will_be_said(tmp_path, capsys):
    (tmp_path / "tts.toml").write_text('[pronunciations]\nSQL = "sequel"')
    assert main(["text", "It costs $4. [pause 1s] Ask **SQL**.", "--config", "tts.toml"]) == 0
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()] == [
        {"text": "It costs $4.", "spoken": "It costs four dollars."},
        {"text": "Ask **SQL**.", "spoken": "Ask sequel."},
    ]


def test_text_shows_the_voice_where_the_text_sets_one(capsys):
    flags = ["--voices", "tara,leo,mia", "--engine", "remote", "--cast", '{"Ann": "Mia"}', "--dialogue-voice", "leo"]
    assert main(["text", 'Ann: Hi.\n\n"Go," he said.', *flags]) == 0
    assert [json.loads(line).get("voice") for line in capsys.readouterr().out.splitlines()] == ["mia", "leo", None]


def test_output_is_utf_8_in_any_locale(monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", output)
    assert main(["text", "Zoë left."]) == 0
    assert json.loads(output.buffer.getvalue())["spoken"] == "Zoë left."


def test_voices_lists_a_models_table_without_loading_it(capsys):
    assert main(["voices", "--model", "canopylabs/3b-de-ft-research_release"]) == 0
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()] == [
        ["jana", "de"],
        ["thomas", "de"],
        ["max", "de"],
    ]


@pytest.mark.parametrize(
    ("command", "first"),
    [("say", "--file --output --speed --model --voice"), ("serve", "--config --model --host --port --api-keys")],
)
def test_the_help_opens_with_the_five_flags_that_matter(command, first, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    top = capsys.readouterr().out.partition("options:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^  (?:-\w(?: \w+)?, )?(--[\w-]+)", top, re.MULTILINE) == ["--help", *first.split()]


@pytest.mark.parametrize(
    "words", ["say --max-buffer-ms 1", "say --port 1", "voices --wyoming-port 1", "books --model a"]
)
def test_a_flag_that_would_do_nothing_is_refused(words, capsys):
    with pytest.raises(SystemExit):
        main(words.split())
    assert f"unrecognized arguments: {words.split()[1]}" in capsys.readouterr().err


def test_serve_explains_every_setting_and_say_only_names_the_rarer_ones(capsys):
    shown = {}
    for name in ("serve", "say"):
        with pytest.raises(SystemExit):
            main([name, "--help"])
        shown[name] = capsys.readouterr().out
    assert all(f"  --{name.replace('_', '-')}" in shown["serve"] for name in Settings.model_fields)
    assert "codec_device" in shown["say"]
    assert not re.search("--codec-device|wyoming|max.sockets", shown["say"])
