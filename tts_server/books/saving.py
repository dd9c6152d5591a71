"""The saving of one utterance as a finished file, for a text of which nothing else is kept."""

import asyncio
import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from tts_server.audio.files import audio_file
from tts_server.audio.formats import Encoding, format_of_file
from tts_server.export import BookWriter
from tts_server.export.pieces import ACX_HEAD, ACX_TAIL, AudioPiece
from tts_server.speech.events import Reason, SegmentEnded, SegmentStarted, UtteranceEvent
from tts_server.speech.options import Options
from tts_server.speech.utterance import Utterance
from tts_server.utils.aio import in_daemon_thread
from tts_server.utils.files import cannot_write, check_writable
from tts_server.utils.work import WorkCancelled, WorkContext


def file_encoding(path: Path, options: Options) -> Encoding:
    """The format is that of the options, or else that of the path's extension."""
    encoding = options.model_copy(update={"format": options.format or format_of_file(path)}).encoding()
    encoding.check_installed()
    return encoding


async def save(utterance: Utterance, path: Path, encoding: Encoding, work: WorkContext | None = None) -> None:
    """Write an utterance of plain PCM to `path`. If it fails or is cancelled, nothing is left there or beside it.

    To stop it without cancelling its task, cancel both `utterance` and `work`.
    """
    loop, work = asyncio.get_running_loop(), work or WorkContext()
    needs_all_speech = utterance.request.options.loudness is not None or not encoding.format.streams

    async def next_event() -> UtteranceEvent | None:
        return await anext(utterance, None)

    def events() -> Iterator[UtteranceEvent]:
        while (event := asyncio.run_coroutine_threadsafe(next_event(), loop).result()) is not None:
            yield event
        if utterance.reason is Reason.CANCELLED:
            raise WorkCancelled

    # One thread opens, writes and closes the file, so a cancel can never close it in mid-write.
    def write_file() -> None:
        with contextlib.suppress(WorkCancelled):
            if needs_all_speech:
                _write_afterwards(events(), path, encoding, utterance, work)
            else:
                _write_as_spoken(events(), path, encoding)

    async with utterance:
        encoding.check_is_audio()
        writing = asyncio.create_task(in_daemon_thread(write_file))
        try:
            await asyncio.wait([writing])
        except asyncio.CancelledError:
            utterance.cancel()
            work.cancel()
            await asyncio.gather(writing, return_exceptions=True)
            raise
        writing.result()


def _write_as_spoken(events: Iterable[UtteranceEvent], path: Path, encoding: Encoding) -> None:
    with audio_file(path, encoding) as write:
        for event in events:
            if isinstance(event, bytes):
                write(event)


def _write_afterwards(
    events: Iterable[UtteranceEvent], path: Path, encoding: Encoding, utterance: Utterance, work: WorkContext
) -> None:
    check_writable(path)
    loudness = utterance.request.options.loudness
    try:
        # Beside the result, since the system's temporary files may lie in memory.
        with tempfile.TemporaryFile(dir=path.resolve().parent) as file:
            spool = _Spool(file)
            for event in events:
                spool.add(event)
            BookWriter(encoding, loudness, work=work).write(path, spool.pieces)
    except OSError as error:
        raise cannot_write(path, error) from error
    if loudness == "acx":
        segments = utterance.output.segments
        start, end = (segments[0].start, segments[-1].end) if segments else (0.0, 0.0)
        utterance.output.reframe(ACX_HEAD - start, ACX_HEAD + end - start + ACX_TAIL)


class _Spool:
    """An utterance's speech in a temporary file, as a piece for each segment and for each pause."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._segment_start: int | None = None
        self.pieces: list[AudioPiece] = []

    def add(self, event: UtteranceEvent) -> None:
        if isinstance(event, SegmentStarted):
            self._segment_start = self._file.tell()
        elif self._segment_start is None:
            if isinstance(event, bytes):
                self.pieces.append(AudioPiece.silence(len(event) // 2))
        elif isinstance(event, bytes):
            self._file.write(event)
        elif isinstance(event, SegmentEnded):
            start, size = self._segment_start, self._file.tell() - self._segment_start
            self.pieces.append(AudioPiece(size // 2, f"at {start}", partial(self._read, start, size)))
            self._segment_start = None

    def _read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)
