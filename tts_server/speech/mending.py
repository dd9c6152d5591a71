"""The mending of a segment: which take is sent, and from where a faulty one is cut or made again.

A *retake* keeps the frames of the take before it up to a *fork*, and draws the rest anew. The two have the same audio
up to there, so the listener plays on while the retake is made. Nothing here waits, or reads a clock.
"""

import math
from collections.abc import Sequence

from tts_server.alignment.aligner.word_check import MISSING_WORDS
from tts_server.alignment.checks import MAX_SILENCE_SECONDS, TOO_SHORT, Symptom, Verdict
from tts_server.audio.pcm import SAMPLE_RATE, Samples
from tts_server.snac import FRAME_SECONDS, LOOKAHEAD_SAMPLES
from tts_server.speech.take import MIN_ENDING_SILENCE, Take

# From this badness on a doubt is *sure*: an unchecked retake is then likelier to be right than the take itself.
SURE_BADNESS = 1.5
# A fork lies this many seconds before its fault, since the last good word already leads into it.
STEP_BACK = 0.2
# A retake needs at least so many seconds of the segment's budget.
MIN_BUDGET_LEFT = 1.0
# An unfinished retake replaces audio that could be played only if it has this many seconds ready.
MIN_RETAKE_LEAD = 0.2
# A model that barely keeps up needs about so many seconds to have that.
RETAKE_SECONDS = 0.6
# Sound of any kind that goes on for this long after the last word is a run-on.
MAX_SOUND_AFTER_END = 1.5

# A live take is checked before its end once it has lasted this share of its expected length, and these seconds more.
OVERDUE_SHARE, OVERDUE_SECONDS = 1.1, 0.3
# That waits until its listener is within CHECK_LEAD seconds of where fast speech would end, or it is a likely runaway.
CHECK_LEAD, EARLIEST_END_SHARE, RUNAWAY_SHARE = 1.5, 0.7, 1.7
# The seconds of audio until the next such check, and the same for a take that was only slow.
RECHECK, SLOW_RECHECK = 0.4, 1.0

_LOOKAHEAD_SECONDS = LOOKAHEAD_SAMPLES / SAMPLE_RATE
_SAME_PLACE_SECONDS = 0.3
_LACKS_SPEECH = (TOO_SHORT, MISSING_WORDS)


