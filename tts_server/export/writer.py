"""The way from pieces to a file: lay them out, level them, encode what is new, and mux it."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from tts_server.audio.files import audio_file
from tts_server.audio.formats import Encoding
from tts_server.audio.loudness import Loudness, target_of
from tts_server.audio.pcm import SAMPLE_RATE, to_pcm16
from tts_server.export.layout import PART_SECONDS, PieceLayout, lay_out
from tts_server.export.mastering import Master, choose_levels
from tts_server.export.pieces import (
    ACX_HEAD,
    ACX_TAIL,
    NO_TAGS,
    AudioPiece,
    FileTags,
    PieceSpan,
    chapter_file_name,
    chapters_of,
)
from tts_server.export.store import BuildRecord, PartStore
from tts_server.export.tags import marks_of, vorbis_comments
from tts_server.utils.files import atomic_path, cannot_write, check_writable
from tts_server.utils.scratch import own_folder
from tts_server.utils.work import WorkContext

# A shorter book is encoded again in a moment.
MIN_SECONDS_FOR_PARTS = 300
# Rough shares of the time that a first build takes, for its progress.
MEASURING_SHARE = 0.1
MUXING_SHARE = 0.02


class ChapterFile(NamedTuple):
    """The file that was written for one chapter."""

    path: Path
    title: str
    pieces: range
    """Indexes of the book's pieces."""
    spans: list[PieceSpan]
    """Where each of those lies in this file."""


