"""Speak an utterance into a finished file."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from tts_server.alignment.timing import SpokenSegment
from tts_server.audio.file import audio_file
from tts_server.audio.formats import Encoding, format_of_file
from tts_server.engines.threads import in_daemon_thread
from tts_server.speech.events import Event, Reason, SegmentEnded
from tts_server.speech.options import Options
from tts_server.speech.utterance import Utterance


class _Abandoned(Exception):
    pass


def file_encoding(path: Path, options: Options) -> Encoding:
    return options.model_copy(update={"format": options.format or format_of_file(path)}).encoding()


async def save(
    utterance: Utterance, path: Path, encoding: Encoding, on_segment: Callable[[SpokenSegment], object] = lambda _: None
) -> None:
    """`utterance` gives plain PCM. If it fails or is cancelled, nothing is left at `path` or beside it."""
    loop = asyncio.get_running_loop()

    async def next_event() -> Event | None:
        return await anext(utterance, None)

    # One thread opens, writes and closes the file, so a cancel can never close it in mid-write.
    def write_file() -> None:
        with contextlib.suppress(_Abandoned), audio_file(path, encoding) as write:
            while (event := asyncio.run_coroutine_threadsafe(next_event(), loop).result()) is not None:
                if isinstance(event, bytes):
                    write(event)
                elif isinstance(event, SegmentEnded):
                    on_segment(event.segment)
            if utterance.reason is Reason.CANCELLED:
                raise _Abandoned

    async with utterance:
        writing = asyncio.create_task(in_daemon_thread(write_file))
        try:
            await asyncio.wait([writing])
        except asyncio.CancelledError:
            utterance.cancel()
            await asyncio.gather(writing, return_exceptions=True)
            raise
        writing.result()
