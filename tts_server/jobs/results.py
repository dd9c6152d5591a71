"""Turn a job's recordings into its audio file, captions and word times."""

import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from tts_server.alignment.captions import HEADERS, cue_block, cues_of
from tts_server.alignment.timing import TimedSegment, word_in_json
from tts_server.audio.atomic import atomic_path
from tts_server.audio.book import length_of
from tts_server.audio.delivery import BookWriter, Overseer
from tts_server.books.book import Book, check_audible, tags_of
from tts_server.jobs.folder import Folder, Revision
from tts_server.jobs.job import Job
from tts_server.text import TextRules


def write_results(
    job: Job, folder: Folder, book: Book, rules: TextRules, on_progress: Callable[[float], None]
) -> tuple[list[float], float]:
    """Returns where each segment starts in the audio, and how long that is."""
    files, options = folder.revision(job.revision), job.options
    pieces = book.pieces(job.about.chapters)
    check_audible(pieces)
    tags, overseer = tags_of(folder.document(job)), Overseer(book.throttle.over, on_progress)
    spans = BookWriter(options.encoding(), options.loudness, tags, folder.parts, overseer).write(files.audio, pieces)
    _write_captions(files, book.timed_segments(spans), rules)
    if options.timestamps:
        _write_words(files, book.timed_segments(spans))
    starts = [span.start for piece, span in zip(pieces, spans, strict=True) if piece.read]
    return starts, length_of(spans, options.loudness)


def _write_words(files: Revision, segments: Iterable[TimedSegment]) -> None:
    with atomic_path(files.words) as partial, partial.open("w", encoding="ascii") as file:
        file.write('{"words": [')
        for index, word in enumerate(word for segment in segments for word in segment.words):
            file.write(", " * bool(index) + json.dumps(word_in_json(word)))
        file.write("]}")


def _write_captions(files: Revision, segments: Iterable[TimedSegment], rules: TextRules) -> None:
    with ExitStack() as stack:
        opened = {}
        for format, path in files.captions.items():
            opened[format] = stack.enter_context(stack.enter_context(atomic_path(path)).open("wb"))
            opened[format].write(HEADERS[format].encode())
        for number, cue in enumerate(cues_of(segments, rules), 1):
            for format, file in opened.items():
                file.write(cue_block(number, cue, format).encode())
