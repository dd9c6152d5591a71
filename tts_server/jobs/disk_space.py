"""Estimates of the disk space that jobs will take, and checks against the free space and a key's quota."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from tts_server.audio.formats import Encoding
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.errors import StorageError
from tts_server.jobs.job import Job

# The text, the script, the times, the captions and the words together.
TEXT_BYTES_PER_CHARACTER = 50


def bytes_per_second(encoding: Encoding) -> float:
    """FLAC counts as if it saved nothing."""
    if bit_rate := encoding.bit_rate or encoding.format.bit_rate:
        return bit_rate / 8
    return encoding.sample_rate * (1 if encoding.name in ("mulaw", "alaw") else BYTES_PER_SAMPLE)


def bytes_of_cover(size: int) -> float:
    """The space for a cover in each file that holds it. Ogg stores a picture as base64."""
    return size * 4 / 3


def bytes_to_come(job: Job) -> float:
    """The space for a job's missing recordings and its results. A lossy format also keeps its encoded parts."""
    encoding, metadata = job.encoding, job.metadata
    audio = job.expected_seconds * bytes_per_second(encoding)
    parts = audio if encoding.format.bit_rate else 0
    unspoken = max(0.0, job.expected_seconds * SAMPLE_RATE - job.spoken.samples) * BYTES_PER_SAMPLE
    text_and_cover = job.characters * TEXT_BYTES_PER_CHARACTER + bytes_of_cover(metadata.cover_bytes)
    source = metadata.source_bytes if encoding.name == "epub" else 0
    return audio + parts + unspoken + text_and_cover + source


def check_free_space(folder: Path, needed: float, others: Iterable[Job]) -> None:
    if (lacking := needed + sum(map(bytes_to_come, others)) - shutil.disk_usage(folder).free) > 0:
        raise StorageError(
            f"The server's disk is {lacking / 1e6:,.1f} MB short of what this job and the other unfinished ones need. "
            "Choose a smaller format such as mp3, delete finished jobs, or put data_dir on a disk with room."
        )


def check_quota(needed: float, quota_gb: float) -> None:
    """`needed` is all that one key's jobs hold and are yet to take."""
    if needed > quota_gb * 1e9:
        raise StorageError(
            f"Your jobs would take {needed / 1e6:,.1f} MB, but your key's max_storage_gb allows "
            f"{quota_gb * 1e3:,.1f} MB. Delete jobs that you no longer need, or choose a smaller format such as mp3.",
            code="storage_quota_exceeded",
        )
