"""The tracing of each character on a book's pages to its place in the text that was spoken.

An EPUB is read once more, and its draft is the link between the two. The draft has all that the pages have, so the
chapters and notes that were not read cannot be taken for those that were. Where the spoken text differs from the rest
of the draft, a redo has corrected it, and the page is corrected too.
"""

import re
import sys
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, count, pairwise

from tts_server.books.read_along.comparing import CommonRun, common_runs
from tts_server.books.read_along.narration import Narration
from tts_server.books.read_along.page import UNSPOKEN, TextRun
from tts_server.books.read_along.shown_text import plain_text
from tts_server.documents import Document
from tts_server.documents.blocks import AS_A_POWER
from tts_server.documents.document import DocumentDraft, DraftPiece, Unspoken
from tts_server.documents.upload import MAX_LABEL_LENGTH
from tts_server.text.patterns import UNSPACED
from tts_server.text.split.pauses import PAUSE

_NOWHERE = UNSPOKEN
# So many characters, or words, in a row rarely come twice within a paragraph.
_CHARACTERS_IN_AN_ANCHOR = 12
_WORDS_IN_AN_ANCHOR = 4
_BLANKS = r"\s\x00-\x1f\xad\u200b\u2060\ufeff"
_VISIBLE, _INVISIBLE = re.compile(f"[^{_BLANKS}]+"), re.compile(f"[{_BLANKS}]+")
_LOWERED = {raised: digit for digit, raised in AS_A_POWER.items() if chr(digit).isdecimal()}
_WORD = re.compile(rf"(?P<paragraph>\n\s*\n\s*)|[{UNSPACED}]|[^\s{UNSPACED}]+")
_PARAGRAPH = "\0"


class PrintedText:
    """The text of a book's pages in a row. A *place* is an offset in it, as it was before any correction."""

    def __init__(self, runs: Sequence[TextRun]) -> None:
        self._runs = runs
        self._text = "".join(run.text for run in runs)
        self._starts = [0, *accumulate(len(run.text) for run in runs)]

    def trace(self, shown: str) -> None:
        """Give the runs their origins, on pages that were made of the spoken text itself."""
        self._set_origins(_offsets(self._text, within=shown))

    def trace_through(self, draft: DocumentDraft, document: Document, narration: Narration, shown: str) -> None:
        """Give the runs their origins and their corrections, on the pages that `draft` was read from."""
        read, places = self._text_read(draft, document)
        codes = {"": _PARAGRAPH}
        old, new = _WordList(read, codes), _WordList(PAUSE.sub(lambda mark: " " * len(mark[0]), narration.text), codes)
        runs, changes = _compare(old, new, {sentence.start for sentence in narration.sentences})
        # The extra origin at the end takes those of all that is nowhere on the pages.
        origins = array("i", [UNSPOKEN]) * (len(self._text) + 1)
        for run in runs:
            for word, spoken in zip(range(run.first, run.first + run.size), count(run.second)):
                for origin, place in enumerate(places[old.starts[word] : old.ends[word]], new.starts[spoken]):
                    origins[place] = origin
        self._set_origins(origins)
        for gone, come in reversed(changes):
            written = new.span(come)
            text = plain_text(source := shown[written.start : written.stop])
            correction = TextRun(text, _offsets(text, within=source, start=written.start))
            # Whole paragraphs that are no longer spoken stay, like all that was left out.
            replaced = old.span(gone[: (old.codes[gone.start : gone.stop] + _PARAGRAPH).index(_PARAGRAPH)])
            if removed := [place for place in places[replaced.start : replaced.stop] if place != _NOWHERE]:
                self._replace(removed, correction)
            elif text:
                self._insert(places, replaced, correction, opens_paragraph=new.opens_paragraph(come))

    def _set_origins(self, origins: "array[int]") -> None:
        for run, (start, stop) in zip(self._runs, pairwise(self._starts), strict=True):
            run.origins = origins[start:stop]

    def _text_read(self, draft: DocumentDraft, document: Document) -> tuple[str, "array[int]"]:
        """The parts of the draft that the document was made of, and the place of each of their characters."""
        pieces = list(_with_choice(draft, document))
        texts = ["\n\n" * bool(piece.pause) + piece.text for piece, _ in pieces]
        all_places, places, read = _offsets("".join(texts), within=self._text), array("i"), []
        for (_, is_read), text, start in zip(pieces, texts, accumulate(map(len, texts), initial=0), strict=False):
            if is_read:
                read.append(text)
                places += all_places[start : start + len(text)]
        return "".join(read), places

    def _run_at(self, place: int) -> int:
        return bisect_right(self._starts, place) - 1

    def _replace(self, removed: list[int], correction: TextRun) -> None:
        """The new words take the look of most of the old ones. A note's mark among those stays, as does a picture."""
        shares, gone = Counter(map(self._run_at, removed)), set(removed)
        if not (editable := [index for index in shares if not self._runs[index].is_indivisible]):
            self._runs[min(shares)].origins[0] = max(correction.origins[:1], default=UNSPOKEN)
            return
        first, main = editable[0], max(editable, key=shares.__getitem__)
        initial = 1 if shares[first] == 1 and first != main else 0
        parts = {first: correction.part(0, initial), main: correction.part(initial, len(correction.text))}
        for index in range(first, editable[-1] + 1):
            run, start = self._runs[index], self._starts[index]
            within = range(max(removed[0], start), min(removed[-1] + 1, self._starts[index + 1]))
            if within and not run.is_indivisible:
                kept = "".join(self._text[at] for at in within if at not in gone and not self._text[at].isspace())
                run.splice(within.start - start, within.stop - start, TextRun.unspoken(kept))
                run.splice(within.start - start, within.start - start, parts.get(index, TextRun.unspoken("")))

    def _insert(self, places: "array[int]", at: range, addition: TextRun, *, opens_paragraph: bool) -> None:
        """Add words beside their neighbours on the page, but outside the link or the italics that those end."""

        def nearest(offsets: range) -> int | None:
            found = (places[offset] for offset in offsets if places[offset] != _NOWHERE)
            return next((place for place in found if not self._runs[self._run_at(place)].is_indivisible), None)

        before, after = nearest(range(at.start - 1, -1, -1)), nearest(range(at.stop, len(places)))
        is_before_next = after is not None and (before is None or opens_paragraph)
        if (place := after if is_before_next else before) is None:
            return
        if not re.match(f"[{UNSPACED}]", addition.text):
            edge = len(addition.text) if is_before_next else 0
            addition.splice(edge, edge, TextRun.unspoken(" "))
        runs, index, step = self._runs, self._run_at(place), -1 if is_before_next else 1
        offset = place - self._starts[index] + (not is_before_next)
        while offset == (0 if is_before_next else len(runs[index].text)) and runs[index].depth:
            if runs[index + step].depth >= runs[index].depth:
                break
            index += step
            offset = len(runs[index].text) if is_before_next else 0
        runs[index].splice(offset, offset, addition)


