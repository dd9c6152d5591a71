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
from tts_server.audio.pcm import SAMPLE_RATE, Samples, duration_of, in_chunks
from tts_server.audio.stages import NO_SAMPLES, AudioStage, Gain, OpeningHold, StageChain
from tts_server.audio.trim import (
    BREATH_LEVEL,
    LEAD_OUT_SECONDS,
    SPEECH_LEVEL,
    ClosingHold,
    SilenceTrimmer,
    SpeechTracker,
)
from tts_server.engines.base import SegmentRequest
from tts_server.engines.voices import Voices
from tts_server.speech.options import MAX_SEED, Options
from tts_server.text import Segment, find_words

# A take that reaches its budget in a silence this long had only failed to stop, so it is not called
# truncated unless a check doubts it.
MIN_ENDING_SILENCE = 1.0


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
        voice = voices.find(style.voice or options.voice)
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
    gather before any comes out. `keeps_raw` is for the aligner, and `records` for the cache.
    """

    def __init__(
        self, segment: Segment, spec: SegmentSpec, prebuffer: Callable[[], float], *, keeps_raw: bool, records: bool
    ) -> None:
        self.segment = segment
        self.timer = WordTimer(segment, spec.speed)
        self.raw: list[Samples] | None = [] if keeps_raw else None
        """The engine's own samples, for the aligner."""
        self.buffered_seconds = 0.0
        self.pause_sent = 0.0
        """Seconds of closing silence that were sent to keep a listener supplied. The next pause is shorter by that."""
        self.elapsed = 0.0
        """Seconds that the engine spent on it."""
        self.truncated = False
        self.verdict = Verdict()
        self.aligning: asyncio.Task[None] | None = None
        """The task that runs the aligner on it, which may yet improve `timer` and `verdict`."""
        self._chunks: deque[Samples] = deque()
        self._recorded: list[Samples] | None = [NO_SAMPLES] if records else None
        self._shaper = StageChain([*spec.stages(), OpeningHold(prebuffer)])
        self._trims = spec.trim_silence
        self._speech = SpeechTracker()
        self._closing = ClosingHold()

    @property
    def generated_seconds(self) -> float:
        return self.timer.envelope.seconds

    @property
    def has_audio(self) -> bool:
        return bool(self._chunks)

    @property
    def held_seconds(self) -> float:
        """The silence after its last sound so far, which is dropped if no more sound comes."""
        return 0.0 if self.timer.is_complete else self._closing.held_seconds

    @property
    def is_being_aligned(self) -> bool:
        return self.aligning is not None and not self.aligning.done()

    @property
    def has_final_times(self) -> bool:
        return bool(self.timer.from_engine) or (self.timer.is_complete and not self.is_being_aligned)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """A sort order for a segment's takes, in which the best comes first."""
        return self.truncated, self.verdict.doubt is not None, self.verdict.badness

    def add(self, samples: Samples) -> None:
        self.timer.envelope.add(samples)
        if self.raw is not None:
            self.raw.append(samples)
        self._speech.add(samples)
        self._pass_sound(self._shaper.process(samples), self._speech.until)

    def release_silence(self, seconds: float) -> None:
        """Buffer this much of the silence that is held back, for a listener who has nothing else to play."""
        self._buffer(self._closing.pass_on(NO_SAMPLES, self._closing.passed_seconds + seconds))

    def finish(self, elapsed: float, *, was_cut: bool) -> None:
        """End the take. `was_cut` says that the engine stopped it at its budget."""
        segment, envelope = self.segment, self.timer.envelope
        silence = closing_silence(envelope)
        end = self._pass_sound(self._shaper.flush(), envelope.seconds - silence)
        self.pause_sent = max(0.0, self._closing.passed_seconds - end)
        self.timer.is_complete, self.elapsed = True, elapsed
        self.truncated = was_cut and (
            silence < MIN_ENDING_SILENCE
            or bool(check_heuristics(segment.spoken, segment.expected_seconds, envelope).doubt)
        )

    def stored(self) -> StoredTake:
        assert self._recorded is not None
        samples = np.concatenate(self._recorded)
        return StoredTake(samples[: len(samples) - round(self.pause_sent * SAMPLE_RATE)], self.timer)

    def replay(self, stored: StoredTake) -> None:
        """Fill the take from the cache, in place of `add` and `finish`."""
        self._buffer(stored.samples)
        self.timer = stored.timer.for_repeat(self.segment)

    def pop(self) -> Samples:
        samples = self._chunks.popleft()
        self.buffered_seconds -= duration_of(samples)
        return samples

    def _pass_sound(self, shaped: Samples, sound_end: float) -> float:
        """Buffer the shaped audio up to the end of its last sound, and hold the silence after that back.

        `sound_end` is a time in the engine's audio. Returns the cut as a time in the shaped audio, or infinity if none.
        """
        self.timer.trimmed = self._shaper.dropped_seconds
        is_silent = self._trims and self.generated_seconds - sound_end > LEAD_OUT_SECONDS
        end = self.timer.as_shaped(sound_end + LEAD_OUT_SECONDS) if is_silent else math.inf
        self._buffer(self._closing.pass_on(shaped, end))
        return end

    def _buffer(self, samples: Samples) -> None:
        if len(samples):
            self._chunks += in_chunks(samples)
            self.buffered_seconds += duration_of(samples)
            if self._recorded is not None:
                self._recorded.append(samples)
