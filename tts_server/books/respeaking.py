"""The planning of a redo that speaks: new takes, corrected text, another voice or speed, and respellings.

The script decides how a line sounds, not the text around it. A line that a redo does not touch stays as it is, whatever
the new text opens or closes, and even if the splitter or the settings have changed since.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property

from tts_server.books.changes import Hunk, TextEdit
from tts_server.books.recordings import RecordingKeys
from tts_server.books.rewording import Rewording
from tts_server.books.script import ScriptEntry, ScriptLine, lines_of
from tts_server.books.search import plain_words
from tts_server.books.splitting import split_into_items
from tts_server.books.takes import NewTake, in_place_of
from tts_server.documents import Document
from tts_server.speech.items import ItemSplitter, SpeechItem
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.text import Pause, Segment
from tts_server.utils.work import WorkContext


class Respeaking:
    """The maker of one redo's new lines. A place is an index among the script's entries. Every method blocks."""

    def __init__(
        self,
        service: Service,
        options: Options,
        splitter: ItemSplitter,
        entries: Sequence[ScriptEntry],
        edit: TextEdit,
        edited: Document,
        new_take: NewTake,
        work: WorkContext,
    ) -> None:
        """`options` and `splitter` have the new pronunciations, and `edited` has the `edit`."""
        self._splitter = splitter
        self._entries = entries
        self._edit = edit
        self._edited = edited
        self._new_take = new_take
        self._work = work
        self._rewording = Rewording(service, options, splitter.segmenter.rules)
        self._keys = RecordingKeys(service, options)
        self._lines = {place: entry for place, entry in enumerate(entries) if isinstance(entry, ScriptLine)}

    def with_same_text(self, chosen: Container[int], respellings: Iterable[str]) -> Iterator[Hunk]:
        """The new takes of lines whose text stays: those that are chosen, and those that are respelled."""
        names = [plain_words(written).split() for written in respellings]
        for place, line in self._work.steps(self._lines.items()):
            if self._edit.start <= line.segment.start < self._edit.stop:
                continue
            segment = line.segment.moved_by(self._edit.moved(line.segment.start) - line.segment.start)
            letters = plain_words(segment.text).replace(" ", "") if names else ""
            is_named = any(all(word in letters for word in words) for words in names)
            respelled = self._respelled(segment) if is_named else None
            if respelled or place in chosen:
                yield Hunk(place, place + 1, self._takes_for([line], respelled or [segment], is_chosen=place in chosen))

    def _respelled(self, segment: Segment) -> list[SpeechItem] | None:
        """None if it is said as before."""
        in_place = self._fresh.within(segment.start, segment.end)
        items = in_place or self._rewording.split(segment.text, segment.start, segment)
        items = [self._rewording.in_style(item, segment.style) if isinstance(item, Segment) else item for item in items]
        said = [item for item in items if isinstance(item, Segment)]
        sound = " ".join(each.spoken for each in said), tuple(word for each in said for word in each.phonemes)
        return items if said and sound != (segment.spoken, segment.phonemes) else None

    def with_new_text(self, chosen: Sequence[int]) -> Hunk:
        """The hunk takes in the pauses on both sides, which the new text decides too."""
        edit, first, last = self._edit, chosen[0], chosen[-1]
        previous = max((place for place in self._lines if place < first), default=-1)
        following = min((place for place in self._lines if place > last), default=len(self._entries))
        old = [self._lines[place] for place in chosen]
        start = self._lines[previous].segment.end if previous in self._lines else None
        stop = edit.moved(self._lines[following].segment.start) if following in self._lines else None

        items = self._fresh.between(start, stop)
        alone = self._rewording.split(edit.text, edit.start, old[-1].segment)
        span = range(edit.start, edit.start + len(edit.text))
        said = [item for item in items or () if isinstance(item, Segment)]
        is_lost = not said and any(isinstance(item, Segment) for item in alone)
        if items is None or is_lost or any(each.start not in span for each in said):
            # The new text runs into its neighbours, as by a missing stop or a tag that it leaves open.
            before, after = _pauses(self._entries[previous + 1 : first]), _pauses(self._entries[last + 1 : following])
            items = [*before, *alone, *after] if alone else max(before, after, key=_seconds_of)
        items = self._rewording.inheriting([line.segment for line in old], edit.text, items)
        return Hunk(previous + 1, following, self._takes_for(old, items, is_chosen=True))

    def _takes_for(
        self, old: Sequence[ScriptLine], items: Sequence[SpeechItem], *, is_chosen: bool
    ) -> list[ScriptEntry]:
        retake, voice, speed = self._new_take

        def line_for(segment: Segment) -> ScriptLine:
            if not is_chosen:
                return self._keys.line(segment)
            return self._keys.line(self._rewording.as_asked(segment, voice, speed), retake)

        new = [item if isinstance(item, Pause) else line_for(item) for item in items]
        return in_place_of(old, new, f"{retake}.{old[0].segment.start}")

    @cached_property
    def _fresh(self) -> "_FreshSplit":
        edit = self._edit
        starts = (line.segment.start for line in lines_of(self._entries))
        self._splitter.keep_apart([edit.start, *(edit.moved(at) for at in starts if not edit.start <= at < edit.stop)])
        return _FreshSplit(list(split_into_items(self._edited, self._splitter, self._work)))


class _FreshSplit:
    """The items that the whole text gives after a redo. They tell how a stretch is worded where it stands."""

    def __init__(self, items: list[SpeechItem]) -> None:
        self._items = items
        self._starting = {item.start: place for place, item in enumerate(items) if isinstance(item, Segment)}
        self._ending = {item.end: place for place, item in enumerate(items) if isinstance(item, Segment)}

    def within(self, start: int, end: int) -> list[SpeechItem] | None:
        """The items from a segment that starts at `start` to one that ends at `end`, if there are such."""
        if start not in self._starting or end not in self._ending:
            return None
        return self._items[self._starting[start] : self._ending[end] + 1]

    def between(self, end: int | None, start: int | None) -> list[SpeechItem] | None:
        """The items between a segment that ends at `end` and one that starts at `start`. None is the book's edge."""
        after = -1 if end is None else self._ending.get(end)
        before = len(self._items) if start is None else self._starting.get(start)
        return None if after is None or before is None else self._items[after + 1 : before]


def _pauses(entries: Sequence[ScriptEntry]) -> list[SpeechItem]:
    return [entry for entry in entries if isinstance(entry, Pause)]


def _seconds_of(items: Sequence[SpeechItem]) -> float:
    return sum(item.seconds for item in items if isinstance(item, Pause))
