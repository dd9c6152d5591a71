"""The estimate of how long a document takes to read aloud, before any of it is spoken."""

from collections.abc import Callable
from itertools import pairwise

from tts_server.books.splitting import SLICE_LENGTH
from tts_server.documents import Document
from tts_server.speech.items import ItemSplitter
from tts_server.speech.options import Options
from tts_server.text import CHARACTERS_PER_SECOND
from tts_server.utils.work import WorkContext

IsEnough = Callable[[int], bool]
"""Is given the characters that have been split, and tells whether to guess the rest."""


def guess_seconds(characters: int, options: Options) -> float:
    """The rough length of a text that has not been split."""
    return characters / CHARACTERS_PER_SECOND / options.speed


class LengthEstimate:
    """The seconds of each of a document's chapters: measured as far as it has been split, and guessed from there on."""

    def __init__(self, document: Document, options: Options) -> None:
        self._document = document
        self._options = options
        self._edges = sorted(set(document.chapter_edges))
        self._measured = dict.fromkeys(self._edges, 0.0)
        self._split_up_to = 0

    def measure(self, splitter: ItemSplitter, work: WorkContext, is_enough: IsEnough) -> None:
        """Blocks, and raises the InvalidInput for which the book would be refused."""
        text = self._document.text
        splitter.segmenter.foresee(text)
        for start, end in pairwise(self._edges):
            before = splitter.seconds
            for offset in work.steps(range(start, end, SLICE_LENGTH)):
                if is_enough(offset):
                    splitter.writing.finish()
                    return
                stop = min(offset + SLICE_LENGTH, end)
                splitter.feed(text[offset:stop])
                if stop == end:
                    splitter.flush()
                self._measured[start], self._split_up_to = splitter.seconds - before, stop
        splitter.finish()

    def by_chapter_start(self) -> dict[int, float]:
        return {
            start: self._measured[start] + guess_seconds(max(0, end - max(start, self._split_up_to)), self._options)
            for start, end in pairwise(self._edges)
        }

    @property
    def seconds(self) -> float:
        return sum(self.by_chapter_start().values())
