"""A recording's key: the digest of all that decides a segment's samples."""

import json

from tts_server.books.script import Line, digest_of
from tts_server.speech.options import Options
from tts_server.speech.segment_work import SegmentWork
from tts_server.speech.service import Service
from tts_server.text import Segment


class Keys:
    """Gives segments their keys, for one started service and one set of options."""

    def __init__(self, service: Service, options: Options) -> None:
        engine = service.engine
        self._options = options
        self._engine = engine.name
        self._voices = engine.voices
        self._fingerprints = {voice.name: engine.fingerprint(voice) for voice in self._voices}

    def line(self, segment: Segment, retake: int = 0) -> Line:
        """Raises InvalidInput for a voice that the engine does not have."""
        work = SegmentWork.of(segment, self._options, self._voices)
        voice, sampling = work.request.voice, work.request.sampling
        # Users' kept recordings are named after this table. Add a part only where it differs from its default: any
        # other change needs a new format of the kept work, with a migration.
        parts = {
            "engine": self._engine,
            "model": self._fingerprints[voice.name],
            "voice": voice.name,
            "speaker": voice.speaker,
            "description": voice.description,
            "text": work.request.text,
            "instructions": work.request.instructions,
            "temperature": float(sampling.temperature),
            "top_p": float(sampling.top_p),
            "repetition_penalty": float(sampling.repetition_penalty),
            "seed": sampling.seed,
            "speed": float(work.speed),
            "volume": float(work.volume),
            "trim_silence": work.trim_silence,
            "takes": work.max_takes,
            "retake": retake,
        }
        return Line(segment, digest_of(json.dumps(parts, sort_keys=True).encode()), retake)
