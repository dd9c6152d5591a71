"""The report on a document before any of it is spoken: what a listener would get, and all that may go wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tts_server.books.book import has_opening
from tts_server.books.length import IsEnough, LengthEstimate
from tts_server.documents import Document
from tts_server.documents.document import Unspoken
from tts_server.documents.names import Names, NameSearch, RareName
from tts_server.engines.voices import Voices
from tts_server.errors import InvalidInput
from tts_server.speech.items import ItemSplitter
from tts_server.speech.options import Options
from tts_server.text import Speaker, TextRules, find_speakers
from tts_server.text.language_guess import guess_language
from tts_server.utils.language_codes import base_of
from tts_server.utils.work import WorkContext

MAX_ACX_MINUTES = 120
MAX_LISTED = 8


class BookProblem(NamedTuple):
    """Something that would spoil a book, or stop it."""

    code: str
    message: str
    """The cause and the fix, for a person to read."""


class ChapterOutline(NamedTuple):
    """A chapter as it would be read."""

    number: int
    """What the option `chapters` calls it. The text before the first chapter is 0."""
    title: str
    characters: int
    seconds: float


@dataclass(frozen=True)
class BookReport:
    """What to know of a document before it is spoken. Lengths are estimates."""

    document: Document
    """It has the title, the author and the omissions."""
    voice: str
    seconds: float
    chapters: list[ChapterOutline]
    speakers: list[Speaker]
    rare_names: list[RareName]
    """Those that have no pronunciation yet, the most used first."""
    problems: list[BookProblem]


def report_on(
    document: Document,
    options: Options,
    voices: Voices,
    splitter: ItemSplitter,
    work: WorkContext,
    names: Names | None = None,
    is_enough: IsEnough = lambda _: False,
) -> BookReport:
    """Split the document as a book would be. Blocks.

    A server passes the `names` that a child process has found, and says when to guess the length of the rest.
    """
    rules, voice = splitter.segmenter.rules, voices.find(options.voice)
    names = names or NameSearch.of(document.text, rules).run()
    length = LengthEstimate(document, options)
    try:
        length.measure(splitter, work, is_enough)
        problems = [*_language_problems(document, options, voices)]
    except InvalidInput as refusal:
        problems = [BookProblem(refusal.code, refusal.message)]
    chapters = list(_outlines(document, length.by_chapter_start()))
    problems += [
        *_cast_problems(names.unmatched, names.speakers),
        *_reading_problems(document),
        *(_acx_problems(chapters) if options.loudness == "acx" else ()),
    ]
    pronounced = {written.removeprefix("=").casefold() for written in rules.pronunciations}
    rare = [each for each in names.rare if each.name.casefold() not in pronounced]
    return BookReport(document, voice.name, length.seconds, chapters, names.speakers, rare, problems)


def problems_at_a_glance(document: Document, options: Options, voices: Voices, rules: TextRules) -> list[BookProblem]:
    """The problems to warn of when a book begins without a report: those that nothing else would show. Blocks."""
    speakers, unmatched = find_speakers(document.text, rules) if rules.cast else ([], [])
    return [*_language_problems(document, options, voices), *_cast_problems(unmatched, speakers)]


def _outlines(document: Document, seconds: dict[int, float]) -> Iterator[ChapterOutline]:
    titles = [document.title or "", *(chapter.title for chapter in document.chapters)]
    for number, (start, end) in enumerate(pairwise(document.chapter_edges)):
        if number or has_opening(document):
            yield ChapterOutline(number, titles[number], end - start, seconds[start] if start < end else 0.0)


def _language_problems(document: Document, options: Options, voices: Voices) -> Iterator[BookProblem]:
    """A language in the voice's own script is not refused, though the voice gives it the wrong sounds."""
    voice, language = voices.find(options.voice), base_of(options.language or guess_language(document.text) or "")
    if language and voice.is_language_known and language != (spoken := base_of(voice.language)):
        fitting = [other.name for other in voices if base_of(other.language) == language]
        fix = f"Choose from {_listed(fitting)}." if fitting else "Choose a voice or a model for that language."
        message = f"The text's language is “{language}”, but the voice {voice.name} speaks “{spoken}”. {fix}"
        yield BookProblem("other_language", message)


def _cast_problems(unmatched: list[str], speakers: list[Speaker]) -> Iterator[BookProblem]:
    if unmatched:
        free = [speaker.name for speaker in speakers if speaker.voice is None]
        fix = f"The speakers without a voice are {_listed(free)}." if free else "Check the spelling against the text."
        yield BookProblem("unmatched_cast", f"No line is spoken by {_listed(unmatched)} of the cast. {fix}")


def _reading_problems(document: Document) -> Iterator[BookProblem]:
    places = [each.place for each in document.omissions if each.kind == Unspoken.PAGES_WITHOUT_TEXT]
    if places:
        message = f"Some pages are pictures without text: {_listed(places)}. Run OCR on the file to hear them."
        yield BookProblem("pages_without_text", message)
    if damaged := document.text.count("\N{REPLACEMENT CHARACTER}"):
        message = f"Characters that could not be read, {damaged:,} in all, are missing from words. Get a better copy."
        yield BookProblem("damaged_text", message)


def _acx_problems(chapters: list[ChapterOutline]) -> Iterator[BookProblem]:
    if titles := [chapter.title for chapter in chapters if chapter.seconds > 60 * MAX_ACX_MINUTES]:
        message = f"ACX takes files of up to {MAX_ACX_MINUTES} minutes. Divide these chapters: {_listed(titles)}."
        yield BookProblem("chapter_too_long", message)


def _listed(names: list[str]) -> str:
    more = len(names) - MAX_LISTED
    return ", ".join(names[:MAX_LISTED]) + (f" and {more:,} more" if more > 0 else "")
