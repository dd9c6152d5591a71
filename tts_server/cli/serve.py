"""`tts-server serve`: the server, which reloads its settings on SIGHUP."""

import argparse
import asyncio
import signal
import sys
from functools import partial
from typing import TYPE_CHECKING

from tts_server.cli.flags import settings_from
from tts_server.config.settings import Settings
from tts_server.errors import InvalidSettings

if TYPE_CHECKING:
    from tts_server.speech.service import Service


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes settings only."""


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    if sys.platform == "win32":
        asyncio.run(_serve(arguments, settings))
    else:
        import uvloop

        uvloop.run(_serve(arguments, settings))
    return 0


async def _serve(arguments: argparse.Namespace, settings: Settings) -> None:
    hung_up = asyncio.Event()
    if hasattr(signal, "SIGHUP"):  # Windows has none. It comes before the slow import, during which it would kill.
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hung_up.set)
    from tts_server.api.server import serve

    await serve(settings, reloader=partial(_reload_when, hung_up, arguments))


async def _reload_when(asked: asyncio.Event, arguments: argparse.Namespace, service: "Service") -> None:
    """One reload at a time, so that an older reading never replaces a newer."""
    from tts_server.speech.reload import reload_settings

    while await asked.wait():
        asked.clear()
        await reload_settings(service, partial(_read_again, arguments))


def _read_again(arguments: argparse.Namespace) -> Settings:
    if arguments.config and arguments.config.is_fifo():
        raise InvalidSettings(f"The config {arguments.config} is a pipe, which cannot be read twice. Use a file.")
    return settings_from(arguments)
