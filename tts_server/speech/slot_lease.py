"""An utterance's hold on its stream slot: when it asks for the slot, and when it gives it back.

Slots are scarce, so an utterance holds one only while it has something to say. It may release the slot between two
segments and queue for it again. `scheduling.admission` decides who gets one.
"""

from collections.abc import Callable

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.audio.playhead import Playhead
from tts_server.scheduling.admission import Admission, Revoke, StreamSlot
from tts_server.scheduling.host_budget import StreamKind
from tts_server.speech.request import UtteranceRequest
from tts_server.text import Pause

# An idle utterance keeps its slot this long for the next sentence, so that it does not queue again at each.
LINGER = 0.5
# The longest pause after a cached segment that is played without a slot, in seconds.
MAX_FREE_PAUSE = 1.0


class SlotLease:
    """One utterance's stream slot, from entering admission to leaving it."""

    def __init__(self, admission: Admission, request: UtteranceRequest, playhead: Playhead) -> None:
        delivery = request.delivery
        self._admission = admission
        self._playhead = playhead
        self.slot = StreamSlot(
            delivery.priority, delivery.limited, request.caller, request.connection, kind_of(request)
        )

    @property
    def is_held(self) -> bool:
        return self.slot in self._admission.held

    @property
    def is_waiting(self) -> bool:
        return self.slot in self._admission.waiting

    @property
    def should_give_way(self) -> bool:
        """Whether a waiting utterance has a better right to the slot."""
        return self._admission.should_give_way(self.slot)

    def enter(self, revoke: Revoke) -> None:
        """Register with admission, which calls `revoke` to fail the utterance. Raises if the service is not ready."""
        self._admission.enter(self.slot, revoke)

    def leave(self) -> None:
        self._admission.leave(self.slot)

    async def acquire(self) -> None:
        """Request the slot and wait for the answer."""
        await self._admission.acquire(self.slot)

    def request(self) -> None:
        """Request the slot without waiting. The queue timeout starts only when the listener's audio runs out."""
        self._admission.request(self.slot, extra_time=self._playhead.lead)

    def give_way_if_due(self) -> None:
        if self.should_give_way:
            self._admission.release(self.slot)

    async def linger_until(self, condition: Callable[[], bool], is_idle: Callable[[], bool]) -> None:
        """Wait for `condition`. Every LINGER seconds until then, release the slot if the utterance `is_idle`."""
        linger: float | None = LINGER
        while not await self.slot.changed.until(condition, linger):
            if is_idle():
                self._admission.release(self.slot)
                linger = None


def kind_of(request: UtteranceRequest) -> StreamKind:
    encoding, options = request.encoding, request.options
    rate_class = (encoding.sample_rate > SAMPLE_RATE) - (encoding.sample_rate < SAMPLE_RATE)
    return StreamKind(encoding.name, rate_class, options.timestamps, options.frame_ms)


def pause_needs_slot(pause: Pause, *, follows_cached: bool) -> bool:
    """Silence costs the host as much as speech, so it needs a slot. A short pause after a cached segment is exempt."""
    return not (follows_cached and pause.seconds <= MAX_FREE_PAUSE)
