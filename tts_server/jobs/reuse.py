"""The results of a finished revision, as far as an export can copy them and need not make them again."""

import filecmp
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.builder import AudioTimes
from tts_server.jobs.folder import CheckedFile
from tts_server.jobs.job import Job
from tts_server.jobs.store import JobStore
from tts_server.utils.work import WorkContext

# Another sample rate moves a segment by up to a sample. Captions count in milliseconds.
SAME_TIME = 0.0002


@dataclass(frozen=True)
class EarlierResults:
    """The results of the last finished revision, which has the same script as the one in work. Its methods block."""

    store: JobStore
    finished: Job
    work: WorkContext

    @classmethod
    def of(cls, store: JobStore, job: Job, work: WorkContext) -> Self | None:
        """None unless the job is an export of them. One that changes nothing asks for all its files anew."""
        if (finished := store.in_earlier_form(job)) is None:
            return None
        old, new = store.files(finished).script, store.files(job).script
        return cls(store, finished, work) if old.exists() and filecmp.cmp(old, new, shallow=False) else None

    def lossless_audio_for(self, job: Job) -> Path | None:
        """The audio's file, if `job` would make the same samples and has no encoded parts to make them from."""
        is_same = (job.encoding, job.options.loudness) == (self.finished.encoding, self.finished.options.loudness)
        return self.intact("audio") if is_same and not job.encoding.format.bit_rate else None

    def have_times(self, times: AudioTimes) -> bool:
        old = [*self.store.segment_starts(self.finished), self.finished.spoken.samples / SAMPLE_RATE]
        new = [*times.segment_starts, times.duration]
        return len(old) == len(new) and all(abs(one - other) < SAME_TIME for one, other in zip(old, new, strict=True))

    def intact(self, kind: str) -> Path | None:
        """All of the file is checked, since its copy gets new checksums."""
        path = self.store.files(self.finished).results[kind]
        recorded = self.store.checked_file(self.finished, path)
        is_intact = recorded and path.is_file() and CheckedFile.read(path, self.work).checksums == recorded.checksums
        return path if is_intact else None
