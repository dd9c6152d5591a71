"""A book's corrected text, with the marks that make it read back as the same segments in the same voices.

Redos and edits leave a script that its text alone would not give. Only where the two differ does the text get a mark.
"""

import html
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from tts_server.auth import ANONYMOUS, Caller
from tts_server.books.book import Book
from tts_server.books.name_case import with_names_apart
from tts_server.books.rewording import LONGER_THAN_ANY_SEGMENT
from tts_server.books.splitting import split_into_items
from tts_server.documents import Document
from tts_server.documents.saved_text import with_marked_chapters
from tts_server.errors import InvalidInput, NotReady
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.text import Pause, Segment, TextRules
from tts_server.text.patterns import CLOSERS
from tts_server.text.split.segmenter import split_text
from tts_server.utils.work import WorkContext

_ENDS_A_SENTENCE = re.compile(rf"[.!?…。！？।][{CLOSERS}]*(?: <\w+>)*\Z")
_ENDS_A_SEGMENT = re.compile(r"\n\s*\n|\[pause")


class _FullStyle(NamedTuple):
    """A segment's style, with the book's options filled in."""

    voice: str
    speed: float
    volume: float


class _Stretch(NamedTuple):
    """A segment, less what the comparison does not need."""

    start: int
    end: int
    sound: _FullStyle
    spoken_end: str
    pause: float
    """The silence before it."""


def saved_text(book: Book, document: Document, service: Service, options: Options, caller: Caller = ANONYMOUS) -> str:
    """The file that `say --file` or a new job reads as this book, given the same options. Blocks."""
    document = replace(document, language=options.language or document.language)
    if options.markup == "none":  # A mark would be read aloud.
        return with_marked_chapters(document)
    try:
        service.check_ready()
        rules = service.rules_for(options, caller, manuscript=True)
        table = with_names_apart(rules.pronunciations, document.text, rules.language)
        rules = replace(rules, pronunciations=table, on_bad_markup=lambda _: None)
        found = _stretches(split_into_items(document, service.splitter(options, rules), book.work), options)
    except (NotReady, InvalidInput):  # The engine or one of the book's voices is gone.
        found = _stretches(_split_without_voices(document.text, options, book.work), options)
    wanted = _stretches((each if isinstance(each, Pause) else each.segment for each in book.entries()), options)
    marks = sorted([*_style_marks(wanted, found), *_pause_marks(wanted, found, document)], key=lambda mark: mark[0])
    return with_marked_chapters(_with_marks(document, marks))


def _split_without_voices(text: str, options: Options, work: WorkContext) -> Iterator[Segment | Pause]:
    """Where an engine would end its segments is not known, so these are whole paragraphs, and more marks are made."""
    rules = TextRules(
        speed=options.speed,
        volume=options.volume,
        cast=options.cast,
        dialogue_voice=options.dialogue_voice,
        manuscript=True,
        on_bad_markup=lambda _: None,
    )
    return work.steps(split_text(text, rules, max_seconds=LONGER_THAN_ANY_SEGMENT))


def _stretches(items: Iterator[Segment | Pause], options: Options) -> list[_Stretch]:
    stretches, pause = [], 0.0
    for item in items:
        if isinstance(item, Pause):
            pause += item.seconds
            continue
        voice, speed, volume, _ = item.style
        sound = _FullStyle(
            str(voice or options.voice), speed or options.speed, options.volume if volume is None else volume
        )
        stretches.append(_Stretch(item.start, item.end, sound, item.spoken[-20:], pause))
        pause = 0.0
    return stretches


def _style_marks(wanted: Sequence[_Stretch], found: Sequence[_Stretch]) -> Iterator[tuple[int, str]]:
    """Tags around each segment that the text would give another voice, speed or volume."""
    for start, end, sound, *_ in wanted:
        first = bisect_right(found, start, key=lambda each: each.end)
        sounds = [each.sound for each in found[first : bisect_left(found, end, key=lambda each: each.start)]]
        opening = closing = ""
        if any(each.voice != sound.voice for each in sounds):
            opening, closing = f'<voice name="{html.escape(sound.voice)}">', "</voice>"
        if sounds and (prosody := _prosody_from(sounds[0], sound)):
            # Without the space, the first of two closing tags would count as part of the last word.
            opening, closing = f"{opening}<prosody{prosody}>", f" </prosody>{closing}" if closing else "</prosody>"
        if opening:
            yield from ((start, opening), (end, closing))


def _prosody_from(found: _FullStyle, wanted: _FullStyle) -> str:
    """The attributes are factors on what holds around the tag."""
    attributes = "" if found.speed == wanted.speed else f' rate="{100 * wanted.speed / found.speed:.9g}%"'
    if found.volume and found.volume != wanted.volume:
        level = f"{20 * math.log10(wanted.volume / found.volume):+.9g}dB" if wanted.volume else "silent"
        attributes += f' volume="{level}"'
    return attributes


def _pause_marks(
    wanted: Sequence[_Stretch], found: Sequence[_Stretch], document: Document
) -> Iterator[tuple[int, str]]:
    """The pause between two segments that the text would join, written out, which keeps them apart."""
    found_sounds = {(each.start, each.end): each.sound for each in found}
    found_starts = {each.start for each in found}
    is_in_step, is_sentence_cut = True, False
    for one, following in pairwise(wanted):
        # Segments are filled from the front, so one that differs moves the rest of its paragraph.
        is_in_step = is_in_step and found_sounds.get((one.start, one.end)) == one.sound
        # In mid-sentence a pause is heard as a stop, so it goes only where the sentence would be cut elsewhere.
        ends_sentence = _ENDS_A_SENTENCE.search(one.spoken_end)
        is_sentence_cut = not ends_sentence and (is_sentence_cut or following.start not in found_starts)
        if _ENDS_A_SEGMENT.search(document.text, one.end, following.start):
            is_in_step, is_sentence_cut = True, False
        elif not is_in_step and one.sound == following.sound and (ends_sentence or is_sentence_cut):
            yield one.end, f" [pause {following.pause:.6f}".rstrip("0").rstrip(".") + "s]"


def _with_marks(document: Document, marks: Sequence[tuple[int, str]]) -> Document:
    offsets, text = [offset for offset, _ in marks], document.text
    parts = (
        text[start:end] + mark for start, (end, mark) in zip([0, *offsets], [*marks, (len(text), "")], strict=True)
    )
    added = [0, *accumulate(len(mark) for _, mark in marks)]
    chapters = (replace(each, start=each.start + added[bisect_left(offsets, each.start)]) for each in document.chapters)
    return replace(document, text="".join(parts), chapters=tuple(chapters))
