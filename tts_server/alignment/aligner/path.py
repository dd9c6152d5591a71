"""CTC forced alignment that survives a take which does not say its text.

A plain forced alignment must place every letter, so one skipped word pushes its neighbours out of place. Here the path
may also jump over a word, and pass other letters between two words, each at a price.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.alignment.aligner.alphabet import Alphabet

# In nats, against the model's own best guess.
SKIPPED_LETTER_COST = 2.5
STRAY_FRAME_COST = 2.0
MAX_FRAME_COST = 7.0


class Frames(NamedTuple):
    """From a word's first letter to just after its last."""

    start: int
    end: int


def place_words(
    logits: NDArray[np.float32], spellings: Sequence[Sequence[int]], alphabet: Alphabet
) -> list[Frames | None]:
    """Where each word is said, or None for one that is not. `logits` has a row for each frame."""
    # A gap, then each word's letters with blanks between them and a gap after them. So letters have the odd places.
    tokens, gap_list, skip_list = [alphabet.blank], [0], [0.0]
    for spelling in filter(None, spellings):
        tokens += [token for letter in spelling for token in (letter, alphabet.blank)]
        gap_list.append(len(tokens) - 1)
        skip_list.append(SKIPPED_LETTER_COST * len(spelling))
    states, gaps, skips = np.array(tokens), np.array(gap_list), np.cumsum(skip_list)
    # Only a blank can part two equal letters.
    leaps = np.where(states[2:] != states[:-2], 0.0, np.inf)

    path = _trace_back(
        _accumulate(_frame_costs(logits, states, gaps, alphabet), leaps, gaps, skips), leaps, gaps, skips
    )
    found = iter(
        zip(np.searchsorted(path, gaps[:-1] + 1).tolist(), np.searchsorted(path, gaps[1:]).tolist(), strict=True)
    )
    places = [Frames(*next(found)) if spelling else None for spelling in spellings]
    return [place if place and place.end > place.start else None for place in places]


def _frame_costs(
    logits: NDArray[np.float32], states: NDArray[np.int64], gaps: NDArray[np.int64], alphabet: Alphabet
) -> NDArray[np.float64]:
    # All that is not a letter, such as the mark between words, counts as a blank.
    no_letter = np.delete(logits, list(alphabet.letters.values()), axis=1).max(axis=1)
    best = logits.max(axis=1)
    costs: NDArray[np.float64] = np.minimum(best[:, None] - logits[:, states], MAX_FRAME_COST, dtype=np.float64)
    costs[:, ::2] = np.minimum(best - no_letter, MAX_FRAME_COST)[:, None]
    costs[:, gaps] = np.minimum(best - no_letter, STRAY_FRAME_COST)[:, None]
    return costs


def _accumulate(
    costs: NDArray[np.float64], leaps: NDArray[np.float64], gaps: NDArray[np.int64], skips: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The least cost of being in each state before any frame, and after each."""
    totals = np.full((len(costs) + 1, costs.shape[1]), np.inf)
    totals[0, gaps] = skips
    for before, now, cost in zip(totals, totals[1:], costs, strict=False):
        now[0] = before[0]
        np.minimum(before[1:], before[:-1], out=now[1:])
        np.minimum(now[2:], before[:-2] + leaps, out=now[2:])
        now += cost
        now[gaps] = np.minimum.accumulate(now[gaps] - skips) + skips
    return totals


def _trace_back(
    totals: NDArray[np.float64], leaps: NDArray[np.float64], gaps: NDArray[np.int64], skips: NDArray[np.float64]
) -> list[int]:
    """The state at each frame."""
    gap_numbers = {state: number for number, state in enumerate(gaps.tolist())}
    state = totals.shape[1] - 1
    if state and totals[-1, state - 1] < totals[-1, state]:
        state -= 1
    path = []
    for before in totals[-2::-1]:
        if state in gap_numbers:
            # All gaps cost the same in a frame, so the one that was jumped from is the cheapest to have entered.
            open_gaps = gaps[: gap_numbers[state] + 1]
            entries = np.minimum(before[open_gaps], before[np.maximum(open_gaps - 1, 0)])
            state = int(open_gaps[(entries - skips[: len(open_gaps)]).argmin()])
        path.append(state)
        stay, step = before[state], before[state - 1] if state else np.inf
        leap = before[state - 2] + leaps[state - 2] if state > 1 else np.inf
        state -= 0 if stay <= min(step, leap) else 1 if step <= leap else 2
    return path[::-1]
