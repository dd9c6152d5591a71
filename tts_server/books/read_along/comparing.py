"""The comparison of two long texts that are nearly the same, in about linear time."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

_FIRST_WINDOW = 32
_MINOR_IN_A_ROW = 8


class CommonRun(NamedTuple):
    """A stretch that two texts share: where it starts in each, and its length."""

    first: int
    second: int
    size: int


def common_runs(
    first: str, second: str, anchor: int, is_minor: Callable[[str], bool] = lambda _: False
) -> Iterator[CommonRun]:
    """The shared stretches, in order.

    After a difference, the texts meet again at the nearest `anchor` characters that they share, and what lies before
    those is compared with shorter anchors. A character that `is_minor` and that only one text has is just passed over.
    """
    one = other = 0
    while one < len(first) and other < len(second):
        if size := _common_length(first, one, second, other):
            yield CommonRun(one, other, size)
            one, other = one + size, other + size
        elif is_minor(first[one]) and first[one] not in takewhile(is_minor, second[other : other + _MINOR_IN_A_ROW]):
            one += 1
        elif is_minor(second[other]):
            other += 1
        else:
            one_end, other_end = _next_anchor(first, one, second, other, anchor)
            if anchor > 1:
                for run in common_runs(first[one:one_end], second[other:other_end], anchor // 2, is_minor):
                    yield CommonRun(one + run.first, other + run.second, run.size)
            one, other = one_end, other_end


def _common_length(first: str, one: int, second: str, other: int) -> int:
    size, step = 0, 1
    while step:
        chunk = first[one + size : one + size + step]
        if len(chunk) == step and second.startswith(chunk, other + size):
            size, step = size + step, 2 * step
        else:
            step //= 2
    return size


def _next_anchor(first: str, one: int, second: str, other: int, anchor: int) -> tuple[int, int]:
    """The places where the texts meet after the fewest skipped characters, or else their ends."""
    left, window = len(first) - one + len(second) - other, _FIRST_WINDOW
    while True:
        last = min(other + window, len(second) - anchor)
        places = {second[place : place + anchor]: place for place in range(last, other - 1, -1)}
        skipped, found = left, (len(first), len(second))
        for place in range(one, min(one + window, len(first) - anchor) + 1):
            if (match := places.get(first[place : place + anchor])) is not None and (
                distance := place - one + match - other
            ) < skipped:
                skipped, found = distance, (place, match)
        if skipped <= window:
            return found
        window *= 4