class Mender:
    """The keeper of a segment's takes: the one that is sent, and the retake that may replace it."""

    def __init__(self, take: Take) -> None:
        self.take = take
        self.retake: Take | None = None
        self.takes = 1
        self._last_fault = self._given_up = -math.inf
        self._next_check = 0.0

    @property
    def draft(self) -> Take:
        """The take that is being made or checked."""
        return self.retake or self.take

    @property
    def is_at_fork(self) -> bool:
        """Whether all that the take and its retake share has been sent, so that one of them must be chosen."""
        return self.retake is not None and (self.take.sent >= self.retake.shared or not self.take.has_audio)

    @property
    def is_doubt_sure(self) -> bool:
        return self.take.truncated or self.take.verdict.badness >= SURE_BADNESS

    @property
    def is_overdue(self) -> bool:
        """Whether a live draft should be checked before its end, which would come too late to stop a run-on."""
        draft = self.draft
        expected, opening = draft.segment.expected_seconds, draft.timer.trimmed
        seconds = draft.generated_seconds - opening
        if seconds < OVERDUE_SHARE * expected + OVERDUE_SECONDS or draft.generated_seconds < self._next_check:
            return False
        may_be_ending = 0 < draft.held_seconds < MIN_ENDING_SILENCE
        is_listener_near = draft.replaceable_from - opening + CHECK_LEAD >= EARLIEST_END_SHARE * expected
        return not may_be_ending and (is_listener_near or seconds > RUNAWAY_SHARE * expected)

    @property
    def seconds_to_verdict(self) -> float:
        """The audio that the engine must still make before even fast speech would end, and could be checked."""
        take = self.take
        if self.retake or take.is_complete:
            return 0.0
        return max(0.0, EARLIEST_END_SHARE * take.segment.expected_seconds - take.generated_seconds)

    def pop(self, max_samples: float) -> Samples:
        """The next samples to send, which never pass a fork."""
        if self.retake is None:
            return self.take.pop(max_samples)
        samples = self.take.pop(min(max_samples, self.retake.shared - self.take.sent))
        self.retake.skip_to(self.take.sent)
        return samples

    def resume(self) -> None:
        """Prepare the draft, which was interrupted, to go on where it stopped."""
        self._replace_draft(self.draft.continued_from(math.inf))

    def judge(self) -> bool:
        """Act on the verdict of a complete draft. Tells whether there is a new draft to make or to check."""
        draft = self.draft
        if (end := _start_of_run_on(draft.verdict)) and self._cut_draft(end):
            return True
        if self.retake and self.retake.rank < self.take.rank and (self.is_doubt_sure or not draft.is_being_aligned):
            self.take = draft
        self.retake = None
        self.retake = self._retake_for(self.take, self.take.verdict, self.take.verdict.faults)
        return self.retake is not None

    def judge_so_far(self, verdict: Verdict, seconds: float, silence: float) -> None:
        """Act on a verdict for the first `seconds` of a draft that runs long, of which the last are `silence`.

        Only what is sure stops a draft, since its end is then lost.
        """
        draft, end = self.draft, verdict.last_word_end
        self._next_check = seconds + (SLOW_RECHECK if verdict.doubt == MISSING_WORDS else RECHECK)
        if end and (_start_of_run_on(verdict) or seconds - silence - end >= MAX_SOUND_AFTER_END):
            self._cut_draft(end)
        elif end and not verdict.doubt:
            if draft.spec.trim_silence and silence >= MIN_ENDING_SILENCE:
                self._cut_draft(seconds)
        else:
            has_stopped = silence >= MAX_SILENCE_SECONDS
            sure = [fault for fault in verdict.faults if fault.badness >= SURE_BADNESS]
            faults = [fault for fault in sure if has_stopped or fault.code not in _LACKS_SPEECH]
            if retake := self._retake_for(draft, verdict, faults):
                self._replace_draft(retake)

    def adopt_retake(self) -> bool:
        """At the fork, go on with the unchecked retake if that is a gain, and will not leave the listener waiting."""
        retake = self.draft
        keeps_up = (
            retake.buffered_seconds >= MIN_RETAKE_LEAD and retake.elapsed * retake.spec.speed < retake.generated_seconds
        )
        if self.is_doubt_sure and retake.has_audio and (keeps_up or retake.is_complete or not self.take.has_audio):
            self.take, self.retake = retake, None
        return self.retake is None

    def drop_retake(self) -> None:
        """At the fork, go on with the take. There is no time for another try, unless its fault lasts to the end."""
        self.retake, self._given_up = None, self._last_fault

    def _replace_draft(self, draft: Take) -> None:
        if self.retake:
            draft.shared = min(draft.shared, self.retake.shared)
            self.retake = draft
        else:
            self.take = draft

    def _cut_draft(self, seconds: float) -> bool:
        if cut := self.draft.cut_at(seconds):
            self._replace_draft(cut)
        return cut is not None

    def _retake_for(self, take: Take, verdict: Verdict, faults: Sequence[Symptom]) -> Take | None:
        """A retake from before the first of these faults that the listener can still be spared, if there is one."""
        if self.takes == take.spec.max_takes or not take.can_continue:
            return None
        earliest = take.replaceable_from + _LOOKAHEAD_SECONDS if take.sent else 0.0
        faults = [fault for fault in faults if fault.start > 0 or fault.end < math.inf] or faults  # Best with a place.
        if take.sent and take.is_complete and not take.has_audio:
            faults = [fault for fault in faults if fault.code in _LACKS_SPEECH]
        ahead = [
            fault
            for fault in faults
            if fault.end == math.inf or (fault.end > earliest and fault.start > self._given_up)
        ]
        if not ahead:
            return None
        _, _, start, end = min(ahead, key=lambda fault: fault.start)
        if end == math.inf and take.sent and take.is_complete:  # Any fork can mend it, so the retake is given time.
            earliest += min(RETAKE_SECONDS, take.buffered_seconds + FRAME_SECONDS) * take.spec.speed
        # If a retake has failed in the same place, the cause may lie in what it kept.
        has_failed_here = abs(start - self._last_fault) < _SAME_PLACE_SECONDS
        fork = max(earliest, (start / 2 if has_failed_here else start) - STEP_BACK)
        if fork >= (verdict.last_word_end or take.spec.request.max_seconds - MIN_BUDGET_LEFT):
            return None
        self._last_fault, self._next_check = start, fork + SLOW_RECHECK
        self.takes += 1
        return take.continued_from(fork)


def _start_of_run_on(verdict: Verdict) -> float | None:
    """The end of the last word, if a fault follows it."""
    end = verdict.last_word_end
    return end if end and any(fault.end > end and fault.code not in _LACKS_SPEECH for fault in verdict.faults) else None
