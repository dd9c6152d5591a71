"""The timing rules that keep a listener's player supplied with audio, and not too far ahead."""

import math
import time

from tts_server.audio.encode import SILENT_SAMPLES
from tts_server.audio.playhead import Playhead
from tts_server.scheduling.host_budget import HostBudget
from tts_server.scheduling.meter import LoadMeter
from tts_server.snac import FRAME_SECONDS
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.timeline import MIN_LOOK_AHEAD
from tts_server.utils.aio import to_last_tick

# A segment starts this long before it is needed: time for a prompt, the codec's look-ahead and an opening silence, on
# an engine that is barely fast enough.
HEAD_START = 1.5
# Orpheus's frames each come within this many seconds of when they are due.
JITTER = 0.01
# Silence that may be a segment's end is sent only to a listener with less than this to play.
SILENCE_LEAD = 0.25
# Audio that may yet be mended is sent when the lead is down to the first of these, and raises it to the second.
MIN_UNCHECKED_LEAD, MAX_UNCHECKED_LEAD = 0.3, 0.55
# With this lead, a listener can wait no longer for a verdict or a retake.
LAST_MOMENT = 0.15

# Filler starts after this long without audio, since Pipecat gives a turn up after 3 s.
MAX_QUIET = 1.5
# Filler keeps the player this far ahead.
FILL_LEAD = 0.1
KEEP_ALIVE_SECONDS = 0.01

# Playback raises no events, so a wait that depends on it polls the clock.
POLL_INTERVAL = 0.25
SHORTEST_WAIT = 0.001
WORD_POLL_INTERVAL = 0.75 * MIN_LOOK_AHEAD
# So many segments in the engine are a crowd, whose streams share their wake-ups and send larger chunks.
CROWD_SEGMENTS = 12


class Pacing:
    """One utterance's model of its listener, which says when a segment, a filler or more audio is due.

    It never waits itself. The *lead* is the audio that has been sent and not yet played.
    """

    def __init__(self, request: UtteranceRequest, max_lead: float, meter: LoadMeter, host: HostBudget) -> None:
        self._delivery = request.delivery
        self._max_lead = max_lead
        self._meter = meter
        self._host = host
        self._quiet_since = 0.0
        self._fills_waits = request.delivery.fills_waits and request.encoding.name in SILENT_SAMPLES
        self.sends_word_times = request.delivery.live and request.options.timestamps
        self.frame_seconds = (request.options.frame_ms or 0) / 1000 if request.delivery.live else 0.0
        self.playhead = Playhead()
        self.expected_since = 0.0
        """When the request began, or when its text last came after the speech had caught up with it."""

    def expect_speech(self) -> None:
        """Start the clocks: there is now text to speak, and any silence until now was not the server's fault."""
        self.expected_since = self._quiet_since = time.monotonic()
        self.playhead.excuse_gap()

    def speech_was_sent(self) -> None:
        self._quiet_since = time.monotonic()

    def is_segment_due(self, slack: float, *, has_unfinished: bool) -> bool:
        """Whether to start the next segment, for a listener with `slack` seconds to play before it.

        `has_unfinished` says that the engine has yet to finish the segment before it.
        """
        if has_unfinished:
            return self.playhead.lead > 0 and slack < HEAD_START
        return not self._delivery.paced or slack <= self._max_lead

    def is_too_far_ahead(self, *, in_pause: bool) -> bool:
        """Whether sending should wait. A pause costs the engine nothing, so only this holds it back."""
        if self._delivery.steady:
            return self.playhead.lead > self._max_lead / 2
        return in_pause and self._delivery.paced and self.playhead.lead > self._max_lead

    def prebuffer_seconds(self) -> float:
        """The audio to gather before a segment starts to play, so that the player lasts until the next chunk."""
        if not self._delivery.live:
            return 0.0
        in_flight = self._meter.in_flight
        cost = self._meter.speed.cost(in_flight + (in_flight > 1))  # The batch may yet grow.
        jitter = max(JITTER * math.sqrt(in_flight), self._host.jitter)
        return FRAME_SECONDS * min(cost, 4.0) + jitter - self.playhead.lead

    def hold_seconds(self) -> float:
        """How long audio that may yet be mended can stay unsent. A full host needs more lead."""
        spare = self.playhead.lead - MIN_UNCHECKED_LEAD
        seconds = self.shared_wait(spare - self._host.jitter) if spare > 0 else 0.0
        return seconds if seconds > SHORTEST_WAIT else 0.0

    def unchecked_seconds(self, seconds_to_verdict: float) -> float:
        """How much such audio to send at once, if the engine must make `seconds_to_verdict` more before any check."""
        most = MAX_UNCHECKED_LEAD + 2 * self._host.jitter
        if self._is_in_crowd:  # What the listener needs before a verdict can come is not worth holding back.
            most = max(most, MIN_UNCHECKED_LEAD + seconds_to_verdict * self._meter.speed.cost(self._meter.in_flight))
        return max(most - self.playhead.lead, FRAME_SECONDS)

    def silence_timeout(self) -> float:
        """How long a take may hold silence back before the listener needs it, or word times may be due."""
        spare = self.playhead.lead - SILENCE_LEAD - self._host.jitter
        return min(spare, self._time_to_filler(), self.shared_wait(WORD_POLL_INTERVAL))

    def poll_interval(self, *, in_segment: bool) -> float | None:
        """How long a wait for audio may last before filler or word times may be due. None if neither can be."""
        for_filler = max(FILL_LEAD / 2, self._time_to_filler()) if self._fills_waits else None
        if in_segment and not self.sends_word_times:
            return for_filler
        return min(for_filler or math.inf, self.shared_wait(WORD_POLL_INTERVAL if in_segment else POLL_INTERVAL))

    def filler_seconds(self, *, in_segment: bool) -> float:
        """The silence to send now, while speech is late."""
        if not self._fills_waits or self._time_to_filler() > 0:
            return 0.0
        if (shortfall := FILL_LEAD - self.playhead.lead) > 0:
            # Pipecat times words by the clock from the first audio, so the silence must last as long as the wait.
            return max(shortfall, KEEP_ALIVE_SECONDS)
        if in_segment:
            return 0.0
        self._quiet_since = time.monotonic()
        return KEEP_ALIVE_SECONDS

    def shared_wait(self, seconds: float) -> float:
        """A wait of at most so long, which in a crowd ends together with those of other streams."""
        return to_last_tick(seconds) if self._is_in_crowd else seconds

    @property
    def _is_in_crowd(self) -> bool:
        return self._meter.in_flight >= CROWD_SEGMENTS

    def _time_to_filler(self) -> float:
        return self._quiet_since + MAX_QUIET - time.monotonic()
