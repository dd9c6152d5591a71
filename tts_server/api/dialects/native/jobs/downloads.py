"""The replies that send a job's files, and check each block before it leaves."""

import io
import itertools
import os
import zipfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, BinaryIO
from urllib.parse import quote

from starlette.concurrency import iterate_in_threadpool, run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import FileResponse, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from tts_server.jobs.folder import CheckedFile, ResultDamaged
from tts_server.jobs.results import results_lost
from tts_server.jobs.workers import storage_failed

# A redo changes what lies at the same address.
ASK_EACH_TIME = {"Cache-Control": "no-cache"}


class CheckedFileResponse(FileResponse):
    """A download of a file with checksums.

    Starlette works out the status, the range and the headers, as for a HEAD request. The body is read here.
    """

    def __init__(
        self,
        file: CheckedFile,
        on_damage: Callable[[], Awaitable[None]],
        media_type: str,
        filename: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(file.path, 200, {**(headers or {}), **ASK_EACH_TIME}, media_type, filename=filename)
        self._file = file
        self._on_damage = on_damage

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with _explained(self._on_damage):
            with await run_in_threadpool(self._open) as file:
                await self._send(file, scope, receive, send)

    def _open(self) -> BinaryIO:
        file = self._file.path.open("rb")
        self.stat_result = os.fstat(file.fileno())
        self.set_stat_headers(self.stat_result)
        return file

    async def _send(self, file: BinaryIO, scope: Scope, receive: Receive, send: Send) -> None:
        head = await self._head(scope, receive)
        status, headers = head[0]["status"], Headers(raw=head[0]["headers"])
        if scope["method"] == "HEAD" or status not in (200, 206):
            for message in head:
                await send(message)
            return
        start = int(headers.get("content-range", "0").removeprefix("bytes ").partition("-")[0])
        blocks = self._file.blocks(file, start, start + int(headers["content-length"]))
        first = await run_in_threadpool(next, blocks, b"")  # Until the headers have left, damage can be an error reply.
        await StreamingResponse(itertools.chain([first], blocks), status, headers)(scope, receive, send)

    async def _head(self, scope: Scope, receive: Receive) -> list[Message]:
        """A request for several ranges gets the whole file, as HTTP allows."""
        messages: list[Message] = []

        async def note(message: Message) -> None:
            messages.append(message)

        headers = [(name, value) for name, value in scope["headers"] if not (name == b"range" and b"," in value)]
        await super().__call__({**scope, "method": "HEAD", "headers": headers}, receive, note)
        return messages


def download_headers(name: str) -> dict[str, str]:
    """The headers of a download that is no `FileResponse`, in the same form."""
    disposition = f'filename="{name}"' if quote(name) == name else f"filename*=utf-8''{quote(name)}"
    return {"Content-Disposition": f"attachment; {disposition}", **ASK_EACH_TIME}


async def zipped(
    files: AsyncIterator[tuple[str, CheckedFile]], on_damage: Callable[[CheckedFile], Awaitable[None]]
) -> AsyncIterator[bytes]:
    """A ZIP of files with their names, a block at a time. Audio does not shrink, so nothing is compressed."""
    with zipfile.ZipFile(outbox := _Outbox(), "w") as archive:
        async for name, file in files:
            async with _explained(partial(on_damage, file)):
                entry = await run_in_threadpool(zipfile.ZipInfo.from_file, file.path, name, strict_timestamps=False)
                with await run_in_threadpool(file.path.open, "rb") as opened, archive.open(entry, "w") as member:
                    async for block in iterate_in_threadpool(file.blocks(opened, 0, file.size)):
                        member.write(block)
                        yield outbox.take()
    yield outbox.take()


class _Outbox(io.RawIOBase):
    """A file without `seek`, whose bytes are taken out as they come."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


@asynccontextmanager
async def _explained(on_damage: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """A block that reads a job's file, and raises only errors that are fit for a client."""
    try:
        yield
    except ResultDamaged:
        await on_damage()
        raise
    except FileNotFoundError as error:
        raise results_lost() from error
    except OSError as error:
        raise storage_failed(error) from error
