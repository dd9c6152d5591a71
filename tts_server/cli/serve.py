"""`tts-server serve`."""

import argparse
import asyncio

from tts_server.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes settings only."""


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from tts_server.api.server import serve

    asyncio.run(serve(settings))
    return 0
