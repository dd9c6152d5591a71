"""Turn a book's pieces into a finished file, or into a file for each chapter."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tts_server.audio.book import NO_TAGS, Pace, Piece, Span, Tags, chapters_of, file_name
from tts_server.audio.file import audio_file
from tts_server.audio.formats import Encoding
from tts_server.audio.targets import Loudness
from tts_server.pcm import SAMPLE_RATE


class ChapterFile(NamedTuple):
    path: Path
    title: str
    pieces: range
    spans: list[Span]


def deliver(
    path: Path,
    pieces: Sequence[Piece],
    encoding: Encoding,
    *,
    loudness: Loudness | None = None,
    tags: Tags = NO_TAGS,
    parts: Path | None = None,
    pace: Pace = iter,
) -> list[Span]:
    spans, start = [], 0
    with audio_file(path, encoding) as write:
        for piece in pieces:
            pcm = piece.read() if piece.read else bytes(2 * piece.samples)
            for offset in pace(range(0, len(pcm), SAMPLE_RATE)):
                write(pcm[offset : offset + SAMPLE_RATE])
            spans.append(Span(start / SAMPLE_RATE, (start := start + piece.samples) / SAMPLE_RATE))
    return spans


def deliver_chapters(
    folder: Path,
    pieces: Sequence[Piece],
    encoding: Encoding,
    *,
    loudness: Loudness | None = None,
    tags: Tags = NO_TAGS,
    parts: Path | None = None,
    pace: Pace = iter,
) -> list[ChapterFile]:
    folder.mkdir(exist_ok=True)
    files = []
    for number, (title, own) in enumerate(chapters_of(pieces), 1):
        path = folder / f"{number:02} {file_name(title, 'Chapter')}{encoding.format.extensions[0]}"
        files.append(ChapterFile(path, title, own, deliver(path, pieces[own.start : own.stop], encoding, pace=pace)))
    return files
