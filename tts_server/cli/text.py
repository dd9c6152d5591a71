"""`tts-server text`: the segments that a text would be spoken as, or the report on it, without loading a model."""

import argparse
import json
import math
import sys
from itertools import chain
from typing import Final

from tts_server.books.report import report_on
from tts_server.books.splitting import items_by_chapter
from tts_server.cli.flags import add_options, options_from
from tts_server.cli.input import add_input, input_document
from tts_server.cli.report import printable, report_lines
from tts_server.config.settings import Settings
from tts_server.documents import Document
from tts_server.engines.registry import on_offer
from tts_server.errors import InvalidInput
from tts_server.speech.items import ItemSplitter
from tts_server.speech.reading import book_options, markup_for, offered_voices, text_rules, writing_check
from tts_server.text import Segment, Segmenter
from tts_server.utils.work import WorkContext


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    view = parser.add_mutually_exclusive_group()
    view.add_argument(
        "--report",
        action="store_true",
        help="For a person to read: chapters, length, and all that may go wrong.",
    )
    view.add_argument("--list-chapters", action="store_true", help="Show only the chapters' numbers and titles.")
    add_options(parser, ["normalize_text", "cast", "dialogue_voice", "speed", "loudness"])


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    options = options_from(arguments)
    markup = markup_for(settings, options) == "auto"
    omissions: Final = "none" if arguments.report else "short" if arguments.list_chapters else "full"
    document = input_document(arguments, markup, omissions=omissions)
    if arguments.list_chapters:
        for number, chapter in enumerate(document.chapters, start=1):
            _print_line({"number": number, "chapter": chapter.title})
        return 0
    offer = on_offer(settings)
    options = book_options(settings, offer.voices, options, document)
    rules = text_rules(settings, offer.voices, options, manuscript=document.is_manuscript)
    writing = writing_check(offer.voices, options)
    segmenter = Segmenter(rules, max_seconds=offer.segment_seconds)
    if arguments.report:
        voices = offered_voices(settings, offer.voices)
        splitter = ItemSplitter(segmenter, options, math.inf, math.inf, writing)
        for line in report_lines(report_on(document, options, voices, splitter, WorkContext()), voices):
            print(printable(line))
        return 0
    for item in chain.from_iterable(items_by_chapter(document, segmenter, WorkContext())):
        if isinstance(item, Segment):
            writing.add(item)
            _print_line(_describe(item, document))
    try:
        writing.finish()
    except InvalidInput as refusal:
        print(f"warning: this text would be refused. {refusal.message}", file=sys.stderr)
    return 0


def _describe(segment: Segment, document: Document) -> dict[str, object]:
    line: dict[str, object] = {"text": segment.text, "spoken": segment.spoken}
    if document.chapters:
        chapter = document.chapter_at(segment.start)
        line["chapter"] = chapter and chapter.title
    if segment.style.voice:
        line["voice"] = segment.style.voice
    return line


def _print_line(line: dict[str, object]) -> None:
    print(json.dumps(line, ensure_ascii=False))
