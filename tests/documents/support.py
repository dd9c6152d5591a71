"""Short ways to ask what is heard of a document."""

import re

import pytest

from testbed.books import epub_files, zipped
from tests.text.reading import read, said
from tts_server.documents import read_document
from tts_server.errors import InvalidInput
from tts_server.text import Pause


def book_of(body, **choice):
    """An EPUB of one file."""
    return read_document(zipped(epub_files({"text.xhtml": body})), "book.epub", **choice)


def heard(document):
    return said(document.text, normalize=False)


def words_in(text):
    return re.findall(r"[^\W_]+", text)


def speech_and_pauses(document):
    return [item.seconds if isinstance(item, Pause) else item.spoken for item in read(document.text, normalize=False)]


def titles(document):
    return [chapter.title for chapter in document.chapters]


def chapter_texts(document):
    ends = [*(chapter.start for chapter in document.chapters[1:]), len(document.text)]
    pairs = zip(document.chapters, ends, strict=True)
    return {chapter.title: said(document.text[chapter.start : end], normalize=False) for chapter, end in pairs}


def refusal(data, name):
    with pytest.raises(InvalidInput) as caught:
        read_document(data, name)
    assert name in caught.value.message
    return caught.value
