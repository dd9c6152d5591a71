"""Small requests that would cost a careless server gigabytes or seconds. Each returns how it was answered."""

import asyncio
import contextlib
import functools
import itertools
import string

from testbed import books

NAMES = ["Ka" + "".join(letters) for letters in itertools.product(string.ascii_lowercase[:10], repeat=3)]
UNREAD_DOWNLOADS = 50
DOCUMENTS = {"a.html": books.unclosed_html, "a.epub": books.tiny_paragraph_epub, "a.pdf": books.swelling_pdf}


class Troublemaker:
    """`key` is its own. The soak's other callers must not notice it."""

    def __init__(self, server, key):
        self._port, self._key = server.port, key
        self._documents = {name: build() for name, build in DOCUMENTS.items()}
        long_book = {"text": "The start. " + "[pause 10s] " * 30 + "The end.", "format": "wav"}
        self._job = server.http.post("/v1/jobs", json=long_book, headers={"X-Api-Key": key}).headers["location"]
        self.troubles = {
            **{name: functools.partial(self._upload, name) for name in DOCUMENTS},
            "glossary": self._glossary,
            "expanding entry": self._expanding_entry,
            "unclosed block": self._unclosed_block,
            "unread downloads": self._unread_downloads,
            "dripping upload": self._dripping_upload,
        }

    async def _upload(self, name, client):
        return await self._post(client, "/v1/jobs/preview", files={"file": (name, self._documents[name])})

    async def _glossary(self, client):
        body = {"text": ". ".join(NAMES), "pronunciations": dict.fromkeys(NAMES, "Kay")}
        return await self._post(client, "/v1/text", json=body)

    async def _expanding_entry(self, client):
        return await self._post(client, "/v1/text", json={"text": "a " * 8_000, "pronunciations": {"a": "9 " * 100}})

    async def _unclosed_block(self, client):
        return await self._post(client, "/v1/text", json={"text": "<think>" + "It is 12 of 345. " * 3_500})

    async def _unread_downloads(self, _):
        async with contextlib.AsyncExitStack() as stack:
            for _ in range(UNREAD_DOWNLOADS):
                await stack.enter_async_context(self._connection(f"GET {self._job}/audio"))
            await asyncio.sleep(3)
        return "left"

    async def _dripping_upload(self, _):
        async with self._connection("POST /v1/jobs", "Content-Type: text/plain", "Content-Length: 9999") as streams:
            reader, writer = streams
            while True:
                writer.write(b"a")
                with contextlib.suppress(TimeoutError):
                    return (await asyncio.wait_for(reader.readline(), 0.5)).split()[1].decode()

    async def _post(self, client, path, **request):
        return str((await client.post(path, headers={"X-Api-Key": self._key}, **request)).status_code)

    @contextlib.asynccontextmanager
    async def _connection(self, request, *headers):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        writer.write(
            "\r\n".join([f"{request} HTTP/1.1", "Host: a", f"X-Api-Key: {self._key}", *headers, "\r\n"]).encode()
        )
        try:
            yield reader, writer
        finally:
            writer.transport.abort()
