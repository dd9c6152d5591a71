"""The `tts-server` command."""

import argparse
import asyncio
import importlib.metadata
import io
import logging
import os
import sys
from collections.abc import Sequence

from tts_server.cli import bench, books, doctor, plan, say, serve, text, voices
from tts_server.cli.flags import add_settings, settings_from
from tts_server.config.settings import Settings
from tts_server.errors import TTSError
from tts_server.logs import configure_server_log

COMMANDS = {
    "say": (say, "speak a text into a file or a pipe"),
    "books": (books, "list the work that say keeps for long texts, or remove some"),
    "serve": (serve, "run the server"),
    "plan": (plan, "show what fits on a card, without loading weights"),
    "doctor": (doctor, "check that this machine and these settings can speak"),
    "text": (text, "show what will be said, as a JSON line for each segment"),
    "voices": (voices, "list the voices"),
    "bench": (bench, "load test a running server"),
}
# The settings that a first-time user of a command wants.
FIRST_SETTINGS = {
    "say": ("voice", "model"),
    "books": ("config", "data_dir"),
    "serve": ("config", "model", "host", "port", "api_keys"),
}
INTERRUPTED = 130
TERMINATED = 143


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tts-server", description="Streaming text-to-speech.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=importlib.metadata.version("tts-server"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        sentence = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=sentence, allow_abbrev=False)
        command.usage = "%(prog)s [flags]"  # argparse would list some sixty.
        module.add_arguments(command)
        if module is not bench:
            add_settings(command, FIRST_SETTINGS.get(name, ("config", "model")))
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
        status: int = COMMANDS[arguments.command][0].run(arguments, settings)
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
