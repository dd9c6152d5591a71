"""A take, which is one attempt at a segment's audio, and the spec that all takes of a segment are made from."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tts_server.alignment.checks import Verdict, check_heuristics
from tts_server.alignment.envelope import closing_silence
from tts_server.alignment.phonetics import is_tag
from tts_server.alignment.word_timer import WordTimer
from tts_server.audio.pcm import MAX_CHUNK, SAMPLE_RATE, Samples, duration_of
from tts_server.audio.stages import NO_SAMPLES, AudioStage, Gain, OpeningHold, StageChain
from tts_server.audio.trim import (
    BREATH_LEVEL,
    LEAD_OUT_SECONDS,
    SPEECH_LEVEL,
    ClosingHold,
    SilenceTrimmer,
    SpeechTracker,
)
from tts_server.engines.base import Beginning, Frame, SegmentRequest
from tts_server.engines.voices import Voices
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS, LOOKAHEAD_SAMPLES
from tts_server.speech.options import MAX_SEED, Options
from tts_server.text import Segment, find_words

# A take that reaches its budget in a silence this long had only failed to stop, so it is not called
# truncated unless a check doubts it.
MIN_ENDING_SILENCE = 1.0
# A take that is cut fades out over this many samples.
_FADE = SAMPLE_RATE // 50
# A change of speed makes each sample from up to this many seconds of what follows it, or more above a speed of 1.
_TEMPO_REACH = 0.15


@dataclass(frozen=True)
class SegmentSpec:
    """Everything that decides a segment's samples. It is hashable, and the cache looks segments up by it."""

    request: SegmentRequest
    speed: float
    volume: float
    trim_silence: bool
    max_takes: int

    @classmethod
    def of(cls, segment: Segment, options: Options, voices: Voices) -> Self:
        style = segment.style
        voice = voices.find(style.voice or options.voice).reading(style.language or options.language)
        sampling = options.sampling_for(voice)
        phonemes = segment.phonemes if voice.takes_phonemes else ()
        request = SegmentRequest(segment.spoken, voice, budget_for(segment), sampling, options.instructions, phonemes)
        volume = options.volume if style.volume is None else style.volume
        return cls(request, style.speed or options.speed, volume, options.trim_silence, options.takes)

    def stages(self) -> list[AudioStage]:
        """The stages that shape the engine's audio: trimming, then speed, then volume."""
        # A sigh or a gasp may be no louder than a breath.
        opens_with_tag = any(is_tag(word[0]) for word in find_words(self.request.text)[:1])
        level = BREATH_LEVEL if opens_with_tag else SPEECH_LEVEL
        stages: list[AudioStage] = [SilenceTrimmer(level)] if self.trim_silence else []
        if self.speed != 1:
            from tts_server.audio.tempo import Tempo

            stages.append(Tempo(self.speed))
        return stages if self.volume == 1 else [*stages, Gain(self.volume)]

    def request_for_attempt(self, attempt: int) -> SegmentRequest:
        """Attempts count from 0. Each has the next seed, since the same one would go wrong in the same way."""
        sampling = self.request.sampling
        if attempt and sampling.seed is not None:
            sampling = replace(sampling, seed=(sampling.seed + attempt) % MAX_SEED)
        return replace(self.request, sampling=sampling, attempt=attempt) if attempt else self.request


def budget_for(segment: Segment) -> float:
    """The seconds of audio after which a segment is cut off as a runaway: ample for slow speech and for a laugh."""
    return 3.0 + 2.5 * segment.expected_seconds


class StoredTake(NamedTuple):
    """A finished take, in the form that the cache keeps."""

    samples: Samples
    timer: WordTimer


