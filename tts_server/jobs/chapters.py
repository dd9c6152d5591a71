"""A job's chapters as files of their own, which are encoded when they are first asked for. Everything here blocks."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.book import by_chapter, tags_of
from tts_server.books.recordings import RecordingLost
from tts_server.books.script import digest_of
from tts_server.errors import NotFound
from tts_server.export import BookWriter
from tts_server.export.pieces import AudioPiece, FileTags, chapter_file_name
from tts_server.jobs.disk_space import bytes_of_cover, bytes_per_second
from tts_server.jobs.folder import CheckedFile, recording_damaged
from tts_server.jobs.job import Job
from tts_server.jobs.limits import JobLimits
from tts_server.jobs.results import once_spoken, verified
from tts_server.jobs.store import JobStore
from tts_server.utils.work import WorkContext


class ChapterTrack(NamedTuple):
    """The makings of one chapter's file."""

    chapter: int
    name: str
    """What its download is called."""
    path: Path
    """Where it is kept. Other speech, tags or options give another path."""
    pieces: list[AudioPiece]
    tags: FileTags


def one_track(store: JobStore, job: Job, index: int, work: WorkContext) -> ChapterTrack:
    store.check_script(job)
    with once_spoken(job, "chapter"):
        pieces = store.book(job, work).pieces(job.metadata.chapters, only_chapter=index)
    if not (tracks := _tracks(store, job, {index: pieces}, work)):
        raise NotFound(f"Chapter {index} has no speech.")
    return tracks[0]


def all_tracks(store: JobStore, job: Job, limits: JobLimits, work: WorkContext) -> list[ChapterTrack]:
    """A track for each chapter with speech, or one for a job without chapters. Raises unless the disk holds them."""
    store.check_script(job)
    book, pieces = store.book(job, work), defaultdict[int, list[AudioPiece]](list)
    try:
        for piece, (index, _) in zip(book.pieces(()), by_chapter(book.entries(), job.metadata.chapters), strict=True):
            pieces[index].append(piece)
    except RecordingLost:
        raise recording_damaged() from None
    if not (tracks := _tracks(store, job, pieces, work)):
        raise NotFound("The job has no speech.")
    if missing := [track for track in tracks if not track.path.exists()]:
        covers = min(len(missing) * bytes_of_cover(job.metadata.cover_bytes), limits.max_cover_bytes)
        store.check_disk_space(job.owner, sum(_bytes_of_audio(job, track) for track in missing) + covers)
    return tracks


def track_file(store: JobStore, job: Job, track: ChapterTrack, limits: JobLimits, work: WorkContext) -> CheckedFile:
    """The track's file, which is encoded unless it is there and whole."""
    if file := verified(store, job, track.path, work):
        return file
    folder, cover = track.path.parent, bytes_of_cover(job.metadata.cover_bytes)
    folder.mkdir(exist_ok=True)
    store.remove_files(job, list(folder.glob(f"{track.chapter}.*")))
    if cover:
        newest_first = sorted(folder.iterdir(), key=lambda each: -each.stat().st_mtime_ns)
        store.remove_files(job, newest_first[int(limits.max_cover_bytes / cover) :])
    store.check_disk_space(job.owner, _bytes_of_audio(job, track) + cover)
    BookWriter(job.encoding.audio, job.options.loudness, track.tags, work=work).write(track.path, track.pieces)
    store.note_checked(job, file := CheckedFile.read(track.path, work))
    return file


def _tracks(store: JobStore, job: Job, pieces: Mapping[int, list[AudioPiece]], work: WorkContext) -> list[ChapterTrack]:
    folder, metadata, encoding = store.folder(job.id), job.metadata, job.encoding.audio
    tags, titles = tags_of(folder.document(job)), [chapter.title for chapter in metadata.chapters] or [""]
    tracks = []
    for index, own in work.steps(pieces.items()):
        if all(piece.is_silent for piece in own):
            continue
        place = index + 1, len(titles)
        content = job.form, titles[index], [(piece.digest, piece.samples) for piece in own]
        name = chapter_file_name(titles[index] or metadata.title, *place) + encoding.format.extensions[0]
        path = folder.chapters / f"{index}.{digest_of(ascii(content).encode())}"
        tracks.append(ChapterTrack(index, name, path, own, tags.of_chapter(titles[index], *place)))
    return tracks


def _bytes_of_audio(job: Job, track: ChapterTrack) -> float:
    return sum(piece.samples for piece in track.pieces) / SAMPLE_RATE * bytes_per_second(job.encoding.audio)
