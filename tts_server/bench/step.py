"""The figures of one level of load, and whether the server held it."""

import asyncio
import time
from collections import Counter
from collections.abc import Coroutine, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tts_server.bench.client import Call, Outcome

MIN_ON_TIME = 0.99
MAX_GAP_SHARE = 0.01
LAG_INTERVAL = 0.02


@dataclass(frozen=True)
class Percentiles:
    p50: float
    p95: float
    p99: float


@dataclass(frozen=True)
class Step:
    """What was measured at one level of load."""

    load: float
    """Streams, or calls a second."""
    calls: int
    truncated: int
    refused: int
    errors: dict[str, int]
    first_byte_ms: Percentiles | None
    first_audible_ms: Percentiles | None
    on_time: float | None
    """The share of chunks, or None if no call got a second chunk."""
    audio_seconds: float
    gap_seconds: float
    client_lag_ms: float
    """How late this program's own loop ran, at the 99th percentile."""
    failed_on: list[str]
    """Empty if the server held the load."""


async def measure(load: float, work: Coroutine[Any, Any, list[Call]], max_wait: float) -> Step:
    working = asyncio.create_task(work)
    lags = []
    while not working.done():
        due = time.monotonic() + LAG_INTERVAL
        await asyncio.sleep(LAG_INTERVAL)
        lags.append(time.monotonic() - due)
    return summarize(load, working.result(), max_wait, float(np.percentile(lags, 99)))


def summarize(load: float, calls: Sequence[Call], max_wait: float, client_lag: float = 0.0) -> Step:
    players = [call.player for call in calls]
    outcomes = Counter(call.outcome for call in calls)
    first_audible = _percentiles(player.first_audible for player in players)
    punctual = sum(player.on_time_chunks for player in players)
    chunks = punctual + sum(player.late_chunks for player in players)
    audio_seconds = sum(player.audio_seconds for player in players)
    gap_seconds = sum(player.gap_seconds for player in players)
    failures = {
        "errors": outcomes[Outcome.ERROR],
        "refusals": outcomes[Outcome.REFUSED],
        "late chunks": punctual < MIN_ON_TIME * chunks,
        # A stall of any length makes only one chunk late.
        "gaps": gap_seconds > MAX_GAP_SHARE * audio_seconds,
        "waiting": first_audible is None or first_audible.p95 > 1000 * max_wait,
    }
    return Step(
        load=load,
        calls=len(calls),
        truncated=outcomes[Outcome.TRUNCATED],
        refused=outcomes[Outcome.REFUSED],
        errors=dict(Counter(call.code for call in calls if call.outcome is Outcome.ERROR)),
        first_byte_ms=_percentiles(player.first_byte for player in players),
        first_audible_ms=first_audible,
        on_time=punctual / chunks if chunks else None,
        audio_seconds=round(audio_seconds, 3),
        gap_seconds=round(gap_seconds, 3),
        client_lag_ms=round(1000 * client_lag, 1),
        failed_on=[name for name, failed in failures.items() if failed],
    )


def _percentiles(seconds: Iterable[float | None]) -> Percentiles | None:
    known = [value for value in seconds if value is not None]
    if not known:
        return None
    return Percentiles(*(round(1000 * float(value), 1) for value in np.percentile(known, [50, 95, 99])))
