"""A saved text, as a release has written it and as its owner may edit it."""

import pytest

from tests.documents.support import chapter_texts
from tts_server.documents import read_document

SAVED = """---
saved-by: tts-server
title: "Low \\"Water\\""
author: "Ann Marsh"
language: "en"
---
<!-- chapter: Ebb &amp; flow -->
Out.

Chapter 7

<!-- chapter: Night -->
In.
"""
TITLE = 'title: "Low \\"Water\\""\n'
EDITS = {
    "none": SAVED.encode(),
    "Windows": SAVED.replace("\n", "\r\n").encode("utf-8-sig"),
    "spaces at the lines' ends": SAVED.replace("\n", " \n").encode(),
    "an empty first line": f"\n{SAVED}".encode(),
    "the title first": SAVED.replace(TITLE, "").replace("saved-by", f"{TITLE}saved-by").encode(),
    "other quotes": SAVED.replace("tts-server", '"tts-server"').replace('"Ann Marsh"', "Ann Marsh").encode(),
}


@pytest.mark.parametrize("edit", EDITS)
def test_it_has_its_own_tags_and_only_the_chapters_that_are_marked(edit):
    document = read_document(EDITS[edit], "book.md")
    assert (document.title, document.author, document.language) == ('Low "Water"', "Ann Marsh", "en")
    assert chapter_texts(document) == {"Ebb & flow": "Out. Chapter 7.", "Night": "In."}
