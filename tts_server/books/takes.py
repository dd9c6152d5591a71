"""The takes of a script's lines: how a line gets a further one, how an earlier one is put back, and their list."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from tts_server.books.book import Book
from tts_server.books.recordings import Recordings
from tts_server.books.script import ScriptEntry, ScriptLine, lines_of
from tts_server.errors import InvalidInput
from tts_server.speech.options import Options


class KeptTake(NamedTuple):
    """One take of a segment, as a user sees it."""

    take: int
    """Its number, from 0."""
    text: str
    doubt: str | None
    voice: str
    speed: float
    current: bool
    """Whether it is the one in the book."""
    key: str
    """The key of its recording."""


class NewTake(NamedTuple):
    """What a redo asks of the segments that it chooses."""

    retake: int
    voice: str | None = None
    speed: float | None = None


def line_at(book: Book, index: int) -> ScriptLine | None:
    return next(islice(book.lines(), index, None), None)


def listed_takes(line: ScriptLine, recordings: Recordings, options: Options) -> list[KeptTake]:
    listed = []
    for number, take in enumerate(line.all_takes):
        recording, style = recordings.find(take.key), take.segment.style
        sound = recording.doubt if recording else None, str(style.voice or options.voice), style.speed or options.speed
        listed.append(KeptTake(number, take.segment.text, *sound, number == line.take, take.key))
    return listed


def with_take(takes: Sequence[ScriptLine], new: ScriptLine) -> ScriptLine:
    """The line `new`, with `takes` behind it. If it is one of them already, it keeps that number."""
    for number, take in enumerate(takes):
        if (take.key, take.segment.text, take.passage) == (new.key, new.segment.text, None):
            return replace(new, takes=tuple(takes), take=number)
    return replace(new, takes=(*takes, new), take=len(takes))


def in_place_of(old: Sequence[ScriptLine], new: Sequence[ScriptEntry], passage: str) -> list[ScriptEntry]:
    """The entries `new`, which inherit the takes of the one line that they replace.

    If they are several lines, each of them gets those takes, marked with the unique name `passage`.
    """
    if len(old) != 1:
        return list(new)
    takes = old[0].all_takes
    if len([*lines_of(new)]) > 1:
        takes = tuple(replace(take, passage=take.passage or passage) for take in takes)
    return [with_take(takes, entry) if isinstance(entry, ScriptLine) else entry for entry in new]


def take_numbered(line: ScriptLine, number: int) -> ScriptLine:
    """Raises InvalidInput."""
    if not 0 <= number < line.kept_takes:
        has = "only take 0" if line.kept_takes == 1 else f"takes 0 to {line.kept_takes - 1}"
        raise InvalidInput(f"There is no take {number}: {line.segment.text[:60]!r} has {has}.", field="take")
    return line.all_takes[number]


def put_back(line: ScriptLine, number: int, start: int) -> ScriptLine:
    """The line with an earlier take as its present one, at the offset `start`. Raises InvalidInput."""
    take, takes = take_numbered(line, number), line.takes
    if take.passage:  # The lines become one again, and the takes of this part alone no longer fit.
        last = max(index for index, each in enumerate(takes) if each.passage == take.passage)
        takes = tuple(
            replace(each, passage=None) if each.passage == take.passage else each for each in takes[: last + 1]
        )
    return replace(take.moved_to(start), takes=takes, take=number, passage=None)
