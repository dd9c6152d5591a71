"""`tts-server voices`: a list of the voices, made without loading the model."""

import argparse
import sys

from tts_server.config.settings import Settings
from tts_server.engines.registry import on_offer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes settings only."""


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    offer = on_offer(settings)
    if offer.profile:  # Standard output has one line for each voice, and nothing else.
        print(f"The profile is {offer.profile.name}, because {offer.profile.why}.", file=sys.stderr, flush=True)
    voices = offer.voices
    name_width = max(len(voice.name) for voice in voices)
    language_width = max(len(voice.language) for voice in voices)
    for voice in voices:
        notes = [f"<{tag}>" for tag in sorted(voice.tags)]
        notes += [f"(adapter {voice.adapter})"] if voice.adapter else []
        notes += [f'"{voice.description}"'] if voice.description else []
        mark = "default" if voice == voices.default else ""
        print(f"{voice.name:{name_width}}  {voice.language:{language_width}}  {mark:7}  {' '.join(notes)}".rstrip())
    if offer.advice:
        sys.stdout.flush()
        print(offer.advice, file=sys.stderr)
    return 0