class Take:
    """One attempt at a segment: its shaped audio, the times of its words, and its verdict.

    The engine's samples go in by `add` and `finish`, and come out by `pop`. `prebuffer` gives the seconds of audio to
    gather before any comes out. `keeps_raw` is for checking and mending it, and `records` for the cache.

    Times in seconds count in the engine's audio, and counts of samples in the shaped audio.
    """

    def __init__(
        self, segment: Segment, spec: SegmentSpec, prebuffer: Callable[[], float], *, keeps_raw: bool, records: bool
    ) -> None:
        self.segment = segment
        self.spec = spec
        self.timer = WordTimer(segment, spec.speed)
        self.raw: list[Samples] | None = [NO_SAMPLES] if keeps_raw else None
        """The engine's own samples."""
        self.frames: list[Frame] = []
        """The frames that they were decoded from, if the engine has any."""
        self.sent = 0
        """The samples that have gone out, of this take or of those that it follows."""
        self.shared = 0
        """The samples that it has in common with the take that it was made from."""
        self.buffered_seconds = 0.0
        self.pause_sent = 0.0
        """Seconds of closing silence that were sent to keep a listener supplied. The next pause is shorter by that."""
        self.elapsed = 0.0
        """Seconds that the engine spent on it."""
        self.truncated = False
        self.is_checked = False
        self.verdict = Verdict()
        self.aligning: asyncio.Task[None] | None = None
        """The task that runs the aligner on it, which may yet improve `timer` and `verdict`."""
        self._prebuffer = prebuffer
        self._first_seed: int | None = None
        self._is_cut = False
        self._chunks: deque[Samples] = deque()
        self._passed = 0
        self._recorded: list[Samples] | None = [NO_SAMPLES] if records else None
        self._shaper = StageChain([*spec.stages(), OpeningHold(prebuffer)])
        self._speech = SpeechTracker()
        self._closing = ClosingHold()

    @property
    def generated_seconds(self) -> float:
        return self.timer.envelope.seconds

    @property
    def is_complete(self) -> bool:
        return self.timer.is_complete

    @property
    def has_audio(self) -> bool:
        return bool(self._chunks)

    @property
    def held_seconds(self) -> float:
        """The silence after its last sound so far, which is dropped if no more sound comes."""
        return 0.0 if self.is_complete else self._closing.held_seconds

    @property
    def is_being_aligned(self) -> bool:
        return self.aligning is not None and not self.aligning.done()

    @property
    def has_final_times(self) -> bool:
        return bool(self.timer.from_engine) or (self.is_complete and not self.is_being_aligned)

    @property
    def rank(self) -> tuple[bool, float, float]:
        """A sort order for a segment's takes, in which the best comes first."""
        return self.truncated, sum(fault.badness for fault in self.verdict.faults), self.verdict.badness

    @property
    def can_continue(self) -> bool:
        """Whether another take can follow on what has been sent of this one."""
        return bool(self.frames) or not self.sent

    @property
    def replaceable_from(self) -> float:
        """The time after which none of its audio has had a part in what was sent."""
        return self.sent and self.timer.trimmed + self.sent / SAMPLE_RATE * self.spec.speed + self._tempo_reach

    @property
    def _tempo_reach(self) -> float:
        return 0.0 if self.spec.speed == 1 else _TEMPO_REACH * max(1.0, self.spec.speed)

    def request(self, attempt: int) -> SegmentRequest:
        """What the engine is asked for, to make all of this take that it does not have yet."""
        request = self.spec.request_for_attempt(attempt)
        if not self.frames:
            self._first_seed = request.sampling.seed
            return request
        samples = round(self.generated_seconds * SAMPLE_RATE)
        return replace(request, beginning=Beginning(tuple(self.frames), samples, self._first_seed))

    def add(self, samples: Samples) -> None:
        self.timer.envelope.add(samples)
        if self.raw is not None:
            self.raw.append(samples)
        self._speech.add(samples)
        self._pass_sound(self._shaper.process(samples), self._speech.until)

    def release_silence(self, seconds: float) -> None:
        """Buffer this much of the silence that is held back, for a listener who has nothing else to play."""
        self._buffer(self._closing.pass_on(NO_SAMPLES, self._closing.passed_seconds + seconds))

    def finish(self, *, reached_budget: bool) -> None:
        segment, envelope = self.segment, self.timer.envelope
        silence = closing_silence(envelope)
        end = self._pass_sound(self._shaper.flush(), envelope.seconds - silence)
        self.pause_sent = max(0.0, self._closing.passed_seconds - end)
        self.timer.is_complete = True
        self.truncated = reached_budget and (
            silence < MIN_ENDING_SILENCE
            or bool(check_heuristics(segment.spoken, segment.expected_seconds, envelope).doubt)
        )

    def continued_from(self, seconds: float) -> "Take":
        """An unfinished take with this one's frames up to that time, and with all that has been sent."""
        if not self.frames:
            return self._successor(NO_SAMPLES)
        sent = round(self.replaceable_from * SAMPLE_RATE)
        # The samples within reach of the first new frame change with it, so they are decoded again.
        least = sent and math.ceil((sent + LOOKAHEAD_SAMPLES) / FRAME_SAMPLES)
        frames = self.frames[: max(least, int(min(seconds / FRAME_SECONDS, len(self.frames))))]
        take = self._successor(self.raw_samples()[: max(sent, len(frames) * FRAME_SAMPLES - LOOKAHEAD_SAMPLES)])
        take.frames = frames
        return take

    def cut_at(self, seconds: float) -> "Take | None":
        """A complete take that ends at that time, or as soon after it as it can. None if there is nothing to cut."""
        raw, end = self.raw_samples(), round(max(seconds, self.replaceable_from) * SAMPLE_RATE) + _FADE
        if self._is_cut or (self.is_complete and end >= len(raw)):
            return None
        raw = raw[:end]
        raw[-_FADE:] *= np.linspace(1, 0, _FADE, dtype=np.float32)
        take = self._successor(raw)
        take.frames, take._is_cut = self.frames[: len(raw) // FRAME_SAMPLES + 1], True
        take.finish(reached_budget=False)
        return take

    def raw_samples(self) -> Samples:
        """A copy of the engine's own samples so far."""
        return np.concatenate(self.raw or [NO_SAMPLES])

    def stored(self) -> StoredTake:
        assert self._recorded is not None
        samples = np.concatenate(self._recorded)
        return StoredTake(samples[: len(samples) - round(self.pause_sent * SAMPLE_RATE)], self.timer)

    def replay(self, stored: StoredTake) -> None:
        """Fill the take from the cache, in place of `add` and `finish`."""
        self._buffer(stored.samples)
        self.timer = stored.timer.for_repeat(self.segment)

    def pop(self, max_samples: float = math.inf) -> Samples:
        """As much as it has for one chunk, since a long chunk costs hardly more to send than a short one."""
        pieces, room = [], int(min(max_samples, MAX_CHUNK))
        while self._chunks and room > 0:
            pieces.append(piece := self._chunks.popleft())
            room -= len(piece)
        if room < 0:
            pieces[-1] = piece[:room]
            self._chunks.appendleft(piece[room:])
        samples = pieces[0] if len(pieces) == 1 else np.concatenate([NO_SAMPLES, *pieces])
        self.buffered_seconds -= duration_of(samples)
        self.sent += len(samples)
        return samples

    def skip_to(self, sent: int) -> None:
        """Drop its first samples, which have gone out as those of another take."""
        self._buffer(self._closing.pass_on(NO_SAMPLES, sent / SAMPLE_RATE))
        while self.sent < sent and self._chunks:
            self.pop(sent - self.sent)
        self.sent = sent

    def _successor(self, raw: Samples) -> "Take":
        """A take that opens with these samples of this one's. The stages shape them just as they did here."""
        keeps_raw, records = self.raw is not None, self._recorded is not None
        take = Take(self.segment, self.spec, self._prebuffer, keeps_raw=keeps_raw, records=records)
        take._first_seed, take.timer.silences = self._first_seed, self.timer.silences
        if len(raw):
            take.add(raw)
            take.elapsed = self.elapsed * duration_of(raw) / self.generated_seconds
            take.shared = round(
                self.timer.as_shaped(duration_of(raw) - _FADE / SAMPLE_RATE - self._tempo_reach) * SAMPLE_RATE
            )
        take.skip_to(self.sent)
        return take

    def _pass_sound(self, shaped: Samples, sound_end: float) -> float:
        """Buffer the shaped audio up to the end of its last sound, and hold the silence after that back.

        `sound_end` is a time in the engine's audio. Returns the cut as a time in the shaped audio, or infinity if none.
        """
        self.timer.trimmed = self._shaper.dropped_seconds
        is_silent = self.spec.trim_silence and self.generated_seconds - sound_end > LEAD_OUT_SECONDS
        end = self.timer.as_shaped(sound_end + LEAD_OUT_SECONDS) if is_silent else math.inf
        self._buffer(self._closing.pass_on(shaped, end))
        return end

    def _buffer(self, samples: Samples) -> None:
        if not len(samples):
            return
        if self._recorded is not None:
            self._recorded.append(samples)
        unsent = samples[max(0, self.sent - self._passed) :]
        self._passed += len(samples)
        if len(unsent):
            self._chunks.append(unsent)
        self.buffered_seconds += duration_of(unsent)
