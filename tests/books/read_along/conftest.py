from dataclasses import replace

import pytest

from tests.books.read_along.support import Epub, WordEngine
from tests.support.service import running_service
from tts_server.books.local import BookRequest, make_book
from tts_server.documents import Chapter
from tts_server.speech.options import Options
from tts_server.utils.work import WorkContext


@pytest.fixture
async def read_along(tmp_path):
    """Makes the read-along book of a document. `corrected` changes its text as redos do."""
    async with running_service(WordEngine(), calibrate=False, data_dir=tmp_path / "data") as service:

        async def make(document, corrected=None, **options):
            for old, new in (corrected or {}).items():
                start = document.text.index(old)
                moved = (
                    Chapter(
                        new if each.title == old else each.title,
                        each.start + (len(new) - len(old)) * (each.start > start),
                    )
                    for each in document.chapters
                )
                document = replace(document, text=document.text.replace(old, new, 1), chapters=tuple(moved))
            request = BookRequest(document, Options(normalize_text=False, **options), tmp_path / "book.epub")
            make.result = await make_book(service, request, WorkContext())
            book = Epub(request.output)
            book.check_durations()
            return book

        yield make
