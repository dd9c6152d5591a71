"""A book in the making: its script, its recordings and its chapters."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path

from tts_server.audio.loudness import Loudness
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.recordings import Recording, RecordingLost, Recordings, words_as_written
from tts_server.books.script import ScriptEntry, ScriptLine, lines_of, read_script
from tts_server.documents import Chapter, Document
from tts_server.export.pieces import AudioPiece, FileTags, PieceSpan, length_of
from tts_server.text import Pause
from tts_server.timing import SpokenSegment, TimedSegment
from tts_server.utils.work import WorkContext


class Stage(StrEnum):
    """The step of the pipeline that a book is in."""

    SPLITTING = "splitting"
    SPEAKING = "speaking"
    WRITING = "writing"


@dataclass(frozen=True)
class Book:
    """A script together with the recordings of its lines. Every method blocks."""

    script: Path
    recordings: Recordings
    work: WorkContext
    """The context of all that is done to the book."""

    def entries(self) -> Iterator[ScriptEntry]:
        return self.work.steps(read_script(self.script))

    def lines(self) -> Iterator[ScriptLine]:
        return lines_of(self.entries())

    def pieces(self, chapters: Sequence[Chapter], only_chapter: int | None = None) -> list[AudioPiece]:
        """The audio of each entry, for export. Raises RecordingLost if a line has not been spoken."""
        pieces, last_chapter = [], None
        for index, entry in by_chapter(self.entries(), chapters):
            if only_chapter not in (None, index):
                continue
            if isinstance(entry, Pause):
                pieces.append(AudioPiece.silence(samples_of(entry)))
                continue
            title = chapters[index].title if chapters and only_chapter is None and index != last_chapter else None
            recording, last_chapter = self._recording_of(entry), index
            read = partial(self.recordings.pcm, entry.key)
            pieces.append(AudioPiece(recording.samples, recording.digest, read, title))
        return pieces

    def timed_segments(self, spans: Sequence[PieceSpan]) -> Iterator[TimedSegment]:
        """Each line with its words' times. `spans` tell where each of the `pieces` lies in the audio."""
        for entry, span in zip(self.entries(), spans, strict=True):
            if isinstance(entry, ScriptLine):
                segment, kept = entry.segment, self._recording_of(entry)
                place = segment.text, segment.start, segment.end, span.start, span.end
                words = words_as_written(segment, kept.times, kept.source, span.start)
                yield TimedSegment(SpokenSegment(*place, kept.truncated, kept.takes, kept.doubt), words)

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


def in_a_row(tracks: Iterable[Sequence[PieceSpan]], loudness: Loudness | None) -> tuple[list[PieceSpan], list[float]]:
    """The spans of all the tracks as if those were played in a row, and where each begins and the last one ends."""
    spans: list[PieceSpan] = []
    edges = [0.0]
    for track in tracks:
        spans += (PieceSpan(edges[-1] + span.start, edges[-1] + span.end) for span in track)
        edges.append(edges[-1] + length_of(track, loudness))
    return spans, edges


def tags_of(document: Document) -> FileTags:
    cover = document.cover.data if document.cover else None
    return FileTags(document.title, document.author, document.language, cover, narrator=document.narrator)


def has_opening(document: Document) -> bool:
    """Whether text comes before the first chapter, such as a title page."""
    return bool(document.chapters and document.text[: document.chapters[0].start].strip())


def all_chapters(document: Document) -> tuple[Chapter, ...]:
    """The chapters as a listener counts them: an opening is one too."""
    return (Chapter(document.title or "", 0), *document.chapters) if has_opening(document) else document.chapters


def by_chapter(entries: Iterable[ScriptEntry], chapters: Iterable[Chapter]) -> Iterator[tuple[int, ScriptEntry]]:
    """Each entry with its chapter's index. A pause belongs to the line before it."""
    later_starts = [chapter.start for chapter in chapters][1:]
    index = 0
    for entry in entries:
        if isinstance(entry, ScriptLine):
            while index < len(later_starts) and entry.segment.start >= later_starts[index]:
                index += 1
        yield index, entry
