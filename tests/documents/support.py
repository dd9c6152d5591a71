"""Short ways to ask what is heard of a document, and to watch the child that reads one."""

import re
from functools import partial
from pathlib import Path

import pytest

from testbed.books import epub_files, zipped
from tests.text.reading import read, said
from tts_server.documents import read_document
from tts_server.documents.child import call_in_child
from tts_server.documents.forkserver import ResourceLimits
from tts_server.documents.upload import prepare_for_texts
from tts_server.errors import InvalidInput
from tts_server.text import Pause

LIMITS = ResourceLimits(cpu_seconds=5, memory=100 * 2**20)


def book_of(body, **choice):
    """An EPUB of one file."""
    return read_document(zipped(epub_files({"text.xhtml": body})), "book.epub", **choice)


def heard(document):
    return said(document.text, normalize=False, manuscript=document.is_manuscript)


def reported(document):
    return [(omission.kind, omission.text) for omission in document.omissions]


def words_in(text):
    return re.findall(r"[^\W_]+", text)


def speech_and_pauses(document):
    items = read(document.text, normalize=False, manuscript=document.is_manuscript)
    return [item.seconds if isinstance(item, Pause) else item.spoken for item in items]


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


def call(function, *arguments, limits=LIMITS):
    return call_in_child(partial(function, *arguments), limits, prepare_for_texts)


def state_and_parent(process):
    try:
        state, parent = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return "gone", 0
    return state, int(parent)


def children_of(parent):
    return [int(path.name) for path in Path("/proc").glob("[0-9]*") if state_and_parent(path.name)[1] == parent]
