"""A job's segments and pauses, stored before any is spoken, so that no later splitter or setting can move them."""

import base64
import itertools
import json
from collections.abc import Generator
from pathlib import Path
from typing import Any

from tts_server.audio.atomic import atomic_path
from tts_server.jobs.folder import Folder, work_lost
from tts_server.jobs.threads import Throttle
from tts_server.speech.items import Item, ItemSplitter
from tts_server.text import Boundary, Pause, Segment
from tts_server.text.source_map import SourceMap

SLICE_LENGTH = 250
ITEMS_AT_A_TIME = 64


def write_script(folder: Folder, characters: int, splitter: ItemSplitter, throttle: Throttle) -> None:
    with (
        folder.text.open(encoding="utf-8", errors="replace", newline="") as text,
        atomic_path(folder.script) as partial,
        partial.open("wb") as script,
    ):
        for piece in throttle.over(iter(lambda: text.read(SLICE_LENGTH), "")):
            script.writelines(map(_encode, splitter.feed(piece)))
            characters -= len(piece)
        if characters:
            raise work_lost("text")
        script.writelines(map(_encode, splitter.finish()))
    folder.sync()


def offset_after(script: Path, segments: int, throttle: Throttle) -> int:
    """Where the line after that many segments starts."""
    with script.open("rb") as file:
        rows = throttle.over(file)
        while segments:
            segments -= isinstance(_decode(next(rows, b"")), Segment)
        return file.tell()


def read_some(script: Path, offset: int) -> tuple[list[Item], int]:
    """The next few items, none at the end, and the offset of the ones after them."""
    with script.open("rb") as file:
        file.seek(offset)
        return [_decode(row) for row in itertools.islice(file, ITEMS_AT_A_TIME)], file.tell()


def read_segments(script: Path, throttle: Throttle) -> Generator[Segment, None, None]:
    with script.open("rb") as file:
        yield from (item for item in map(_decode, throttle.over(file)) if isinstance(item, Segment))


def _encode(item: Item) -> bytes:
    row: dict[str, object]
    if isinstance(item, Pause):
        row = {"pause": item.seconds}
    else:
        row = {
            "text": item.text,
            "spoken": item.spoken,
            "start": item.start,
            "end": item.end,
            "seconds": item.expected_seconds,
            "origins": base64.b64encode(item.source_map.origins).decode(),
            "rewritten": item.source_map.rewritten,
        }
    return json.dumps(row).encode() + b"\n"


def _decode(data: bytes) -> Item:
    try:
        row = json.loads(data)
        if "pause" in row:
            return Pause(row["pause"])
        # The boundary has done its work: the pause that it stood for is a line of its own.
        fields = row["text"], row["spoken"], row["start"], row["end"], Boundary.SENTENCE, row["seconds"]
        return Segment(*fields, _source_map(row))
    except (ValueError, LookupError, TypeError):
        raise OSError("its script is damaged") from None


def _source_map(row: dict[str, Any]) -> SourceMap:
    """Format versions 1 and 2 stored none."""
    if "origins" not in row:
        return SourceMap()
    return SourceMap(base64.b64decode(row["origins"]), tuple((start, end) for start, end in row["rewritten"]))
