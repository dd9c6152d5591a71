"""`tts-server voices`."""

import argparse

from tts_server.engines.factory import on_offer
from tts_server.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes settings only."""


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    voices = on_offer(settings).voices
    width = max(len(voice.name) for voice in voices)
    for voice in voices:
        tags = " ".join(f"<{tag}>" for tag in sorted(voice.tags))
        mark = "default" if voice == voices.default else ""
        print(f"{voice.name:{width}}  {voice.language}  {mark:7}  {tags}".rstrip())
    return 0