@dataclass(frozen=True)
class BookWriter:
    """The writer of a book's audio files, in one format and loudness. Its methods block, and raise StorageError."""

    encoding: Encoding
    loudness: Loudness | None = None
    tags: FileTags = NO_TAGS
    parts: Path | None = None
    """A folder for this book alone, where work is kept for its next build. It may be deleted between builds."""
    work: WorkContext = field(default_factory=WorkContext)
    part_seconds: int = PART_SECONDS

    def write(self, path: Path, pieces: Sequence[AudioPiece]) -> list[PieceSpan]:
        """Write the file whole or not at all, and return where each piece lies in it."""
        check_writable(path)
        if self.loudness == "acx":
            pieces = _with_acx_silence(pieces)
        try:
            if self.loudness is None and not self._needs_parts(pieces):
                layout = lay_out(pieces, SAMPLE_RATE)
                self._write_in_one_go(path, Master(pieces, layout), self.work)
            else:
                with self._store() as store:
                    layout = self._build(path, pieces, store)
        except OSError as error:
            raise cannot_write(path, error) from error
        self.work.report(1.0)
        return layout.spans()[1:-1] if self.loudness == "acx" else layout.spans()

    def chapter_path(self, folder: Path, title: str, number: int, count: int) -> Path:
        name = chapter_file_name(title or self.tags.title, number, count)
        return folder / (name + self.encoding.format.extensions[0])

    def write_chapters(
        self,
        folder: Path,
        pieces: Sequence[AudioPiece],
        numbers: Sequence[int] = (),
        count: int = 0,
        around_each: Callable[[Path], AbstractContextManager[object]] = nullcontext,
    ) -> list[ChapterFile]:
        """Write a file such as `01 Title.mp3` for each chapter. Other files in the folder stay.

        For a part of a book, `numbers` are its chapters' places among the `count` of the whole.
        """
        try:
            for each in filter(None, (folder, self.parts)):
                each.mkdir(exist_ok=True)
        except OSError as error:
            raise cannot_write(folder, error) from error
        chapters, files = chapters_of(pieces), []
        numbers, count = numbers or range(1, len(chapters) + 1), count or len(chapters)
        samples_before = [0, *accumulate(piece.samples for piece in pieces)]
        shares = [samples / max(samples_before[-1], 1) for samples in samples_before]
        for number, (title, own) in zip(numbers, chapters, strict=True):
            writer = replace(
                self,
                tags=self.tags.of_chapter(title, number, count),
                parts=self.parts and self.parts / f"chapter-{number}",
                work=self.work.part(shares[own.start], shares[own.stop]),
            )
            path = self.chapter_path(folder, title, number, count)
            with around_each(path):
                spans = writer.write(path, [replace(pieces[index], chapter=None) for index in own])
            files.append(ChapterFile(path, title, own, spans))
        if self.parts:
            used_parts = {self.parts / f"chapter-{number}" for number in range(1, count + 1)}
            for unused in {*self.parts.glob("chapter-*")} - used_parts:
                shutil.rmtree(unused, ignore_errors=True)
        return files

    def _needs_parts(self, pieces: Sequence[AudioPiece]) -> bool:
        """Whether to encode in parts: a lossy file needs that for its tags, for MP4, or for a quick rebuild."""
        if not self.encoding.format.bit_rate:
            return False
        is_tagged = replace(self.tags, language=None) != NO_TAGS or any(piece.chapter is not None for piece in pieces)
        is_long = sum(piece.samples for piece in pieces) >= MIN_SECONDS_FOR_PARTS * SAMPLE_RATE
        return is_tagged or not self.encoding.format.streams or (self.parts is not None and is_long)

    @contextmanager
    def _store(self) -> Iterator[PartStore]:
        recipe = repr((self.encoding, self.loudness))
        if self.parts:
            self.parts.mkdir(exist_ok=True)
            yield PartStore(self.parts, recipe)
        else:
            with tempfile.TemporaryDirectory(dir=own_folder()) as temporary:
                yield PartStore(Path(temporary), recipe)

    def _build(self, path: Path, pieces: Sequence[AudioPiece], store: PartStore) -> PieceLayout:
        """Write a file that is levelled or made of parts, with all that the last build left that still fits."""
        from tts_server.export.mux import mux
        from tts_server.export.parts import FrameEncoder, encode_parts, with_cuts

        last, work, levels = store.last_build(), self.work, None
        encoder = FrameEncoder(self.encoding) if self.encoding.format.bit_rate else None
        if encoder:
            layout = lay_out(pieces, encoder.rate, encoder.frame, last.layout, self.part_seconds)
            layout = with_cuts(Master(pieces, layout), encoder.frame, self.part_seconds, work)
        else:
            layout = lay_out(pieces, self.encoding.sample_rate)
        if self.loudness is not None:
            measuring, work = work.part(0, MEASURING_SHARE), work.part(MEASURING_SHARE, 1)
            levels = choose_levels(Master(pieces, layout), target_of(self.loudness), last.levels, measuring)
        store.remember(BuildRecord(layout, levels))  # Before encoding, so that a build that is cut off can go on.
        master = Master(pieces, layout, levels)
        if encoder:
            track = encode_parts(master, encoder, store, work.part(0, 1 - MUXING_SHARE))
            with atomic_path(path) as partial, partial.open("w+b") as file:
                mux(file, track, self.tags, marks_of(pieces, layout), work)
        else:
            self._write_in_one_go(path, master, work)
        store.drop_unused_parts()
        return layout

    def _write_in_one_go(self, path: Path, master: Master, work: WorkContext) -> None:
        layout, written = master.layout, 0
        comments = vorbis_comments(self.tags, marks_of(master.pieces, layout)) if self.encoding.name == "flac" else {}
        with audio_file(path, self.encoding, source_rate=layout.rate, comments=comments) as write:
            for samples in work.steps(master.read(0, layout.length)):
                work.report(written / layout.length)
                write(to_pcm16(samples))
                written += len(samples)


def _with_acx_silence(pieces: Sequence[AudioPiece]) -> list[AudioPiece]:
    """The pieces between ACX's two silences, which take the place of the book's own at both ends."""
    spoken = [index for index, piece in enumerate(pieces) if not piece.is_silent]
    inner = range(spoken[0], spoken[-1] + 1) if spoken else range(0)
    own = (piece if index in inner else AudioPiece.silence(0, piece.chapter) for index, piece in enumerate(pieces))
    return [AudioPiece.silence(round(ACX_HEAD * SAMPLE_RATE)), *own, AudioPiece.silence(round(ACX_TAIL * SAMPLE_RATE))]
