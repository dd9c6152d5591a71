import pytest

from testbed.books import docx, word_paragraph, word_part
from tests.documents.support import chapter_texts, heard, refusal, speech_and_pauses, titles
from tts_server.documents import read_document


def style(identifier, name, more=""):
    return f'<w:style w:type="paragraph" w:styleId="{identifier}"><w:name w:val="{name}"/>{more}</w:style>'


# As a German Word saves them: its own ids, and English names.
STYLES = (
    '<w:docDefaults><w:rPrDefault><w:rPr><w:lang w:val="de-DE"/></w:rPr></w:rPrDefault></w:docDefaults>'
    + style("Titel", "Title")
    + style("berschrift1", "heading 1", '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>')
    + style("Mein", "Ann's chapter", '<w:basedOn w:val="berschrift1"/>')
    + style("Verzeichnis1", "toc 1")
    + style("Vers", "Verse")
)
PARTS = {
    "word/styles.xml": word_part("styles", STYLES),
    "word/footnotes.xml": word_part(
        "footnotes", f'<w:footnote w:id="2">{word_paragraph("Far out.")}{word_paragraph("Very.")}</w:footnote>'
    ),
    "word/header1.xml": word_part("hdr", word_paragraph("Draft three")),
    "docProps/core.xml": '<p xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title/><dc:creator>Ann</dc:creator></p>',
}
BOOK = docx(
    word_paragraph("Low Water", "Titel")
    + word_paragraph("Ebb 1", "Verzeichnis1")
    + word_paragraph("Ebb", "berschrift1")
    + word_paragraph("Out.", then='<w:r><w:footnoteReference w:id="2"/></w:r>')
    + word_paragraph("Flow", "Mein")
    + word_paragraph(
        "In", then="<w:del><w:r><w:delText> vain</w:delText></w:r></w:del><w:ins><w:r><w:t>!</w:t></w:r></w:ins>"
    ),
    PARTS,
)


def test_a_manuscript():
    document = read_document(BOOK, "draft.docx")
    assert (document.title, document.author, document.language) == ("Low Water", "Ann", "de-DE")
    assert heard(document) == "Low Water. Ebb. Out. Flow. In!"
    assert chapter_texts(document) == {"Ebb": "Ebb. Out.", "Flow": "Flow. In!"}
    assert set(document.left_out) == {"running_heads", "contents", "notes"}


def test_kept_notes_come_at_the_end():
    assert "In! Far out. Very." in heard(read_document(BOOK, "draft.docx", keep=["notes"]))


def test_chapters_without_styles():
    body = "".join(map(word_paragraph, ["Chapter One", "Out.", "#", "Far.", "Chapter Two", "In."]))
    document = read_document(docx(body), "draft.docx")
    assert titles(document) == ["Chapter One", "Chapter Two"]
    assert speech_and_pauses(document) == ["Chapter One.", 1, "Out.", 1.5, "Far.", 2, "Chapter Two.", 1, "In."]


def test_a_style_for_verse():
    body = word_paragraph("Grey sea", "Vers") + word_paragraph("Grey sky.", "Vers") + word_paragraph("Prose.")
    assert speech_and_pauses(read_document(docx(body, PARTS), "a.docx")) == ["Grey sea,", 0.35, "Grey sky.", "Prose."]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (docx("<w:p>"), "damaged Word file"),
        (BOOK[: len(BOOK) // 2], "damaged Word file"),
        (docx("<w:p/>"), "no text"),
        (b"\xd0\xcf\x11\xe0" + bytes(500) + "EncryptedPackage".encode("utf-16-le"), "password"),
        (b"\xd0\xcf\x11\xe0" + bytes(500), "old Word"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(data, cause):
    assert cause in refusal(data, "draft.docx").message
