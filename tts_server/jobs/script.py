"""A job's segments and pauses, stored before any is spoken, so that no later splitter or setting can move them."""

import itertools
import json
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from tts_server.audio.atomic import atomic_path
from tts_server.errors import TooLarge
from tts_server.jobs.folder import Folder
from tts_server.jobs.threads import Pacer
from tts_server.speech.script import Joiner, Line, nothing_to_say
from tts_server.text import Boundary, Pause, Segment, Segmenter

SLICE_LENGTH = 250
LINES_AT_A_TIME = 64
# Without a limit, one megabyte of pause marks would be 40 GB of silence.
MAX_TOTAL_PAUSE = 36_000.0


def write_script(folder: Folder, segmenter: Segmenter, joiner: Joiner, pacer: Pacer) -> None:
    with atomic_path(folder.script) as partial, partial.open("wb") as file:
        for line in joiner.join(_within_pause_limit(_split(folder.text, segmenter, pacer))):
            file.write(_encode(line))
        if not file.tell():
            raise nothing_to_say()
    folder.sync()


def offset_after(script: Path, segments: int, pacer: Pacer) -> int:
    """Where the line after that many segments starts."""
    with script.open("rb") as file:
        rows = pacer.over(file)
        while segments:
            segments -= isinstance(_decode(next(rows, b"")), Segment)
        return file.tell()


def read_some(script: Path, offset: int) -> tuple[list[Line], int]:
    """The next few lines, none at the end, and the offset of the ones after them."""
    with script.open("rb") as file:
        file.seek(offset)
        return [_decode(row) for row in itertools.islice(file, LINES_AT_A_TIME)], file.tell()


def read_segments(script: Path, pacer: Pacer) -> Generator[Segment, None, None]:
    with script.open("rb") as file:
        yield from (line for line in map(_decode, pacer.over(file)) if isinstance(line, Segment))


def _split(text: Path, segmenter: Segmenter, pacer: Pacer) -> Iterator[Line]:
    with text.open(encoding="utf-8", newline="") as file:
        for piece in pacer.over(iter(lambda: file.read(SLICE_LENGTH), "")):
            yield from segmenter.feed(piece)
    yield from segmenter.finish()


def _within_pause_limit(lines: Iterable[Line]) -> Iterator[Line]:
    paused = 0.0
    for line in lines:
        if isinstance(line, Pause) and (paused := paused + line.seconds) > MAX_TOTAL_PAUSE:
            raise TooLarge(f"The pauses add up to more than {MAX_TOTAL_PAUSE:g} s. Shorten them.", field="text")
        yield line


def _encode(line: Line) -> bytes:
    row: dict[str, object]
    if isinstance(line, Pause):
        row = {"pause": line.seconds}
    else:
        row = {
            "text": line.text,
            "spoken": line.spoken,
            "start": line.start,
            "end": line.end,
            "seconds": line.expected_seconds,
        }
    return json.dumps(row).encode() + b"\n"


def _decode(data: bytes) -> Line:
    try:
        row = json.loads(data)
        if "pause" in row:
            return Pause(row["pause"])
        # The boundary has done its work: the pause that it stood for is a line of its own.
        return Segment(row["text"], row["spoken"], row["start"], row["end"], Boundary.SENTENCE, row["seconds"])
    except (ValueError, LookupError, TypeError):
        raise OSError("its script is damaged") from None
