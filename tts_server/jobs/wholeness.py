"""Judge the results of format versions 1 to 4, which have no checksums, and name what cannot be written again."""

from pathlib import Path

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.errors import NotFound, StorageError
from tts_server.jobs.folder import Revision
from tts_server.jobs.job import Job
from tts_server.jobs.room import bytes_per_second

WAV_HEADER_BYTES = 44
# An encoder may round its last frame away.
ENCODER_SLACK = 0.2
RESAMPLER_SLACK = 0.005


def results_lost() -> NotFound:
    return NotFound("The job's files are no longer in data_dir. Send the job again.")


def results_changed() -> StorageError:
    return StorageError("This file of the job has been cut or changed in data_dir. Send the job again.")


def seems_whole(job: Job, files: Revision, path: Path, recorded_size: object) -> bool:
    """Format version 1 recorded no sizes, so its results are judged by what they hold."""
    if recorded_size is not None:
        return path.stat().st_size == recorded_size
    return _audio_is_whole(job, path) if path == files.audio else _captions_are_whole(files, path)


def _audio_is_whole(job: Job, path: Path) -> bool:
    encoding, size, seconds = job.options.encoding(), path.stat().st_size, job.spoken.samples / SAMPLE_RATE
    if encoding.name == "aac":  # It has neither a steady bit rate nor a length in its header.
        return size > 0
    if encoding.name in ("flac", "opus"):
        return _has_audio_at(path, max(0.0, seconds - ENCODER_SLACK))
    if encoding.sample_rate != SAMPLE_RATE or encoding.name == "mp3":
        seconds -= ENCODER_SLACK if encoding.name == "mp3" else RESAMPLER_SLACK
    return size >= round(seconds * bytes_per_second(encoding)) + (WAV_HEADER_BYTES if encoding.name == "wav" else 0)


def _has_audio_at(path: Path, seconds: float) -> bool:
    import soundfile

    try:
        with soundfile.SoundFile(path) as file:
            file.seek(int(seconds * file.samplerate))
            return len(file.read(1)) == 1
    except soundfile.SoundFileError:
        return False


def _captions_are_whole(files: Revision, path: Path) -> bool:
    """Both files have the same cues, and each cue ends in a blank line."""
    contents = {each: each.read_bytes() for each in files.captions.values() if each.is_file()}
    cues = {each: content.count(b" --> ") for each, content in contents.items()}
    may_be_empty = path == files.captions["srt"] and not contents[path]
    return cues[path] == max(cues.values()) and (may_be_empty or contents[path].endswith(b"\n\n"))
