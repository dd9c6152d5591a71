"""The report on a document, and on what it leaves out, as lines for a terminal."""

import json
import shlex
import textwrap
from collections.abc import Iterable, Iterator
from itertools import cycle

from tts_server.books.report import BookReport
from tts_server.documents import Document, Omission, Skipped
from tts_server.documents.omissions import words_by_kind
from tts_server.engines.voices import Voices
from tts_server.utils.language_codes import base_of

# These recur on every page, and one line tells as much of them as hundreds would.
_RECURRING = (Skipped.PAGE_NUMBERS, Skipped.LINE_NUMBERS, Skipped.RUNNING_HEADS, Skipped.CITATIONS)
EXCERPT_LENGTH = 200
MAX_PLACES_SHOWN = 20
WIDTH = 100


def printable(line: str) -> str:
    """A document's own control characters must not reach the terminal."""
    return "".join(each if each.isprintable() else " " for each in line)


def report_lines(report: BookReport, voices: Voices) -> Iterator[str]:
    """The problems come last, where a long report leaves them on the screen."""
    document = report.document
    yield " by ".join(filter(None, [document.title or "Untitled", document.author]))
    yield f"About {_clock(report.seconds)} in the voice {report.voice}, from {len(document.text):,} characters."
    chapters = (f"{each.number:4}  {_clock(each.seconds):>8}  {each.title}" for each in report.chapters)
    yield from _section("Chapters", chapters)
    yield from _section("What is not spoken", omission_lines(document, is_full=False))
    yield from _section("Speakers", _speaker_lines(report, voices))
    names = ", ".join(f"{name}\N{NO-BREAK SPACE}({uses:,})" for name, uses in report.rare_names)
    yield from _section("Rare names to listen to first, with their uses", textwrap.wrap(names, WIDTH))
    yield from _section("Problems", [problem.message for problem in report.problems] or ["None was found."])


def omission_lines(document: Document, *, is_full: bool) -> Iterator[str]:
    if document.left_out:
        yield _what_was_left_out(document)
    for kind in words_by_kind(document.omissions):
        found = [omission for omission in document.omissions if omission.kind == kind]
        heading = f"Not spoken, {kind.replace('_', ' ')}:"
        if not any(omission.text for omission in found):
            yield f"{heading} {', '.join(omission.place for omission in found)}"
            continue
        shown = found if is_full else found[: 1 if kind in _RECURRING else MAX_PLACES_SHOWN]
        yield heading
        yield from (_line_for(omission, is_full) for omission in shown)
        if len(shown) < len(found):
            yield "  and more, which `tts-server text` lists"


def _section(heading: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {line}" for line in lines]
    return ["", heading, *body] if body else []


def _speaker_lines(report: BookReport, voices: Voices) -> Iterator[str]:
    for name, speeches, voice in report.speakers:
        yield f"{speeches:6,}  {name}: {voice or 'no voice of their own'}"
    language = base_of(voices.find(report.voice).language)
    others = [voice.name for voice in voices if voice.name != report.voice and base_of(voice.language) == language]
    if report.speakers and not any(speaker.voice for speaker in report.speakers):
        cast = dict(zip((speaker.name for speaker in report.speakers), cycle(others or ["VOICE"])))
        yield f"To give them voices, start from: --cast {shlex.quote(json.dumps(cast, ensure_ascii=False))}"


def _line_for(omission: Omission, is_full: bool) -> str:
    text = omission.text if is_full or len(omission.text) <= EXCERPT_LENGTH else omission.text[:EXCERPT_LENGTH] + "…"
    return f"  {omission.place}: {text}" if text else f"  {omission.place}"


def _what_was_left_out(document: Document) -> str:
    amounts = ", ".join(
        f"{kind.replace('_', ' ')} ({words:,} {'word' if words == 1 else 'words'})"
        for kind, words in document.left_out.items()
    )
    return f"Left out: {amounts}. To hear that too, add --keep {','.join(document.left_out)}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
