"""A document to the entries of its script."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from tts_server.books.keys import Keys
from tts_server.books.script import Entry
from tts_server.books.threads import Throttle
from tts_server.documents import CHAPTER_PAUSE, Document
from tts_server.export import WorkContext
from tts_server.speech.items import Item, ItemSplitter
from tts_server.text import Pause, Segmenter

SLICE_LENGTH = 250


def split(
    document: Document,
    splitter: ItemSplitter,
    keys: Keys,
    throttle: Throttle,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Iterator[Entry]:
    """No segment spans two chapters, and a long pause lies between them. Raises InvalidInput."""
    for item in _set_apart(items_by_chapter(document, splitter, WorkContext(throttle.over, on_progress))):
        yield item if isinstance(item, Pause) else keys.line(item)


def items_by_chapter(
    document: Document, splitter: ItemSplitter | Segmenter, work: WorkContext
) -> Iterator[Iterator[Item]]:
    """Each chapter must be read to its end before the next."""
    text = document.text
    edges = sorted({0, len(text), *(chapter.start for chapter in document.chapters)})

    def items_between(start: int, end: int) -> Iterator[Item]:
        for offset in work.steps(range(start, end, SLICE_LENGTH)):
            yield from splitter.feed(text[offset : min(offset + SLICE_LENGTH, end)])
            work.report(offset / len(text))
        yield from splitter.finish() if end == len(text) else splitter.flush()

    return (items_between(start, end) for start, end in pairwise(edges))


def _set_apart(chapters: Iterable[Iterable[Item]]) -> Iterator[Item]:
    has_spoken, silence = False, 0.0
    for items in chapters:
        is_opening = has_spoken
        for item in items:
            if isinstance(item, Pause):
                silence += item.seconds
            else:
                if is_opening and silence < CHAPTER_PAUSE:
                    yield Pause(CHAPTER_PAUSE - silence)
                has_spoken, is_opening, silence = True, False, 0.0
            yield item
