"""SRT and WebVTT captions from the times at which segments were spoken."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Protocol

from tts_server.errors import InvalidInput

CaptionFormat = Literal["srt", "vtt"]

LINE_WIDTH = 42
LINES_PER_CUE = 2


class TimedText(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...


def caption_format_of(path: Path) -> CaptionFormat:
    if path.suffix.lower() not in (".srt", ".vtt"):
        raise InvalidInput(f"Cannot tell the format of the captions {path.name}. End the name in .srt or .vtt.")
    return "srt" if path.suffix.lower() == ".srt" else "vtt"


def render_captions(segments: Iterable[TimedText], format: CaptionFormat) -> str:
    blocks = ["WEBVTT\n\n"] if format == "vtt" else []
    for number, segment in enumerate(segments, 1):
        text = " ".join(segment.text.split())
        blocks.append(f"{number}\n{segment.start} --> {segment.end}\n{text}\n\n")
    return "".join(blocks)
