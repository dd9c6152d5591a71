"""Find the most streams that a server holds, in few steps."""

import math
from collections.abc import Sequence

from tts_server.bench.step import Step

MAX_STREAMS = 1024
GROWTH = 4
PRECISION = 1.1


def bracket(steps: Sequence[Step]) -> tuple[float, float]:
    """The least load that was not held, or infinity, and before it the most below it that was, or zero."""
    failed = min((step.load for step in steps if step.failed_on), default=math.inf)
    return max((step.load for step in steps if step.load < failed), default=0), failed


def next_count(held: float, failed: float) -> int | None:
    """The number of streams to try next, or None when the answer is known to within a tenth."""
    if failed == math.inf:
        return None if held >= MAX_STREAMS else max(1, int(held) * GROWTH)
    if failed <= max(held + 1, held * PRECISION):
        return None
    return max(int(held) + 1, round(math.sqrt(held * failed)))