class _WordList:
    """A text's words and the breaks between its paragraphs, each as one character of `codes`."""

    def __init__(self, text: str, codes: dict[str, str]) -> None:
        """`codes` has the character for each word, and gains those that it lacks."""
        self._text = text
        self.starts, self.ends, found = array("i"), array("i"), []
        for word in _WORD.finditer(text):
            self.starts.append(word.start())
            self.ends.append(word.end())
            found.append(codes.setdefault("" if word["paragraph"] else word[0], chr(len(codes) % sys.maxunicode)))
        self.codes = "".join(found)
        self.starts.append(len(text))

    def span(self, words: range) -> range:
        start = self.starts[words.start]
        return range(start, self.ends[words[-1]] if words else start)

    def opens_paragraph(self, words: range) -> bool:
        """Whether they belong with what follows them, which is no heading, and not with what came before."""
        is_after_break = _PARAGRAPH in self.codes[max(words.start - 1, 0) : words.start + 1]
        following = words.stop + self.codes.startswith(_PARAGRAPH, words.stop)
        return is_after_break and not self._text.startswith("#", self.starts[following])

    def is_between_sentences(self, word: int, sentence_starts: Container[int]) -> bool:
        at_an_end = word in (0, len(self.codes)) or _PARAGRAPH in self.codes[word - 1 : word + 1]
        return at_an_end or self.starts[word] in sentence_starts


def _compare(
    old: _WordList, new: _WordList, sentence_starts: Container[int]
) -> tuple[list[CommonRun], list[tuple[range, range]]]:
    """The words that both have, and each change: the words that are gone, and those that have come in their place.

    Sentences that are only gone are no change. They stay on the page, like all that was left out.
    """
    runs, changes = [CommonRun(0, 0, 0)], []
    end = CommonRun(len(old.codes), len(new.codes), 0)
    for following in (*common_runs(old.codes, new.codes, _WORDS_IN_AN_ANCHOR), end):
        run = runs[-1]
        gone, come = range(run.first + run.size, following.first), range(run.second + run.size, following.second)
        # The sentence that is gone may have opened with the same words as the next one.
        for shift in range(run.size + 1) if not come else ():
            if new.is_between_sentences(come.start - shift, sentence_starts) or not gone:
                runs[-1], gone = run._replace(size=run.size - shift), range(0)
                following = CommonRun(following.first - shift, following.second - shift, following.size + shift)
            if not gone or old.codes[gone.start - shift - 1] != old.codes[gone.stop - shift - 1]:
                break
        runs.append(following)
        if gone or come:
            changes.append((gone, come))
    return runs, changes


def _offsets(text: str, *, within: str, start: int = 0) -> "array[int]":
    """For each character of `text`, its offset in a nearly equal text that begins at `start`, if it is there."""
    (visible, own), (others, theirs) = _visible(text, 0), _visible(within, start)
    offsets = array("i", [_NOWHERE]) * len(text)
    for run in common_runs(visible, others, _CHARACTERS_IN_AN_ANCHOR, lambda character: not character.isalnum()):
        for offset, found in zip(own[run.first :][: run.size], theirs[run.second :][: run.size], strict=True):
            offsets[offset] = found
    return offsets


def _visible(text: str, start: int) -> tuple[str, memoryview]:
    """The text without white space, and the offset of each character that is left."""
    offsets = array("i")
    for word in _VISIBLE.finditer(text):
        offsets.extend(range(start + word.start(), start + word.end()))
    return _INVISIBLE.sub("", text).translate(_LOWERED), memoryview(offsets)


def chapters_read(draft: DocumentDraft, document: Document) -> list[str]:
    """The titles that the document's chapters had before any redo."""
    return [piece.chapter for piece, is_read in _with_choice(draft, document) if is_read and piece.chapter is not None]


def _with_choice(draft: DocumentDraft, document: Document) -> Iterator[tuple[DraftPiece, bool]]:
    """Each piece that can be spoken, and whether the document has it."""
    number, title, is_counted = 0, "", False
    for piece in draft.pieces:
        if isinstance(piece.kind, Unspoken):
            continue
        if piece.kind in document.left_out:
            yield piece, False
            continue
        if piece.chapter is not None:
            title, is_counted = piece.chapter, False
        if piece.text.strip() and not is_counted:
            number, is_counted = number + 1, True
        unchosen = document.unchosen.get(number)
        yield piece, unchosen is None or unchosen[:MAX_LABEL_LENGTH] != title[:MAX_LABEL_LENGTH]
