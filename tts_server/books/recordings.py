"""The spoken segments of a book: the file that holds each, the key that names it, and its words' times."""

import contextlib
import functools
import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt

from tts_server.alignment.word_timer import written_words
from tts_server.audio.encode import wav_header
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.books.script import ScriptLine, digest_of
from tts_server.errors import StorageError
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.speech.take import SegmentSpec
from tts_server.text import Segment
from tts_server.timing import SpokenWord, TimedSegment, TimingSource, WordTime
from tts_server.utils.files import atomic_path

MAX_HEADER_BYTES = 2**20
TIME_DIGITS = 6


class Recording(BaseModel, frozen=True):
    """The facts about a segment's kept take. They are the first line of its file, and the PCM follows."""

    samples: NonNegativeInt
    digest: str
    """The digest of the PCM."""
    takes: NonNegativeInt
    doubt: str | None
    truncated: bool
    source: TimingSource
    times: list[WordTime]
    """One for each word as it was said, so that they fit any way of writing those words."""


class RecordingLost(StorageError):
    """The error for a recording that is missing or damaged."""

    def __init__(self) -> None:
        super().__init__("A segment's stored audio is damaged or gone. Check the disk that holds data_dir.")


class Recordings:
    """The folder of a book's recordings, with a file for each key. Every method blocks.

    A file that is cut or damaged counts as missing, so its segment is spoken again.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, line: ScriptLine, timed: TimedSegment, pcm: bytes) -> Recording:
        recording = Recording(
            samples=len(pcm) // BYTES_PER_SAMPLE,
            digest=digest_of(pcm),
            takes=timed.segment.takes,
            doubt=timed.segment.doubt,
            truncated=timed.segment.truncated,
            source=timed.words[0].source if timed.words else "estimate",
            times=times_as_said(line.segment, timed),
        )
        self._folder.mkdir(exist_ok=True)
        with atomic_path(self._folder / line.key) as partial, partial.open("wb") as file:
            file.writelines([recording.model_dump_json().encode(), b"\n", pcm])
        return recording

    def find(self, key: str) -> Recording | None:
        with contextlib.suppress(FileNotFoundError, ValueError), (self._folder / key).open("rb") as file:
            header = file.readline(MAX_HEADER_BYTES)
            recording = Recording.model_validate_json(header)
            if file.seek(0, 2) == len(header) + recording.samples * BYTES_PER_SAMPLE:
                return recording
        return None

    def pcm(self, key: str) -> bytes:
        """Raises RecordingLost. A damaged file is deleted first, so that `find` no longer finds it."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            header, _, pcm = (self._folder / key).read_bytes().partition(b"\n")
            if digest_of(pcm) == Recording.model_validate_json(header).digest:
                return pcm
            self.drop(key)
        raise RecordingLost

    def wav(self, key: str) -> bytes:
        """Raises RecordingLost."""
        pcm = self.pcm(key)
        return wav_header(SAMPLE_RATE, len(pcm)) + pcm

    def rename(self, key: str, new_key: str) -> None:
        """Does nothing if there is no such recording, or if one has the new key."""
        if (self._folder / key).exists() and not self.find(new_key):
            (self._folder / key).replace(self._folder / new_key)

    def drop(self, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)


class RecordingKeys:
    """The maker of keys, for one started service and one set of options.

    A key is the digest of all that decides a segment's samples.
    """

    def __init__(self, service: Service, options: Options) -> None:
        engine = service.engine
        self._options = options
        self._engine = engine.name
        self._voices = engine.voices
        self._fingerprint = functools.cache(engine.fingerprint)

    def line(self, segment: Segment, retake: int = 0) -> ScriptLine:
        """The segment with its key. Raises InvalidInput for a voice that the engine does not have."""
        spec = SegmentSpec.of(segment, self._options, self._voices)
        voice, sampling = spec.request.voice, spec.request.sampling
        # Users' kept recordings are named after this table. Add a part only where it differs from its default: any
        # other change needs a new format of the kept work, with a migration.
        parts: dict[str, object] = {
            "engine": self._engine,
            "model": self._fingerprint(voice),
            "voice": voice.name,
            "speaker": voice.speaker,
            "description": voice.description,
            "text": spec.request.text,
            "instructions": spec.request.instructions,
            "temperature": float(sampling.temperature),
            "top_p": float(sampling.top_p),
            "repetition_penalty": float(sampling.repetition_penalty),
            "seed": sampling.seed,
            "speed": float(spec.speed),
            "volume": float(spec.volume),
            "trim_silence": spec.trim_silence,
            "takes": spec.max_takes,
            "retake": retake,
        }
        if spec.request.phonemes:
            parts["phonemes"] = spec.request.phonemes
        return ScriptLine(segment, digest_of(json.dumps(parts, sort_keys=True).encode()), retake)


def times_as_said(segment: Segment, timed: TimedSegment) -> list[WordTime]:
    """The time of each spoken word, from the segment's start.

    The spoken words of one written word, such as $4.50, share its time evenly.
    """
    times: list[WordTime] = []
    for written, word in zip(written_words(segment), timed.words, strict=False):
        start, count = word.start - timed.segment.start, written.last + 1 - written.first
        edges = [round(start + (word.end - word.start) * part / count, TIME_DIGITS) for part in range(count + 1)]
        times += [WordTime(edges[0], edges[0])] * (written.first - len(times))  # An emotion tag has no time.
        times += map(WordTime, edges, edges[1:])
    return times


def words_as_written(
    segment: Segment, times: Sequence[WordTime], source: TimingSource, start: float
) -> list[SpokenWord]:
    """The reverse of `times_as_said`, for a segment that begins at `start`."""
    return [
        word.timed(segment, WordTime(start + times[word.first].start, start + times[word.last].end), source)
        for word in written_words(segment)
        if word.last < len(times)
    ]
