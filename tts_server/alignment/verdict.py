"""What a check says about one take of a segment."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Verdict:
    doubt: str | None = None
    """Why the take is suspect, as a stable code."""
    badness: float = 0.0
    """Lower is better. All checks share one scale, on which doubt begins at 1."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """For the log."""


def verdict_of(scores: Mapping[str, float]) -> Verdict:
    """`scores` has a number for each code of doubt: what was measured, as a multiple of what is tolerated."""
    worst = max(scores, key=scores.__getitem__)
    badness = float(scores[worst])
    return Verdict(worst if badness >= 1 else None, badness, {code: round(float(scores[code]), 2) for code in scores})


def worse_of(one: Verdict, other: Verdict) -> Verdict:
    """The verdict of two checks on the same take, with the scores of both."""
    worse = max(one, other, key=lambda verdict: (verdict.doubt is not None, verdict.badness))
    return Verdict(worse.doubt, worse.badness, {**one.scores, **other.scores})
