"""The splitting of a document into the entries of its script.

An edited text is split where earlier runs split it, so that its unchanged segments keep their recordings.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tts_server.books.recordings import RecordingKeys
from tts_server.books.script import ScriptEntry, ScriptLine, digest_of
from tts_server.documents import CHAPTER_PAUSE, Document
from tts_server.speech.items import ItemSplitter, SpeechItem
from tts_server.text import Pause, Segmenter
from tts_server.utils.files import atomic_path
from tts_server.utils.work import WorkContext

SLICE_LENGTH = 250
# A shorter text, such as "Yes.", that is found far away is most likely another one.
MIN_DISTINCT_LENGTH = 30
MAX_SHORT_TEXT_DISTANCE = 1_000
_SPACE = re.compile(r"\s*")
_CLOSING_PAUSE = re.compile(r"\[pause [\d.]+s\]\Z")
_OFFSETS = TypeAdapter(dict[str, list[int]])


def split(document: Document, splitter: ItemSplitter, keys: RecordingKeys, work: WorkContext) -> Iterator[ScriptEntry]:
    """Raises InvalidInput."""
    return (item if isinstance(item, Pause) else keys.line(item) for item in split_into_items(document, splitter, work))


def split_into_items(document: Document, splitter: ItemSplitter, work: WorkContext) -> Iterator[SpeechItem]:
    """No segment spans two chapters, and a long pause lies between chapters. Raises InvalidInput."""
    return _with_chapter_pauses(items_by_chapter(document, splitter, work))


def items_by_chapter(
    document: Document, splitter: ItemSplitter | Segmenter, work: WorkContext
) -> Iterator[Iterator[SpeechItem]]:
    """The items of each chapter. Read one chapter to its end before you take the next."""
    text = document.text
    (splitter if isinstance(splitter, Segmenter) else splitter.segmenter).foresee(text)
    edges = sorted(set(document.chapter_edges))

    def items_between(start: int, end: int) -> Iterator[SpeechItem]:
        for offset in work.steps(range(start, end, SLICE_LENGTH)):
            yield from splitter.feed(text[offset : min(offset + SLICE_LENGTH, end)])
            work.report(offset / len(text))
        yield from splitter.finish() if end == len(text) else splitter.flush()

    return (items_between(start, end) for start, end in pairwise(edges))


def _with_chapter_pauses(chapters: Iterable[Iterable[SpeechItem]]) -> Iterator[SpeechItem]:
    has_spoken, silence = False, 0.0
    for items in chapters:
        is_first_of_chapter = has_spoken
        for item in items:
            if isinstance(item, Pause):
                silence += item.seconds
            else:
                if is_first_of_chapter and silence < CHAPTER_PAUSE:
                    yield Pause(CHAPTER_PAUSE - silence)
                has_spoken, is_first_of_chapter, silence = True, False, 0.0
            yield item


class BoundaryHistory:
    """The record of where each chapter's text was last split.

    It keeps every chapter of every run, since a chapter may be chosen again, or an edit be undone.
    """

    def __init__(self, path: Path, document: Document) -> None:
        self._path = path
        self._text = document.text
        self._chapters = list(_chapter_digests(document))
        self._known: dict[str, list[int]] = {}
        with suppress(OSError, ValidationError):
            self._known = _OFFSETS.validate_json(path.read_bytes())

    def boundaries(self, scripts: Iterable[Iterable[ScriptLine]]) -> list[int]:
        """The offsets to split the text at.

        A chapter whose text is new takes its boundaries from the earlier script that has the most of them in it.
        """
        surviving: list[list[int]] = []
        if any(digest not in self._known for digest, _ in self._chapters):
            for lines in scripts:
                with suppress(OSError):  # There was no earlier run, or its script is damaged.
                    surviving.append(sorted(surviving_boundaries(self._text, lines)))
        found: list[int] = []
        for digest, span in self._chapters:
            if digest in self._known:
                found += (span.start + offset for offset in self._known[digest])
            else:
                most: Sequence[int] = max((_within(span, offsets) for offsets in surviving), key=len, default=())
                found += most
        return found

    def remember(self, lines: Iterable[ScriptLine]) -> None:
        starts = [line.segment.start for line in lines]
        for digest, span in self._chapters:
            self._known[digest] = [start - span.start for start in _within(span, starts)]
        with atomic_path(self._path) as partial:
            partial.write_bytes(_OFFSETS.dump_json(self._known))


def _chapter_digests(document: Document) -> Iterator[tuple[str, range]]:
    edges = sorted(set(document.chapter_edges))
    for start, end in pairwise(edges):
        # A chapter ends in a pause only if another follows it.
        own = _CLOSING_PAUSE.sub("", document.text[start:end].rstrip()).rstrip()
        yield digest_of(own.encode(errors="replace")), range(start, end)


def _within(span: range, offsets: Sequence[int]) -> Sequence[int]:
    return offsets[bisect_left(offsets, span.start) : bisect_left(offsets, span.stop)]


def surviving_boundaries(text: str, earlier: Iterable[ScriptLine]) -> list[int]:
    """For each earlier line that is still in `text`: where it starts, and where the text after it starts."""
    found: list[range] = []
    for line in earlier:
        written = line.segment.text
        if (start := _find(text, written, found[-1].stop if found else 0)) < 0:
            continue
        while found and start <= found[-1].start < start + len(written):  # That was a look-alike within this one.
            found.pop()
        found.append(range(start, start + len(written)))
    return [offset for span in found for offset in (span.start, _after_space(text, span.stop))]


def _find(text: str, written: str, expected_at: int) -> int:
    if len(written) < MIN_DISTINCT_LENGTH:
        return text.find(written, expected_at, expected_at + MAX_SHORT_TEXT_DISTANCE)
    start = text.find(written, expected_at)
    return start if start >= 0 else text.rfind(written, 0, expected_at + len(written))


def _after_space(text: str, offset: int) -> int:
    space = _SPACE.match(text, offset)
    return space.end() if space else offset
