"""The `tts-server` command."""

import argparse
import asyncio
import importlib.metadata
import io
import logging
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

from tts_server.cli import bench, books, doctor, plan, say, serve, text, voices
from tts_server.cli.flags import add_settings, settings_from
from tts_server.config.settings import Settings
from tts_server.errors import TTSError
from tts_server.logs import configure_server_log


class Command(NamedTuple):
    """A subcommand. Its module has `add_arguments` and `run`."""

    module: ModuleType
    summary: str
    settings: Sequence[str] = ()
    """The settings that it reads, each of which is a flag."""
    first: Sequence[str] = ("model",)
    """The settings that a first-time user wants, with which the help opens."""


# The settings that commands read, from the fewest to the most.
_MODEL = ("model", "profile", "profiles", "adapters", "engine_args", "voices", "language")
_CARD = ("max_model_len", "gpu_memory_utilization", "dtype", "quantization", "codec_device", "aligner", "max_streams")
_VOICES = (*_MODEL, "engine", "engine_url", "engine_api_key", "voice", "custom_voices", "aliases", "tags")
_TEXT = (*_VOICES, "markup", "pronunciations")
_CODEC = ("codec", "codec_precision", "codec_compile")
_SPEECH = (*_TEXT, *_CARD, *_CODEC, "tokenizer", "skip_opening", "stall_timeout", "cache_mb")
_SAY = (*_SPEECH, "data_dir", "job_ttl_hours")
_ALL = tuple(Settings.model_fields)
COMMANDS = {
    "say": Command(say, "speak a text into a file or a pipe", _SAY, first=("voice", "model")),
    "books": Command(books, "list the work that say keeps, or remove some", ("data_dir",), first=("data_dir",)),
    "serve": Command(serve, "run the server", _ALL, first=("model", "host", "port", "api_keys")),
    "plan": Command(plan, "show what fits on a card, without loading weights", (*_MODEL, *_CARD)),
    "doctor": Command(doctor, "check that this machine and these settings can speak", _ALL),
    "text": Command(text, "show what will be said, as a JSON line for each segment", _TEXT),
    "voices": Command(voices, "list the voices", _VOICES),
    "bench": Command(bench, "load test a running server"),
}
INTERRUPTED = 130
TERMINATED = 143


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tts-server", description="Streaming text-to-speech.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=importlib.metadata.version("tts-server"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, summary, settings, first) in COMMANDS.items():
        sentence = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=sentence, allow_abbrev=False)
        command.usage = "%(prog)s [flags]"  # argparse would list every one.
        module.add_arguments(command)
        if settings:
            add_settings(command, settings, first, lists_all=module is serve)
    return parser


def configure_logging(settings: Settings, *, server: bool) -> None:
    if server:
        configure_server_log(settings)
    else:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("tts_server").setLevel(logging.INFO)
        logging.getLogger("tts_server.speech.report").setLevel(logging.WARNING)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Texts and voices come in any script, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        settings = settings_from(arguments)
        configure_logging(settings, server=arguments.command == "serve")
        status: int = COMMANDS[arguments.command].module.run(arguments, settings)
        sys.stdout.flush()
    except TTSError as error:
        print(f"tts-server: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except asyncio.CancelledError:  # By SIGTERM.
        return TERMINATED
    except BrokenPipeError:
        # The reader has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status
