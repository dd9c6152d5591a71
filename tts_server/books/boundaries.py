"""Find an earlier script's segments in an edited text, so that they stay segments and keep their recordings."""

import re
from collections.abc import Iterable

from tts_server.books.script import Line

NEARBY = 1_000
# A shorter text, such as "Yes.", that is found far away is most likely another one.
MIN_DISTINCT_LENGTH = 30
_SPACE = re.compile(r"\s*")


def surviving_boundaries(text: str, earlier: Iterable[Line]) -> list[int]:
    """Where each that is still there starts, and where what follows it does."""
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
        return text.find(written, expected_at, expected_at + NEARBY)
    start = text.find(written, expected_at)
    return start if start >= 0 else text.rfind(written, 0, expected_at + len(written))


def _after_space(text: str, offset: int) -> int:
    space = _SPACE.match(text, offset)
    return space.end() if space else offset
