"""The way from pieces to a file: lay them out, level them, encode what is new, and join it."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tts_server.audio.atomic import atomic_path, cannot_write, check_writable
from tts_server.audio.book import ACX_HEAD, ACX_TAIL, NO_TAGS, Pace, Piece, Span, Tags, chapters_of, file_name
from tts_server.audio.delivery.layout import Layout, lay_out
from tts_server.audio.delivery.levelling import Levels, level
from tts_server.audio.delivery.master import Master
from tts_server.audio.delivery.store import Build, Store
from tts_server.audio.delivery.tagging import marks_of, vorbis_comments
from tts_server.audio.file import audio_file
from tts_server.audio.formats import Encoding
from tts_server.audio.targets import Loudness, target_of
from tts_server.pcm import SAMPLE_RATE, to_pcm16
from tts_server.scratch import own_folder

# A shorter book is encoded again in a moment.
MIN_SECONDS_FOR_PARTS = 300


class ChapterFile(NamedTuple):
    path: Path
    title: str
    pieces: range
    """Indexes of the book's pieces."""
    spans: list[Span]
    """Where each of those lies in this file."""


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
    """Write the file whole or not at all, and return where each piece lies in it. Blocks. Raises StorageError.

    `parts` is a folder for this book alone, where work is kept for its next build. It may be deleted between builds.
    """
    check_writable(path)
    if loudness == "acx":
        pieces = _with_acx_silence(pieces)
    try:
        if loudness is None and not _needs_parts(pieces, encoding, tags, is_kept=parts is not None):
            layout = lay_out(pieces, SAMPLE_RATE)
            _write_in_one_go(path, Master(pieces, layout), encoding, tags, pace)
        else:
            with _store_in(parts, recipe=repr((encoding, loudness))) as store:
                layout = _build(path, pieces, encoding, loudness, tags, store, pace)
    except OSError as error:
        raise cannot_write(path, error) from error
    return layout.spans()[1:-1] if loudness == "acx" else layout.spans()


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
    """Like `deliver`, with a file such as `01 Title.mp3` for each chapter. Other files in the folder stay."""
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error
    chapters, files = chapters_of(pieces), []
    digits = max(2, len(str(len(chapters))))
    for number, (title, own) in enumerate(chapters, 1):
        path = folder / f"{number:0{digits}} {file_name(title or tags.title, 'Chapter')}{encoding.format.extensions[0]}"
        spans = deliver(
            path,
            [replace(pieces[index], chapter=None) for index in own],
            encoding,
            loudness=loudness,
            tags=tags.of_chapter(title, number, len(chapters)),
            parts=parts and parts / f"chapter-{number}",
            pace=pace,
        )
        files.append(ChapterFile(path, title, own, spans))
    for kept in parts.glob("chapter-*") if parts else ():
        if kept.name not in (f"chapter-{number + 1}" for number in range(len(chapters))):
            shutil.rmtree(kept, ignore_errors=True)
    return files


def _with_acx_silence(pieces: Sequence[Piece]) -> list[Piece]:
    """A new first and last piece take the place of the book's own silence there."""
    spoken = [index for index, piece in enumerate(pieces) if not piece.is_silent]
    inner = range(spoken[0], spoken[-1] + 1) if spoken else range(0)
    own = (piece if index in inner else Piece.silence(0, piece.chapter) for index, piece in enumerate(pieces))
    return [Piece.silence(round(ACX_HEAD * SAMPLE_RATE)), *own, Piece.silence(round(ACX_TAIL * SAMPLE_RATE))]


def _needs_parts(pieces: Sequence[Piece], encoding: Encoding, tags: Tags, *, is_kept: bool) -> bool:
    if not encoding.format.bit_rate:
        return False
    is_tagged = replace(tags, language=None) != NO_TAGS or any(piece.chapter is not None for piece in pieces)
    is_long = sum(piece.samples for piece in pieces) >= MIN_SECONDS_FOR_PARTS * SAMPLE_RATE
    return is_tagged or not encoding.format.streams or (is_kept and is_long)


@contextmanager
def _store_in(folder: Path | None, recipe: str) -> Iterator[Store]:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        yield Store(folder, recipe)
    else:
        with tempfile.TemporaryDirectory(dir=own_folder()) as temporary:
            yield Store(Path(temporary), recipe)


def _build(
    path: Path,
    pieces: Sequence[Piece],
    encoding: Encoding,
    loudness: Loudness | None,
    tags: Tags,
    store: Store,
    pace: Pace,
) -> Layout:
    from tts_server.audio.delivery.codec import Codec
    from tts_server.audio.delivery.containers import join
    from tts_server.audio.delivery.parts import encode_parts, with_cuts

    last = store.last_build()
    codec = Codec(encoding) if encoding.format.bit_rate else None
    if codec:
        layout = lay_out(pieces, codec.rate, codec.frame, last.layout)
        layout = with_cuts(Master(pieces, layout), codec.frame, pace)
    else:
        layout = lay_out(pieces, encoding.sample_rate)
    levels: Levels | None = None
    if loudness is not None:
        levels = level(layout, Master(pieces, layout).samples_of, target_of(loudness), last.levels, pace)
    store.remember(Build(layout, levels))  # Before encoding, so that a build that is cut off can go on.
    master = Master(pieces, layout, levels)
    if codec:
        track = encode_parts(master, codec, store, pace)
        with atomic_path(path) as partial, partial.open("wb") as file:
            join(file, track, tags, marks_of(pieces, layout), pace)
    else:
        _write_in_one_go(path, master, encoding, tags, pace)
    store.drop_unused_parts()
    return layout


def _write_in_one_go(path: Path, master: Master, encoding: Encoding, tags: Tags, pace: Pace) -> None:
    layout = master.layout
    comments = vorbis_comments(tags, marks_of(master.pieces, layout)) if encoding.name == "flac" else {}
    with audio_file(path, encoding, source_rate=layout.rate, comments=comments) as write:
        for samples in pace(master.read(0, layout.length)):
            write(to_pcm16(samples))
