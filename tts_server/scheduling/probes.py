"""Speech that no caller asked for: warm-up, calibration, and the check for a stalled engine."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import NoReturn

from tts_server.audio.pcm import duration_of
from tts_server.engines.base import BudgetExhausted, Feedback, SegmentRequest
from tts_server.engines.voices import Voice
from tts_server.errors import EngineError, EngineUnavailable, Overloaded
from tts_server.scheduling.meter import LoadMeter

PROBE_TEXT = "Good morning to you."
PROBE_SECONDS = 0.8
WARM_UP_ATTEMPTS = 3
MIN_CALIBRATION_GROWTH = 1.1


async def probe(meter: LoadMeter, voice: Voice) -> float:
    """Speak a moment of audio as urgently as for a listener, and return its length."""
    seconds = 0.0
    request = SegmentRequest(PROBE_TEXT, voice, PROBE_SECONDS)
    with contextlib.suppress(BudgetExhausted):
        async with contextlib.aclosing(meter.speak(request, Feedback(slack=lambda: 0.0), is_probe=True)) as chunks:
            async for chunk in chunks:
                seconds += duration_of(chunk)
    return seconds


async def _probe_when_admitted(meter: LoadMeter, voice: Voice) -> float:
    """An engine on another server may be full of that server's own callers."""
    while True:
        try:
            return await probe(meter, voice)
        except Overloaded as refusal:
            await asyncio.sleep(refusal.retry_after or 0)


async def warm_up(meter: LoadMeter, voice: Voice) -> None:
    for _ in range(WARM_UP_ATTEMPTS):
        if await _probe_when_admitted(meter, voice):
            meter.reset()  # A first run says nothing about speed.
            return
    raise EngineError("The model gave no audio in warm-up. Check that it is an Orpheus model, with its own tokenizer.")


async def calibrate(meter: LoadMeter, voice: Voice, max_streams: int) -> None:
    """Measure growing batches, so that the first burst of callers meets a limit that is near the true one."""
    batch, is_full = 1, False
    while not is_full:
        try:
            async with asyncio.TaskGroup() as probes:
                for _ in range(batch):
                    probes.create_task(probe(meter, voice))
        except* Overloaded:
            is_full = True
        meter.speed.refit()
        larger = int(min(meter.speed.limit, max_streams))
        if larger < MIN_CALIBRATION_GROWTH * batch or meter.speed.cost(1) >= 1:
            return
        batch = larger


async def watch_for_stall(meter: LoadMeter, voice: Voice, stall_timeout: Callable[[], float]) -> NoReturn:
    """Raise once the engine has had requests for `stall_timeout()` seconds and given no audio to any.

    Callers may give up sooner and leave nothing in flight, so a probe settles it in the second half of the wait.
    """
    while True:
        await asyncio.sleep(stall_timeout() / 10)
        since, timeout = meter.silent_since, stall_timeout()
        if since is None or time.monotonic() - since < timeout / 2:
            continue
        try:
            with contextlib.suppress(TimeoutError, EngineError):
                async with asyncio.timeout(None if meter.capacity.may_queue else timeout / 2):
                    await probe(meter, voice)
        except Overloaded:  # A server that says it is full has not stalled.
            meter.silent_since = time.monotonic() if meter.in_flight else None
        if meter.silent_since == since and time.monotonic() - since >= timeout:
            raise EngineUnavailable(
                f"The engine gave no audio for {timeout:g} s. If it is only slow, raise stall_timeout.",
                code="engine_stalled",
            )
