"""The finder of tables and figures that a page's layout has put in the middle of a sentence."""

import re
from collections.abc import Collection, Iterator, Sequence

from tts_server.documents.figure_captions import CAPTION
from tts_server.documents.pdf.lines import BodyType, PdfLine

FINISHED = re.compile(r"[.!?:…。！？][\"'”’»)\]]*[\d*†]{0,3}\Z")
_MAX_LINES_IN_A_FLOAT = 150
_SHARE_OF_A_FULL_LINE = 0.85
_MIN_LENGTH_OF_PROSE = 25


def find_floats(lines: Sequence[PdfLine], body: BodyType, openers: Collection[int]) -> Iterator[int]:
    """The indexes of the lines that must wait for the end of the paragraph which they interrupt."""
    indexes = [index for index, line in enumerate(lines) if not line.kind]
    text = [lines[index] for index in indexes]
    start = 1
    while start < len(text):
        length = _length_of_float(text, start, body) if _breaks_off(text[start - 1], text[start], body) else 0
        if not any(index in openers for index in indexes[start : start + length + 1]):
            yield from indexes[start : start + length]
        start += length + 1


def _breaks_off(line: PdfLine, following: PdfLine, body: BodyType) -> bool:
    is_prose = _is_prose(line, body) and len(line.text) >= _MIN_LENGTH_OF_PROSE
    return _are_parted(line, following, body) and is_prose and not FINISHED.search(line.text)


def _length_of_float(text: list[PdfLine], start: int, body: BodyType) -> int:
    """How many lines from `start` are a float, after which the sentence goes on. 0 if they are none."""
    width = text[start - 1].right - text[start - 1].left
    for end in range(start, min(start + _MAX_LINES_IN_A_FLOAT, len(text))):
        line = text[end]
        is_full = line.right - line.left >= _SHARE_OF_A_FULL_LINE * width
        goes_on = is_full or (line.text[0].islower() and FINISHED.search(line.text))
        if goes_on and _is_prose(line, body) and _are_parted(text[end - 1], line, body):
            # After a short line, such as a heading, a capital starts a new sentence.
            is_same_sentence = line.text[0].islower() or width >= _SHARE_OF_A_FULL_LINE * (line.right - line.left)
            return end - start if is_same_sentence and _is_float(text[start:end], body) else 0
    return 0


def _is_float(lines: list[PdfLine], body: BodyType) -> bool:
    """Small type alone is not enough: a sentence may well lead into a quotation."""
    is_table = len(lines) > 1 and all(map(body.is_small, lines)) and not all(map(_is_words, lines))
    return is_table or any(CAPTION.match(line.text) for line in lines)


def _is_prose(line: PdfLine, body: BodyType) -> bool:
    is_other = body.is_small(line) or body.is_large(line) or line.ends_in_column or CAPTION.match(line.text)
    return not is_other and _is_words(line)


def _is_words(line: PdfLine) -> bool:
    return sum(map(str.isalpha, line.text)) > len(line.text) / 2


def _are_parted(line: PdfLine, following: PdfLine, body: BodyType) -> bool:
    return (
        line.page != following.page
        or body.are_apart(line, following)
        or body.is_small(line) != body.is_small(following)
    )
