"""The alignment of two sequences with the fewest edits, such as what was said with what was meant."""

from collections.abc import Hashable, Sequence

import numpy as np

IndexPair = tuple[int | None, int | None]


def line_up(said: Sequence[Hashable], meant: Sequence[Hashable], *, open_end: bool = False) -> list[IndexPair]:
    """Indices into `said` and `meant`, in order, with None opposite an item that has no partner.

    With `open_end`, `said` is only a beginning, and the pairs stop where it does.
    """
    codes: dict[Hashable, int] = {}
    rows, columns = (np.array([codes.setdefault(item, len(codes)) for item in items]) for items in (said, meant))
    differs = rows[:, None] != columns
    # Each cell is kept less its column's number. A run of omissions is then free, and a row is a running minimum.
    costs = np.zeros((len(said) + 1, len(meant) + 1), np.int32)
    diagonal = differs.astype(np.int32) - 1
    for row in range(len(said)):
        current = costs[row] + 1
        np.minimum(current[1:], costs[row, :-1] + diagonal[row], out=current[1:])
        np.minimum.accumulate(current, out=costs[row + 1])

    row, column = len(said), len(meant)
    if open_end:
        totals = costs[row] + np.arange(column + 1)
        column = int(np.flatnonzero(totals == totals.min())[-1])
    pairs: list[IndexPair] = []
    while row or column:
        if row and column and costs[row, column] == costs[row - 1, column - 1] + diagonal[row - 1, column - 1]:
            row, column = row - 1, column - 1
            pairs.append((row, column))
        elif row and costs[row, column] == costs[row - 1, column] + 1:
            row -= 1
            pairs.append((row, None))
        else:
            column -= 1
            pairs.append((None, column))
    return pairs[::-1]
