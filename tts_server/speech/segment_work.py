"""What is asked of the engine for one segment."""

from dataclasses import dataclass, replace
from typing import Self

from tts_server.alignment.word_lengths import is_tag
from tts_server.audio.stages import AudioStage, Gain
from tts_server.audio.trim import BREATH_LEVEL, SPEECH_LEVEL, SilenceTrimmer
from tts_server.engines.base import SegmentRequest
from tts_server.engines.voices import Voices
from tts_server.speech.options import MAX_SEED, Options
from tts_server.text import Segment, find_words


def budget_for(segment: Segment) -> float:
    """Seconds of audio after which a segment is a runaway: ample for slow speech and for a laugh."""
    return 3.0 + 2.5 * segment.expected_seconds


@dataclass(frozen=True)
class SegmentWork:
    """All that decides a segment's samples, as a value that can be compared and hashed."""

    request: SegmentRequest
    speed: float
    volume: float
    trim_silence: bool
    max_takes: int

    @classmethod
    def of(cls, segment: Segment, options: Options, voices: Voices) -> Self:
        voice = voices.find(segment.style.voice or options.voice)
        sampling = options.sampling_for(voice)
        request = SegmentRequest(segment.spoken, voice, budget_for(segment), sampling, options.instructions)
        volume = options.volume if segment.style.volume is None else segment.style.volume
        return cls(request, segment.style.speed or options.speed, volume, options.trim_silence, options.takes)

    def stages(self) -> list[AudioStage]:
        # A sigh or a gasp may be no louder than a breath.
        opens_with_tag = any(is_tag(word[0]) for word in find_words(self.request.text)[:1])
        level = BREATH_LEVEL if opens_with_tag else SPEECH_LEVEL
        stages: list[AudioStage] = [SilenceTrimmer(level)] if self.trim_silence else []
        if self.speed != 1:
            from tts_server.audio.tempo import Tempo

            stages.append(Tempo(self.speed))
        return stages if self.volume == 1 else [*stages, Gain(self.volume)]

    def request_after(self, attempts: int) -> SegmentRequest:
        """Each attempt has the next seed, since the same one would go wrong in the same way."""
        sampling = self.request.sampling
        if attempts and sampling.seed is not None:
            sampling = replace(sampling, seed=(sampling.seed + attempts) % MAX_SEED)
        return replace(self.request, sampling=sampling, attempt=attempts) if attempts else self.request
