"""CTC forced alignment that survives a take which does not say its text.

A plain forced alignment must place every letter, so one skipped word pushes its neighbours out of place. Here the path
may also jump over a word, and pass other letters between two words, each at a price.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.alignment.phonetics import is_tag
from tts_server.text import find_words

_Costs = NDArray[np.float64]

# In nats, against the model's own best guess.
SKIPPED_LETTER_COST = 2.5
STRAY_FRAME_COST = 2.0
MAX_FRAME_COST = 7.0
# Where a word without a spelling belongs, letters are to be expected.
UNSPELLED_FRAME_COST = 1.0


@dataclass(frozen=True)
class Alphabet:
    """The letters that a model writes, and the spelling of words in them."""

    letters: Mapping[str, int]
    """In lower case, each with its place in the model's output."""
    blank: int

    @classmethod
    def of(cls, vocabulary: Mapping[str, int], blank: int) -> "Alphabet":
        return cls({token.lower(): index for token, index in vocabulary.items() if _is_letter(token)}, blank)

    def can_spell(self, spoken: str) -> bool:
        """Whether enough of the text is in these letters to be worth aligning."""
        words = [word[0] for word in find_words(spoken) if not is_tag(word[0])]
        return 0 < len(words) <= 2 * sum(bool(self.spell(word)) for word in words)

    def spell(self, word: str) -> list[int]:
        """A word's letters. Empty where they do not say how it sounds: a tag, digits, a sign, or another script."""
        if is_tag(word):
            return []
        spelling = []
        for character in unicodedata.normalize("NFC", word.lower()):
            if character in self.letters:
                spelling.append(self.letters[character])
            elif character not in "-'’.,:":
                plain = [c for c in unicodedata.normalize("NFKD", character.casefold()) if not unicodedata.combining(c)]
                if not all(letter in self.letters for letter in plain):
                    return []
                spelling += [self.letters[letter] for letter in plain]
        return spelling


def _is_letter(token: str) -> bool:
    return len(token) == 1 and unicodedata.category(token)[0] in "LM"


class Frames(NamedTuple):
    """A range of the model's frames, from a word's first letter to just after its last."""

    start: int
    end: int


class _CtcStates(NamedTuple):
    """The path's states: a gap, then each word's letters with blanks between them and a gap after them."""

    tokens: NDArray[np.int64]
    """The letters have the odd places."""
    leap_costs: _Costs
    """The cost of reaching each state from two before it. Only a blank can part two equal letters."""
    gaps: NDArray[np.int64]
    stray_costs: _Costs
    """For each gap, the most that a frame can cost."""
    skip_costs: _Costs
    """For each gap, the cost of jumping over all the words before it."""


def place_words(
    logits: NDArray[np.float32], spellings: Sequence[Sequence[int]], alphabet: Alphabet
) -> list[Frames | None]:
    """Where each word is said, or None for one that is not, or has no spelling. `logits` has a row for each frame."""
    states = _states_of(spellings, alphabet.blank)
    costs = _frame_costs(logits, states, alphabet)
    path = _trace_back(_accumulate(costs, states), costs, states)
    starts, ends = np.searchsorted(path, [states.gaps[:-1] + 1, states.gaps[1:]]).tolist()
    found = map(Frames, starts, ends)
    places = [next(found) if spelling else None for spelling in spellings]
    return [place if place and place.end > place.start else None for place in places]


def _states_of(spellings: Sequence[Sequence[int]], blank: int) -> _CtcStates:
    sequence, gaps, stray_costs, skip_costs = [blank], [0], [STRAY_FRAME_COST], [0.0]
    for spelling in spellings:
        if not spelling:
            stray_costs[-1] = UNSPELLED_FRAME_COST
            continue
        sequence += [token for letter in spelling for token in (letter, blank)]
        gaps.append(len(sequence) - 1)
        stray_costs.append(STRAY_FRAME_COST)
        skip_costs.append(skip_costs[-1] + SKIPPED_LETTER_COST * len(spelling))
    tokens = np.array(sequence)
    leap_costs = np.full(len(tokens), np.inf)
    leap_costs[2:][tokens[2:] != tokens[:-2]] = 0
    return _CtcStates(tokens, leap_costs, np.array(gaps), np.array(stray_costs), np.array(skip_costs))


def _frame_costs(logits: NDArray[np.float32], states: _CtcStates, alphabet: Alphabet) -> _Costs:
    best = logits.max(axis=1, keepdims=True)
    # All that is not a letter, such as the mark between words, counts as a blank.
    blank_costs = best - np.delete(logits, list(alphabet.letters.values()), axis=1).max(axis=1, keepdims=True)
    costs = np.full((len(logits) + 1, len(states.tokens)), np.inf)
    costs[:-1, 1::2] = np.minimum(best - logits[:, states.tokens[1::2]], MAX_FRAME_COST)
    costs[:-1, ::2] = np.minimum(blank_costs, MAX_FRAME_COST)
    costs[:-1, states.gaps] = np.minimum(blank_costs, states.stray_costs)
    # One more frame, which only a gap can have, lets the path end in the last gap wherever the speech ends.
    costs[-1, states.gaps] = 0
    return costs


def _accumulate(costs: _Costs, states: _CtcStates) -> _Costs:
    """The least cost of being in each state before any frame, and after each."""
    gaps, skip_costs, leap_costs = states.gaps, states.skip_costs, states.leap_costs[2:]
    totals = np.full((len(costs) + 1, len(states.tokens)), np.inf)
    totals[0, gaps] = skip_costs
    for before, now, cost in zip(totals, totals[1:], costs, strict=False):
        now[0] = before[0]
        np.minimum(before[1:], before[:-1], out=now[1:])
        np.minimum(now[2:], before[:-2] + leap_costs, out=now[2:])
        now += cost
        now[gaps] = np.minimum.accumulate(now[gaps] - skip_costs) + skip_costs
    return totals


def _trace_back(totals: _Costs, costs: _Costs, states: _CtcStates) -> list[int]:
    """The state at each frame."""
    gaps = states.gaps
    gap_numbers = {state: number for number, state in enumerate(gaps.tolist())}
    entries = np.minimum(totals[:-1, gaps], totals[:-1, np.maximum(gaps - 1, 0)])
    before_jump = entries + costs[:, gaps] - states.skip_costs
    path, state = [], len(states.tokens) - 1
    for frame in reversed(range(len(costs))):
        if state in gap_numbers:
            state = int(gaps[before_jump[frame, : gap_numbers[state] + 1].argmin()])
        path.append(state)
        if state:
            before = totals[frame]
            stay, step, leap = before[state], before[state - 1], before[state - 2] + states.leap_costs[state]
            state -= 0 if stay <= min(step, leap) else 1 if step <= leap else 2
    return path[::-1]
