"""The takes in a folder of kept work, as files to listen to. It needs neither the text nor an engine."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from tts_server.books.kept_takes import KeptTakes
from tts_server.books.kept_work import check_format, nothing_kept_for, work_folder
from tts_server.books.recordings import RecordingLost, Recordings
from tts_server.books.script import lines_of, read_script
from tts_server.books.search import lines_holding
from tts_server.books.takes import KeptTake, listed_takes
from tts_server.config.settings import Settings
from tts_server.utils.files import atomic_path

FOLDER = "takes"


@dataclass(frozen=True)
class TakeFile:
    """One take of a segment, with a WAV file of it."""

    segment: int
    """The segment's index in the last run."""
    take: int
    text: str
    doubt: str | None
    voice: str | None
    """None for the default voice, in work that no run of this release has used yet."""
    speed: float
    current: bool
    file: Path | None
    """It lasts until the book's next run. None if the take has not been spoken."""


def takes_holding(settings: Settings, output: Path, words: str) -> list[TakeFile]:
    """Every take of the last run's segments that hold these words. Blocks, and raises InvalidInput."""
    check_format(folder := work_folder(settings, output))
    try:
        lines = list(lines_of(read_script(folder / "script.jsonl")))
        (folder / FOLDER).mkdir(exist_ok=True)
    except OSError:
        raise nothing_kept_for(output) from None
    recordings, options = Recordings(folder / "recordings"), KeptTakes(folder).last_options

    def with_file(index: int, take: KeptTake) -> TakeFile:
        file = _as_wav(recordings, take.key, folder / FOLDER / f"segment-{index}-take-{take.take}.wav")
        voice = lines[index].all_takes[take.take].segment.style.voice or options.voice
        return TakeFile(index, take.take, take.text, take.doubt, voice, take.speed, take.current, file)

    found = lines_holding(words, lines)
    return [with_file(index, take) for index in found for take in listed_takes(lines[index], recordings, options)]


def remove_take_files(folder: Path) -> None:
    """They are only copies, and their numbers would be out of date."""
    shutil.rmtree(folder / FOLDER, ignore_errors=True)


def _as_wav(recordings: Recordings, key: str, path: Path) -> Path | None:
    try:
        wav = recordings.wav(key)
    except RecordingLost:
        return None
    with atomic_path(path) as partial:
        partial.write_bytes(wav)
    return path
