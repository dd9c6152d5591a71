"""The tables of HTML's elements give the same words in a text with tags as in a web page."""

import pytest

from tests.documents.support import heard
from tests.text.reading import said
from tts_server.documents import read_document

BLOCKS = ("details", "dialog", "dl", "fieldset", "figure", "form", "hgroup", "menu", "ol", "search", "ul")


def as_text(markup):
    assert said(list(markup), normalize=False, streamed=True) == said(markup, normalize=False)
    return said(markup, normalize=False)


def as_page(markup):
    return heard(read_document(markup.encode(), "page.html"))


@pytest.mark.parametrize("read", [as_text, as_page])
@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        *[(f"Ebb<{name}>Flow</{name}>Salt", "Ebb. Flow. Salt.") for name in BLOCKS],
        ("<table><tr><td>Ebb</table>Flow", "Ebb. Flow."),
        ('Ebb <span style="visibility: hidden">Flow</span> tide', "Ebb tide."),
        ('Ebb <span style="DISPLAY:none">Flow</span> tide', "Ebb tide."),
        ('Ebb <datalist id="a"><option>Flow</option></datalist> tide', "Ebb tide."),
        *[(f'Ebb <a class="{name}" href="notes.html">2</a> tide', "Ebb tide.") for name in ("fnref", "footnote-link")],
        ('Ebb <span class="page-number">7</span> tide', "Ebb tide."),
    ],
)
def test_both_readers_agree(read, markup, expected):
    assert read(markup) == expected


@pytest.mark.parametrize("name", ["audio", "template", "title", "video"])
def test_what_only_a_page_hides_is_kept_in_a_text(name):
    markup = f"<p>Ebb</p><{name}>Flow</{name}><p>Salt</p>"
    assert (as_text(markup), as_page(markup)) == ("Ebb. Flow. Salt.", "Ebb. Salt.")
