"""The handle by which long work rests, is cancelled, and reports its progress."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol, TypeVar

Step = TypeVar("Step")


class Pace(Protocol):
    """Wraps each long loop. It may rest between the steps, or raise to cancel the work."""

    def __call__(self, steps: Iterable[Step], /) -> Iterator[Step]: ...


class WorkContext(NamedTuple):
    """What a caller hands to long work. The default never rests, is never cancelled, and reports to nobody."""

    steps: Pace = iter
    report: Callable[[float], object] = lambda _: None
    """Takes the share that is done, from 0 to 1."""

    def part(self, start: float, end: float) -> "WorkContext":
        """The context for a part of the work, which takes the whole from one share to another."""
        return WorkContext(self.steps, lambda share: self.report(min(start + (end - start) * share, end)))
