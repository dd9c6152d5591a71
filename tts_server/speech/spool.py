"""Hold an utterance's speech on the disk, for a file that can be made only from all of it."""

from functools import partial
from typing import BinaryIO

from tts_server.export.pieces import AudioPiece
from tts_server.speech.events import Event, SegmentEnded, SegmentStarted


class Spool:
    """Takes the events of plain PCM, and makes a piece of each segment and of each pause."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._segment_start: int | None = None
        self.pieces: list[AudioPiece] = []

    def add(self, event: Event) -> None:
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
