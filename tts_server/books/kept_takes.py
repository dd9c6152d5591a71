"""The redos of `say` and Python, which outlast each run's splitting of the text. Everything here blocks.

The user's file decides the wording, so a redo is stored as a choice for a place in the text, and not as a script.
"""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, PlainSerializer, PlainValidator

from tts_server.books.anchors import Anchor, anchors_of, edited_lines, same_lines
from tts_server.books.book import Book
from tts_server.books.name_case import respelled_words
from tts_server.books.recordings import RecordingKeys, Recordings
from tts_server.books.redo import nothing_to_undo
from tts_server.books.rewording import Rewording
from tts_server.books.script import DAMAGE, ScriptEntry, ScriptLine, digest_of, line_of, lines_of, row_of
from tts_server.books.search import lines_holding, plain_words
from tts_server.books.takes import take_numbered, with_take
from tts_server.documents import Document
from tts_server.errors import InvalidInput, StorageError
from tts_server.speech.options import Options, parse
from tts_server.utils.files import atomic_path

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LocalRedo:
    """What one run of `say` or Python asks to be redone. Raises InvalidInput for fields that do not go together."""

    words: tuple[str, ...] = ()
    """The segments that hold any of these phrases get a new take."""
    voice: str | None = None
    speed: float | None = None
    take: int | None = None
    """The number of an earlier take, which is put back in place of a new one."""
    undo: bool = False
    fresh: bool = False
    """Every segment gets a new take."""

    def __post_init__(self) -> None:
        sets_style = self.voice is not None or self.speed is not None
        if sum((bool(self.words), self.undo, self.fresh)) > 1:
            raise InvalidInput("redo, undo and fresh do not go together. Give one of them in each run.", field="redo")
        if (sets_style or self.take is not None) and not self.words:
            raise InvalidInput("A redo's voice, speed or take needs the words of its segments, in redo.", field="redo")
        if sets_style and self.take is not None:
            raise InvalidInput("A take comes back with its own voice and speed. Leave those out.", field="redo_take")
        if self.speed is not None:
            parse(Options, {"speed": self.speed})

    @property
    def needs_kept_work(self) -> bool:
        return bool(self.words) or self.undo


class _Asked(NamedTuple):
    """The voice and the speed that redos have set for a place."""

    voice: str | None = None
    speed: float | None = None


class _Choice(BaseModel, frozen=True):
    """The state of a place that an undo restores."""

    asked: _Asked = _Asked()
    takes: dict[str, int] = {}
    """The chosen take, by the key that the line has without redos: another model or text has other takes."""


class _RedonePlace(BaseModel):
    """A place in the text that has had a redo."""

    anchors: list[Anchor]
    """One for each wording that it has had."""
    takes: list[Annotated[ScriptLine, PlainValidator(line_of), PlainSerializer(row_of)]] = []
    asked: list[_Asked] = []
    """One for each take."""
    choice: _Choice = _Choice()


class _StoredTakes(BaseModel):
    """The contents of takes.json."""

    voice: str | None = None
    speed: float = 1.0
    """The options of the last run."""
    places: list[_RedonePlace] = []
    undo: list[dict[int, _Choice]] = []
    """For each redo, what its places had before it, by their index."""
    in_any_case: list[str] | None = None
    """The words that were respelled before format 3, when a name's entry matched them too."""
    unfinished: str | None = None
    """The digest of a redo whose run has not written its file. The same command goes on with that one."""


