"""`tts-server text`."""

import argparse
import json

from tts_server.cli.flags import add_options, options_from
from tts_server.cli.input import add_input, read_input
from tts_server.engines.factory import on_offer
from tts_server.settings import Settings
from tts_server.speech.service import text_rules
from tts_server.text import Segment, split_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    add_options(parser, ["normalize_text"])


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    offer = on_offer(settings)
    rules = text_rules(settings, offer.voices, options_from(arguments))
    for item in split_text(read_input(arguments), rules, max_seconds=offer.segment_seconds):
        if isinstance(item, Segment):
            print(json.dumps({"text": item.text, "spoken": item.spoken}, ensure_ascii=False))
    return 0
