"""The two kinds of load: a fixed number of real-time streams, and calls that arrive at random."""

import asyncio
import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from tts_server.bench.client import Call, TargetServer, speak
from tts_server.text import CHARACTERS_PER_SECOND

RETRY_SECONDS = 1.0

# Model-written turns of a voice agent, of two to six seconds each.
DEFAULT_TEXTS = (
    "Good morning, how can I help you today?",
    "I have found your booking, and everything looks fine.",
    "Your parcel left our warehouse last night. It should reach you by Friday.",
    "Could you spell your last name for me?",
    "The next train to the airport leaves from platform nine.",
    "I am sorry about the wait. Let me see what went wrong.",
    "Tomorrow will start cloudy, with some sunshine in the afternoon.",
    "That is done. Is there anything else?",
    "We have a table by the window at seven, or one on the terrace at eight.",
    "Please keep your receipt until the refund arrives.",
    "Turn left after the bridge, and the museum is straight ahead of you.",
    "The kitchen lights are off now.",
    "I can move your appointment to next week, if that suits you better.",
    "Let the dough rest for an hour before you roll it out.",
    "You have three new messages, and the first one is from your dentist.",
    "Thank you for calling, and have a lovely evening.",
)


@dataclass(frozen=True)
class Workload:
    """The calls to make to a server: with these texts, for `duration` seconds."""

    target: TargetServer
    duration: float
    texts: Sequence[str] = DEFAULT_TEXTS
    seed: int = 0

    async def streams(self, count: int) -> list[Call]:
        """`count` listeners, each of whom takes a second of audio every second, however fast it is sent."""
        start = time.monotonic()
        # Listeners who began together would keep asking together, so they are spread over one text's length.
        spread = min(self.duration / 2, statistics.fmean(map(len, self.texts)) / CHARACTERS_PER_SECOND)
        listeners = (
            self._listener(number, start + spread * number / count, start + self.duration) for number in range(count)
        )
        return [call for calls in await asyncio.gather(*listeners) for call in calls]

    async def arrivals(self, rate: float) -> list[Call]:
        """A Poisson process of `rate` calls a second, which does not slow down when the server does."""
        start = time.monotonic()
        calls = []
        async with asyncio.TaskGroup() as group:
            for offset, text in self.timetable(rate):
                await asyncio.sleep(start + offset - time.monotonic())
                calls.append(group.create_task(speak(self.target, text, hang_up_after=self.duration - offset)))
        return [call.result() for call in calls]

    def timetable(self, rate: float) -> list[tuple[float, str]]:
        """When each call arrives, and its text. The first comes at once, so that no run is empty."""
        chance = random.Random(self.seed)
        timetable = []
        offset = 0.0
        while offset < self.duration:
            timetable.append((offset, chance.choice(self.texts)))
            offset += chance.expovariate(rate)
        return timetable

    async def _listener(self, number: int, due: float, end: float) -> list[Call]:
        chance = random.Random(f"{self.seed} {number}")
        calls: list[Call] = []
        while not calls or max(due, time.monotonic()) < end:
            await asyncio.sleep(due - time.monotonic())
            call = await speak(self.target, chance.choice(self.texts), hang_up_after=end - time.monotonic())
            calls.append(call)
            due += call.player.audio_seconds
            if call.has_failed:
                due = max(due, time.monotonic() + RETRY_SECONDS)
        return calls
