"""The way from pieces to a file: lay them out, level them, encode what is new, and join it."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from tts_server.audio.atomic import atomic_path, cannot_write, check_writable
from tts_server.audio.book import ACX_HEAD, ACX_TAIL, NO_TAGS, Pace, Piece, Span, Tags, chapter_file_name, chapters_of
from tts_server.audio.delivery.layout import Layout, lay_out
from tts_server.audio.delivery.levelling import Levels, level
from tts_server.audio.delivery.master import Master
from tts_server.audio.delivery.progress import Progress
from tts_server.audio.delivery.store import Build, Store
from tts_server.audio.delivery.tagging import marks_of, vorbis_comments
from tts_server.audio.file import audio_file
from tts_server.audio.formats import Encoding
from tts_server.audio.targets import Loudness, target_of
from tts_server.pcm import SAMPLE_RATE, to_pcm16
from tts_server.scratch import own_folder

# A shorter book is encoded again in a moment.
MIN_SECONDS_FOR_PARTS = 300
# Of the time that a first build takes, roughly.
MEASURING_SHARE = 0.1
JOINING_SHARE = 0.02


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
    on_progress: Callable[[float], object] = lambda _: None,
) -> list[Span]:
    """Write the file whole or not at all, and return where each piece lies in it. Blocks. Raises StorageError.

    `parts` is a folder for this book alone, where work is kept for its next build. It may be deleted between builds.
    """
    check_writable(path)
    progress = Progress(pace, on_progress)
    if loudness == "acx":
        pieces = _with_acx_silence(pieces)
    try:
        if loudness is None and not _needs_parts(pieces, encoding, tags, is_kept=parts is not None):
            layout = lay_out(pieces, SAMPLE_RATE)
            _write_in_one_go(path, Master(pieces, layout), encoding, tags, progress)
        else:
            with _store_in(parts, recipe=repr((encoding, loudness))) as store:
                layout = _build(path, pieces, encoding, loudness, tags, store, progress)
    except OSError as error:
        raise cannot_write(path, error) from error
    on_progress(1.0)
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
    on_progress: Callable[[float], object] = lambda _: None,
) -> list[ChapterFile]:
    """Like `deliver`, with a file such as `01 Title.mp3` for each chapter. Other files in the folder stay."""
    try:
        for each in filter(None, (folder, parts)):
            each.mkdir(exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error
    chapters, files = chapters_of(pieces), []
    samples_before = [0, *accumulate(piece.samples for piece in pieces)]
    shares = [samples / max(samples_before[-1], 1) for samples in samples_before]
    for number, (title, own) in enumerate(chapters, 1):
        path = folder / (chapter_file_name(title or tags.title, number, len(chapters)) + encoding.format.extensions[0])
        spans = deliver(
            path,
            [replace(pieces[index], chapter=None) for index in own],
            encoding,
            loudness=loudness,
            tags=tags.of_chapter(title, number, len(chapters)),
            parts=parts and parts / f"chapter-{number}",
            pace=pace,
            on_progress=Progress(pace, on_progress).of_stage(shares[own.start], shares[own.stop]).report,
        )
        files.append(ChapterFile(path, title, own, spans))
    if parts:
        for unused in {*parts.glob("chapter-*")} - {parts / f"chapter-{index + 1}" for index in range(len(chapters))}:
            shutil.rmtree(unused, ignore_errors=True)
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
        folder.mkdir(exist_ok=True)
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
    progress: Progress,
) -> Layout:
    from tts_server.audio.delivery.codec import Codec
    from tts_server.audio.delivery.containers import join
    from tts_server.audio.delivery.parts import encode_parts, with_cuts

    last, pace = store.last_build(), progress.pace
    codec = Codec(encoding) if encoding.format.bit_rate else None
    if codec:
        layout = lay_out(pieces, codec.rate, codec.frame, last.layout)
        layout = with_cuts(Master(pieces, layout), codec.frame, pace)
    else:
        layout = lay_out(pieces, encoding.sample_rate)
    levels: Levels | None = None
    if loudness is not None:
        measuring, progress = progress.of_stage(0, MEASURING_SHARE), progress.of_stage(MEASURING_SHARE, 1)
        levels = level(layout, Master(pieces, layout).samples_of, target_of(loudness), last.levels, measuring)
    store.remember(Build(layout, levels))  # Before encoding, so that a build that is cut off can go on.
    master = Master(pieces, layout, levels)
    if codec:
        track = encode_parts(master, codec, store, progress.of_stage(0, 1 - JOINING_SHARE))
        with atomic_path(path) as partial, partial.open("wb") as file:
            join(file, track, tags, marks_of(pieces, layout), pace)
    else:
        _write_in_one_go(path, master, encoding, tags, progress)
    store.drop_unused_parts()
    return layout


def _write_in_one_go(path: Path, master: Master, encoding: Encoding, tags: Tags, progress: Progress) -> None:
    layout, written = master.layout, 0
    comments = vorbis_comments(tags, marks_of(master.pieces, layout)) if encoding.name == "flac" else {}
    with audio_file(path, encoding, source_rate=layout.rate, comments=comments) as write:
        for samples in progress.pace(master.read(0, layout.length)):
            progress.report(written / layout.length)
            write(to_pcm16(samples))
            written += len(samples)
