"""Keep a listener's player fed, and not overfed. The rules are here; the segment queue does the waiting."""

import math
import time

from tts_server.audio.encode import SILENT_SAMPLES
from tts_server.audio.playhead import Playhead
from tts_server.scheduling.meter import LoadMeter
from tts_server.snac import FRAME_SECONDS
from tts_server.speech.request import UtteranceRequest

# Time for a prompt, the codec's look-ahead and an opening silence, on an engine that is barely fast enough.
HEAD_START = 1.5
# Orpheus's frames each come within this many seconds of when they are due.
JITTER = 0.01
# Pipecat gives a turn up after 3 s without audio.
MAX_QUIET = 1.5
FILL_LEAD = 0.1
SIGN_OF_LIFE = 0.01
# Silence that may be a segment's end is sent only to a listener with less than this to play.
SILENCE_LEAD = 0.25


class Pacing:
    def __init__(self, request: UtteranceRequest, max_lead: float, meter: LoadMeter) -> None:
        self._delivery = request.delivery
        self._max_lead = max_lead
        self._meter = meter
        self._quiet_since = 0.0
        self.fills_waits = request.delivery.fills_waits and request.encoding.name in SILENT_SAMPLES
        self.tells_words = request.tells_words
        self.frame_seconds = (request.options.frame_ms or 0) / 1000 if request.delivery.live else 0.0
        self.playhead = Playhead()
        self.owed_since = 0.0
        """When the request began, or when its text last came after the speech had caught up with it."""

    def speech_is_owed(self) -> None:
        self.owed_since = self._quiet_since = time.monotonic()
        self.playhead.excuse_gap()

    def speech_was_sent(self) -> None:
        self._quiet_since = time.monotonic()

    def wants_segment(self, in_hand: float, *, engine_is_on_one: bool) -> bool:
        """Whether to start the next segment, for a listener with `in_hand` seconds to play before it."""
        if engine_is_on_one:
            return self.playhead.lead > 0 and in_hand < HEAD_START
        return not self._delivery.paced or in_hand <= self._max_lead

    def is_too_far_ahead(self, *, in_pause: bool) -> bool:
        """A pause costs the engine nothing, so nothing but this holds it back."""
        if self._delivery.steady:
            return self.playhead.lead > self._max_lead / 2
        return in_pause and self._delivery.paced and self.playhead.lead > self._max_lead

    def opening(self) -> float:
        """The audio that it takes for the player to last until the next chunk, on a batch that may yet grow."""
        if not self._delivery.live:
            return 0.0
        in_flight = self._meter.in_flight
        cost = self._meter.speed.cost(in_flight + (in_flight > 1))
        return FRAME_SECONDS * min(cost, 4.0) + JITTER * math.sqrt(in_flight) - self.playhead.lead

    def time_to_silence(self) -> float:
        """Seconds until the listener needs some of the silence that a take holds, to play or as a sign of life."""
        return min(self.playhead.lead - SILENCE_LEAD, self.time_to_filler())

    def time_to_filler(self) -> float:
        return self._quiet_since + MAX_QUIET - time.monotonic()

    def filler(self, *, in_segment: bool) -> float:
        """Seconds of silence to send now, while speech is late."""
        if not self.fills_waits or self.time_to_filler() > 0:
            return 0.0
        if (shortfall := FILL_LEAD - self.playhead.lead) > 0:
            # Pipecat times words by the clock from the first audio, so the silence must last as the wait does.
            return max(shortfall, SIGN_OF_LIFE)
        if in_segment:
            return 0.0
        self._quiet_since = time.monotonic()
        return SIGN_OF_LIFE
