"""The script: a text's segments and pauses, one JSON row each.

It is stored before any of it is spoken, so that no later splitter or setting can move a segment.
"""

import base64
import hashlib
import json
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tts_server.text import Boundary, Pause, Segment, Style
from tts_server.text.segment import SourceMap
from tts_server.utils.files import atomic_path
from tts_server.utils.ipa import WordPhonemes

KEY_BYTES = 16
DAMAGE = (ValueError, LookupError, TypeError)
"""What the reading of a damaged row raises."""


@dataclass(frozen=True, slots=True)
class ScriptLine:
    """A segment in a script, with the key of its recording."""

    segment: Segment
    key: str
    """Lines that would sound the same have the same key."""
    retake: int = 0
    """Not 0 if a new take was asked for. It is part of the key, and moves the seed."""
    takes: tuple["ScriptLine", ...] = ()
    """Every take that this place has had, the oldest first, each at the offsets of its day. Empty before a redo."""
    take: int = 0
    """The index of the present one among `takes`."""
    passage: str | None = None
    """Of a take whose text has since become several lines: a name that this take has in each of them."""

    @property
    def all_takes(self) -> tuple["ScriptLine", ...]:
        return self.takes or (self,)

    @property
    def kept_takes(self) -> int:
        return len(self.all_takes)

    def moved_to(self, start: int) -> "ScriptLine":
        return replace(self, segment=self.segment.moved_by(start - self.segment.start))


ScriptEntry = ScriptLine | Pause


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).digest()[:KEY_BYTES].hex()


def write_script(path: Path, entries: Iterable[ScriptEntry]) -> None:
    with atomic_path(path) as partial, partial.open("wb") as script:
        script.writelines(map(_encode, entries))


def read_script(path: Path) -> Generator[ScriptEntry, None, None]:
    """Raises OSError if the script is damaged."""
    with path.open("rb") as script:
        yield from map(_decode, script)


def lines_of(entries: Iterable[ScriptEntry]) -> Generator[ScriptLine, None, None]:
    return (entry for entry in entries if isinstance(entry, ScriptLine))


def row_of(entry: ScriptEntry) -> dict[str, Any]:
    if isinstance(entry, Pause):
        return {"pause": entry.seconds}
    segment = entry.segment
    row: dict[str, object] = {
        "text": segment.text,
        "spoken": segment.spoken,
        "start": segment.start,
        "end": segment.end,
        "seconds": segment.expected_seconds,
        "origins": base64.b64encode(segment.source_map.origins).decode(),
        "rewritten": segment.source_map.rewritten,
        "key": entry.key,
        "retake": entry.retake,
    }
    row |= {name: value for name, value in segment.style._asdict().items() if value is not None}
    rare = {
        "phonemes": segment.phonemes,
        "takes": [*map(row_of, entry.takes)],
        "take": entry.take,
        "passage": entry.passage,
    }
    return row | {name: value for name, value in rare.items() if value}


def entry_of(row: dict[str, Any]) -> ScriptEntry:
    """Raises one of DAMAGE."""
    return Pause(row["pause"]) if "pause" in row else line_of(row)


def line_of(row: dict[str, Any]) -> ScriptLine:
    """Raises one of DAMAGE."""
    # The boundary has done its work: the pause that it stood for is a row of its own.
    fields = row["text"], row["spoken"], row["start"], row["end"], Boundary.SENTENCE, row["seconds"]
    phonemes = tuple(WordPhonemes(*word) for word in row.get("phonemes", ()))
    segment = Segment(*fields, _source_map(row), Style(*map(row.get, Style._fields)), phonemes=phonemes)
    key = bytes.fromhex(row["key"]).hex()  # A key that is not hex could name any file.
    takes = tuple(map(line_of, row.get("takes", ())))
    return ScriptLine(segment, key, row.get("retake", 0), takes, row.get("take", 0), row.get("passage"))


def _encode(entry: ScriptEntry) -> bytes:
    return json.dumps(row_of(entry)).encode() + b"\n"


def _decode(data: bytes) -> ScriptEntry:
    try:
        row = json.loads(data)
        return entry_of(row if "key" in row else {"key": digest_of(data)} | row)  # Jobs of format 1 stored no key.
    except DAMAGE:
        raise OSError("its script is damaged") from None


def _source_map(row: dict[str, Any]) -> SourceMap:
    """Jobs of format 1 stored no source map."""
    if "origins" not in row:
        return SourceMap()
    return SourceMap(base64.b64decode(row["origins"]), tuple((start, end) for start, end in row["rewritten"]))
