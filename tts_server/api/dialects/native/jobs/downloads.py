"""The reply that sends a job's file, and checks each block before it leaves."""

import itertools
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import BinaryIO

from starlette.concurrency import run_in_threadpool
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
        try:
            with await run_in_threadpool(self._open) as file:
                await self._send(file, scope, receive, send)
        except ResultDamaged:
            await self._on_damage()
            raise
        except FileNotFoundError as error:
            raise results_lost() from error
        except OSError as error:
            raise storage_failed(error) from error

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
