"""`tts-server text`."""

import argparse
import json
from collections.abc import Iterator
from itertools import pairwise

from tts_server.cli.flags import add_options, options_from
from tts_server.cli.input import add_input, input_document
from tts_server.documents import Document
from tts_server.engines.factory import on_offer
from tts_server.settings import Settings
from tts_server.speech.service import text_rules
from tts_server.text import Pause, Segment, Segmenter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.add_argument("--list-chapters", action="store_true", help="Show only the chapters' numbers and titles.")
    add_options(parser, ["normalize_text", "cast", "dialogue_voice"])


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    document = input_document(arguments)
    if arguments.list_chapters:
        for number, chapter in enumerate(document.chapters, start=1):
            _print_line({"number": number, "chapter": chapter.title})
        return 0
    offer = on_offer(settings)
    rules = text_rules(settings, offer.voices, options_from(arguments))
    for item in _split(document, Segmenter(rules, max_seconds=offer.segment_seconds)):
        if isinstance(item, Segment):
            _print_line(_describe(item, document))
    return 0


def _split(document: Document, segmenter: Segmenter) -> Iterator[Segment | Pause]:
    """As when it is spoken, no segment spans two chapters."""
    edges = sorted({0, len(document.text), *(chapter.start for chapter in document.chapters)})
    for start, end in pairwise(edges):
        for line in document.text[start:end].splitlines(keepends=True):
            yield from segmenter.feed(line)
        yield from segmenter.finish() if end == len(document.text) else segmenter.flush()


def _describe(segment: Segment, document: Document) -> dict[str, object]:
    line: dict[str, object] = {"text": segment.text, "spoken": segment.spoken}
    if document.chapters:
        chapter = document.chapter_at(segment.start)
        line["chapter"] = chapter and chapter.title
    if segment.voice:
        line["voice"] = segment.voice
    return line


def _print_line(line: dict[str, object]) -> None:
    print(json.dumps(line, ensure_ascii=False))