class KeptTakes:
    """The takes and the choices that are kept for one output."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "takes.json"
        try:
            self._stored = _StoredTakes.model_validate(json.loads(self._path.read_bytes()))
        except OSError:
            if os.path.lexists(self._path):
                raise
            self._stored = _StoredTakes()
        except DAMAGE:
            message = f"{self._path} is damaged. Restore it, or remove it to go on without the book's redos."
            raise StorageError(message) from None

    @property
    def last_options(self) -> Options:
        return parse(Options, self._stored.model_dump(include={"voice", "speed"}))

    def in_any_case(self, book: Book) -> list[str]:
        """The first run in this format finds them in the script that an earlier format has left."""
        if self._stored.in_any_case is None:
            self._stored.in_any_case = []
            with suppress(OSError):  # There is none, or it is damaged.
                self._stored.in_any_case = sorted(respelled_words(book.lines()))
        return self._stored.in_any_case

    def has_redo_in(self, text: str) -> bool:
        return any(anchor.text in text for place in self._stored.places for anchor in place.anchors)

    def applied_to(
        self, entries: Sequence[ScriptEntry], document: Document, redo: LocalRedo, maker: "TakeMaker"
    ) -> list[ScriptEntry]:
        """A newly split script with every earlier redo and this one, which is then stored. Raises InvalidInput."""
        stored, lines = self._stored, list(lines_of(entries))
        script = _RedoneScript(stored, lines, anchors_of(lines, document), maker)
        request = digest_of(ascii(redo).encode())
        if redo != LocalRedo() and request != stored.unfinished:
            if redo.undo:
                self._undo()
            elif earlier := script.redo(redo):
                stored.undo.append(earlier)
        chosen = iter([script.line(index) for index in range(len(lines))])
        stored.voice, stored.speed, stored.unfinished = maker.options.voice, maker.options.speed, request
        self._save()
        return [next(chosen) if isinstance(entry, ScriptLine) else entry for entry in entries]

    def note_finished(self) -> None:
        self._stored.unfinished = None
        self._save()

    def _undo(self) -> None:
        if not self._stored.undo:
            raise nothing_to_undo()
        for index, choice in self._stored.undo.pop().items():
            self._stored.places[index].choice = choice

    def _save(self) -> None:
        with atomic_path(self._path) as partial:
            partial.write_text(json.dumps(self._stored.model_dump()), encoding="ascii")


class TakeMaker(NamedTuple):
    """All that it takes to make a line's takes in one run."""

    options: Options
    keys: RecordingKeys
    rewording: Rewording
    recordings: Recordings

    def take_of(self, line: ScriptLine, asked: _Asked, retake: int) -> ScriptLine:
        """It names its voice and speed, since a later run may have others. Raises InvalidInput."""
        segment = self.rewording.as_asked(line.segment, *asked)
        voice, speed = segment.style.voice or self.options.voice, segment.style.speed or self.options.speed
        return self.keys.line(replace(segment, style=segment.style._replace(voice=voice, speed=speed)), retake)


