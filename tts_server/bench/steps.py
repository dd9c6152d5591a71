"""The steps of a run: one level of load after another is measured, in a search for the most that is held."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tts_server.api.transport.listening import raise_descriptor_limit
from tts_server.bench.client import Call, CallOutcome, speak
from tts_server.bench.workload import Workload
from tts_server.errors import TTSError, Unauthorized

# Time for the server to drop the calls that the step before hung up on.
SETTLE_SECONDS = 0.3
LAG_INTERVAL = 0.02

MIN_ON_TIME = 0.99
MAX_GAP_SHARE = 0.01

MAX_STREAMS = 1024
GROWTH = 4
PRECISION = 1.1


@dataclass(frozen=True)
class Percentiles:
    """Three percentiles of a time, in milliseconds."""

    p50: float
    p95: float
    p99: float


@dataclass(frozen=True)
class LoadStep:
    """The figures of one level of load, and whether the server held it."""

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


async def check_server(workload: Workload) -> None:
    """Raise the cause unless one call gets sound."""
    call = await speak(workload.target, workload.texts[0], hang_up_after=0)
    if call.code == Unauthorized.code:
        raise Unauthorized(f"{workload.target} needs one of its API keys. Give it with --api-key or TTS_API_KEYS.")
    if call.has_failed:
        hint = (
            " Check the URL, and that tts-server runs there." if call.code in ("connection_failed", "bad_reply") else ""
        )
        raise TTSError(f"{workload.target} did not speak. {call.message}{hint}", code=call.code)


async def run_steps(
    workload: Workload, max_wait: float, *, streams: Sequence[int] = (), rates: Sequence[float] = ()
) -> AsyncIterator[LoadStep]:
    """Measure each of these loads. With none, search for the most streams."""
    raise_descriptor_limit()  # Running out of sockets would count against the server.
    steps: list[LoadStep] = []
    search = iter(lambda: next_count(*bracket(steps)), None)
    for load in rates or streams or search:
        await asyncio.sleep(SETTLE_SECONDS)
        steps.append(await _measure(load, workload.arrivals(load) if rates else workload.streams(int(load)), max_wait))
        yield steps[-1]


def bracket(steps: Sequence[LoadStep]) -> tuple[float, float]:
    """The loads on either side of the server's limit: the most that was held, or zero, and the least that was not.

    The second is infinity if every load was held.
    """
    failed = min((step.load for step in steps if step.failed_on), default=math.inf)
    return max((step.load for step in steps if step.load < failed), default=0), failed


def next_count(held: float, failed: float) -> int | None:
    """The number of streams to try next, or None when the answer is known to within a tenth."""
    if failed == math.inf:
        return None if held >= MAX_STREAMS else max(1, int(held) * GROWTH)
    if failed <= max(held + 1, held * PRECISION):
        return None
    return max(int(held) + 1, round(math.sqrt(held * failed)))


async def _measure(load: float, work: Coroutine[Any, Any, list[Call]], max_wait: float) -> LoadStep:
    working = asyncio.create_task(work)
    lags = []
    while not working.done():
        due = time.monotonic() + LAG_INTERVAL
        await asyncio.sleep(LAG_INTERVAL)
        lags.append(time.monotonic() - due)
    return summarize(load, working.result(), max_wait, float(np.percentile(lags, 99)))


def summarize(load: float, calls: Sequence[Call], max_wait: float, client_lag: float = 0.0) -> LoadStep:
    players = [call.player for call in calls]
    outcomes = Counter(call.outcome for call in calls)
    first_audible = _percentiles(player.first_audible for player in players)
    punctual = sum(player.on_time_chunks for player in players)
    chunks = punctual + sum(player.late_chunks for player in players)
    audio_seconds = sum(player.audio_seconds for player in players)
    gap_seconds = sum(player.gap_seconds for player in players)
    failures = {
        "errors": outcomes[CallOutcome.ERROR],
        "refusals": outcomes[CallOutcome.REFUSED],
        "late chunks": punctual < MIN_ON_TIME * chunks,
        # A stall of any length makes only one chunk late.
        "gaps": gap_seconds > MAX_GAP_SHARE * audio_seconds,
        "waiting": first_audible is None or first_audible.p95 > 1000 * max_wait,
    }
    return LoadStep(
        load=load,
        calls=len(calls),
        truncated=outcomes[CallOutcome.TRUNCATED],
        refused=outcomes[CallOutcome.REFUSED],
        errors=dict(Counter(call.code for call in calls if call.outcome is CallOutcome.ERROR)),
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
