"""A script beside its recordings: what is still to be spoken, and the pieces of the finished audio. Blocks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.recordings import Recording, RecordingLost, Recordings, words_as_written
from tts_server.books.script import ScriptEntry, ScriptLine, lines_of, read_script
from tts_server.books.threads import Throttle
from tts_server.documents import Chapter, Document
from tts_server.errors import EngineError
from tts_server.export.pieces import AudioPiece, FileTags, PieceSpan
from tts_server.text import Pause
from tts_server.timing import SpokenSegment, TimedSegment

# MERGED chapters: The chapters of a book, as its listener counts them.


def has_opening(document: Document) -> bool:
    """Whether text comes before the first chapter, such as a title page."""
    return bool(document.chapters and document.text[: document.chapters[0].start].strip())


def all_chapters(document: Document) -> tuple[Chapter, ...]:
    """An opening is a chapter too."""
    return (Chapter(document.title or "", 0), *document.chapters) if has_opening(document) else document.chapters


def by_chapter(entries: Iterable[ScriptEntry], chapters: Iterable[Chapter]) -> Iterator[tuple[int, ScriptEntry]]:
    """Each entry with its chapter's index. A pause belongs to the line before it."""
    later_starts = [chapter.start for chapter in chapters][1:]
    index = 0
    for entry in entries:
        while (
            isinstance(entry, ScriptLine) and index < len(later_starts) and entry.segment.start >= later_starts[index]
        ):
            index += 1
        yield index, entry


@dataclass(frozen=True)
class Book:
    script: Path
    recordings: Recordings
    throttle: Throttle

    def entries(self) -> Iterator[ScriptEntry]:
        return self.throttle.over(read_script(self.script))

    def lines(self) -> Iterator[ScriptLine]:
        return lines_of(self.entries())

    def pieces(self, chapters: Sequence[Chapter], only_chapter: int | None = None) -> list[AudioPiece]:
        """One for each entry. Raises RecordingLost if a line has not been spoken."""
        pieces, opened = [], None
        for index, entry in by_chapter(self.entries(), chapters):
            if only_chapter not in (None, index):
                continue
            if isinstance(entry, Pause):
                pieces.append(AudioPiece.silence(samples_of(entry)))
                continue
            title = chapters[index].title if chapters and only_chapter is None and index != opened else None
            recording, opened = self._recording_of(entry), index
            pieces.append(
                AudioPiece(recording.samples, recording.digest, partial(self.recordings.pcm, entry.key), title)
            )
        return pieces

    def timed_segments(self, spans: Sequence[PieceSpan]) -> Iterator[TimedSegment]:
        """`spans` tell where each of the `pieces` lies in the audio."""
        for entry, span in zip(self.entries(), spans, strict=True):
            if isinstance(entry, ScriptLine):
                segment, kept = entry.segment, self._recording_of(entry)
                place = segment.text, segment.start, segment.end, span.start, span.end
                words = words_as_written(segment, kept.times, kept.source, span.start)
                yield TimedSegment(SpokenSegment(*place, kept.truncated, kept.takes, kept.doubt), words)

    def drop_recordings(self) -> None:
        """Those of this script's lines, and no others."""
        for line in self.lines():
            self.recordings.drop(line.key)

    def drop_empty_recordings(self) -> None:
        for line in self.lines():
            if (kept := self.recordings.find(line.key)) and not kept.samples:
                self.recordings.drop(line.key)

    def drop_damaged_recordings(self) -> None:
        for line in self.lines():
            with suppress(RecordingLost):
                self.recordings.pcm(line.key)

    def _recording_of(self, line: ScriptLine) -> Recording:
        if (recording := self.recordings.find(line.key)) is None:
            raise RecordingLost
        return recording


def samples_of(pause: Pause) -> int:
    return round(pause.seconds * SAMPLE_RATE)


def tags_of(document: Document) -> FileTags:
    return FileTags(document.title, document.author, document.language, document.cover.data if document.cover else None)


def check_audible(pieces: Sequence[AudioPiece]) -> None:
    if any(piece.read for piece in pieces) and all(piece.is_silent for piece in pieces):
        raise EngineError("The model gave no audio for any of the text. Try another voice.", code="no_audio")