class _RedoneScript:
    """One run's lines, each with the redone place that it stands at. It updates those places."""

    def __init__(
        self, stored: _StoredTakes, lines: Sequence[ScriptLine], anchors: Sequence[Anchor], maker: TakeMaker
    ) -> None:
        self._places = places = stored.places
        self._lines, self._anchors, self._maker = lines, anchors, maker
        self._place_of: dict[int, int] = {}
        owners = [(owner, at) for owner, place in enumerate(places) for at in range(len(place.anchors))]
        earlier = [anchor for place in places for anchor in place.anchors]
        same = same_lines(earlier, anchors)
        for index, old in same.items():
            self._place_of[index], at = owners[old]
            if earlier[old].chapter == anchors[index].chapter:  # Another chapter may only repeat it.
                places[self._place_of[index]].anchors[at] = anchors[index]
        for index, old in edited_lines(earlier, anchors, same).items():
            self._place_of[index] = owners[old][0]
            places[self._place_of[index]].anchors.append(anchors[index])
        self._part_shared_places(stored.undo)

    def _part_shared_places(self, undo: list[dict[int, _Choice]]) -> None:
        """Where an edit has made two lines of one, each gets its own copy of the place, for later redos."""
        seen = set()
        for index, owner in sorted(self._place_of.items()):
            if owner in seen:
                place, anchor = self._places[owner], self._anchors[index]
                place.anchors = [each for each in place.anchors if each != anchor]
                self._place_of[index] = len(self._places)
                self._places.append(place.model_copy(update={"anchors": [anchor]}, deep=True))
                for earlier in undo:
                    if owner in earlier:
                        earlier[self._place_of[index]] = earlier[owner]
            seen.add(owner)

    def line(self, index: int) -> ScriptLine:
        """The line with its chosen take."""
        plain = self._lines[index]
        if index not in self._place_of:
            return plain
        place = self._places[self._place_of[index]]
        number = place.choice.takes.get(plain.key)
        if number is None or place.takes[number].segment.text != plain.segment.text:
            try:
                number = self._choose(index, self._take_that_fits(place, plain), place.choice.asked)
            except InvalidInput as error:
                logger.warning("The redo of %r does not apply in this run: %s", plain.segment.text[:60], error)
                return plain
        return replace(place.takes[number].moved_to(plain.segment.start), takes=tuple(place.takes), take=number)

    def _take_that_fits(self, place: _RedonePlace, plain: ScriptLine) -> ScriptLine:
        """A chosen take stays if it sounds as this run would speak it, as when only the narrator's voice is new."""
        for chosen in (place.takes[number] for number in reversed(place.choice.takes.values())):
            if (take := self._maker.take_of(plain, place.choice.asked, chosen.retake)).key == chosen.key:
                return take
        return self._maker.take_of(plain, place.choice.asked, 0)

    def redo(self, redo: LocalRedo) -> dict[int, _Choice]:
        """Returns what the places had before."""
        lines, find = self._lines, self._maker.recordings.find
        chosen = sorted({index for words in redo.words for index in lines_holding(words, lines)})
        if redo.take is not None:
            chosen = self._with_takes_to_choose_from(chosen)
        elif redo.voice is None and redo.speed is None:  # A line that is still to be spoken is new as it is.
            chosen = [index for index in (range(len(lines)) if redo.fresh else chosen) if find(self.line(index).key)]
        earlier = dict(map(self._opened, chosen))
        if redo.take is None:
            self._take_again(chosen, redo)
        else:
            for index in chosen:
                self._put_back(index, redo.take)
        return earlier

    def _opened(self, index: int) -> tuple[int, _Choice]:
        """The index and the choice of the line's place, which is made if there is none."""
        if index not in self._place_of:
            self._place_of[index] = len(self._places)
            self._places.append(_RedonePlace(anchors=[self._anchors[index]]))
        self.line(index)
        return self._place_of[index], self._places[self._place_of[index]].choice

    def _take_again(self, chosen: Sequence[int], redo: LocalRedo) -> None:
        earlier = [self._places[self._place_of[index]].choice.asked for index in chosen]
        asked = [_Asked(had.voice if redo.voice is None else redo.voice, redo.speed or had.speed) for had in earlier]
        for retake in count(1 + max((take.retake for place in self._places for take in place.takes), default=0)):
            takes = [
                self._maker.take_of(self._lines[index], each, retake) for index, each in zip(chosen, asked, strict=True)
            ]
            if not any(self._maker.recordings.find(take.key) for take in takes):  # Recordings outlast takes.json.
                break
        for index, take, each in zip(chosen, takes, asked, strict=True):
            self._choose(index, take, each)

    def _with_takes_to_choose_from(self, chosen: list[int]) -> list[int]:
        chosen = [index for index in chosen if self.line(index).kept_takes > 1] or chosen[:1]
        if len({plain_words(self._lines[index].segment.text) for index in chosen}) > 1:
            message = (
                f"{len(chosen)} segments with several takes hold those words. Give more words of the one you mean."
            )
            raise InvalidInput(message, field="redo")
        return chosen

    def _put_back(self, index: int, number: int) -> None:
        line = self.line(index)
        take = take_numbered(line, number)
        if take.segment.text != line.segment.text:
            message = (
                f"Take {number} is of another wording. To have it back, write that in the text: {take.segment.text!r}"
            )
            raise InvalidInput(message, field="redo_take")
        self._choose(index, take, self._places[self._place_of[index]].asked[number])

    def _choose(self, index: int, take: ScriptLine, asked: _Asked) -> int:
        place = self._places[self._place_of[index]]
        if (number := with_take(place.takes, take).take) == len(place.takes):
            place.takes.append(take)
            place.asked.append(asked)
        still_fitting = place.choice.takes if asked == place.choice.asked else {}
        place.choice = _Choice(asked=asked, takes=still_fitting | {self._lines[index].key: number})
        return number
