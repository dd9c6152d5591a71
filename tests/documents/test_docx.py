import pytest

from testbed.books import docx, word_paragraph, word_part
from tests.documents.support import chapter_texts, heard, refusal, reported, speech_and_pauses, titles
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


def level(depth, form, text):
    settings = f'<w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/>'
    return f'<w:lvl w:ilvl="{depth}">{settings}</w:lvl>'


def item(text, number, depth=0):
    numbering = f'<w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{number}"/></w:numPr></w:pPr>'
    return word_paragraph(text).replace("<w:p>", f"<w:p>{numbering}")


def test_automatic_numbers_are_said():
    levels = {
        1: level(0, "decimal", "%1.") + level(1, "lowerLetter", "(%2)") + level(2, "decimal", "%1.%3"),
        2: level(0, "bullet", "o"),
        3: level(0, "upperRoman", "Chapter %1"),
    }
    rules = "".join(f'<w:abstractNum w:abstractNumId="{n}">{each}</w:abstractNum>' for n, each in levels.items())
    rules += "".join(f'<w:num w:numId="{n}"><w:abstractNumId w:val="{n}"/></w:num>' for n in levels)
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    rules += f'<w:num w:numId="4"><w:abstractNumId w:val="1"/>{restart}</w:num>'
    heading = style("H", "heading 1", '<w:pPr><w:numPr><w:numId w:val="3"/></w:numPr></w:pPr>')
    parts = {"word/numbering.xml": word_part("numbering", rules), "word/styles.xml": word_part("styles", heading)}
    items = [(1, 0), (1, 1), (1, 1), (2, 0), (1, 0), (1, 1), (1, 2), (0, 0), (4, 0), (4, 0)]
    body = word_paragraph("Ebb", "H") + "".join(item("x", *each) for each in items) + word_paragraph("", "H")
    document = read_document(docx(body, parts), "a.docx")
    labels = [line.removesuffix("x").strip() for line in document.text.split("\n") if line.endswith("x")]
    assert labels == ["1.", "(A)", "(B)", "", "2.", "(A)", "2.1.", "", "7.", "8."]
    assert titles(document) == ["Chapter 1. Ebb", "Chapter 2"]


@pytest.mark.parametrize(
    ("more", "said", "omitted"),
    [
        ('<w:fldSimple w:instr="SEQ"><w:r><w:t>4</w:t></w:r></w:fldSimple>', "See 4.", []),
        ('<w:r><w:drawing><wp:inline><wp:docPr name="P" descr="Gone"/></wp:inline></w:drawing></w:r>', "See Gone.", []),
        (
            f"<w:r><w:drawing><w:txbxContent>{word_paragraph('A box.')}</w:txbxContent></w:drawing></w:r>",
            "See. A box.",
            [],
        ),
        ('<w:r><w:drawing><wp:docPr name="Chart 1"/></w:drawing></w:r>', "See.", [("pictures", "Chart 1")]),
        ("<w:r><w:rPr><w:vanish/></w:rPr><w:t>a &lt;b></w:t></w:r>", "See.", [("hidden", "a <b>")]),
        ('<w:r><w:rPr><w:vanish w:val="0"/></w:rPr><w:t>it</w:t></w:r>', "See it.", []),
        ("<w:del><w:r><w:delText>that</w:delText></w:r></w:del>", "See.", [("deletions", "that")]),
        ('<w:r><w:commentReference w:id="3"/></w:r>', "See.", [("comments", "Cut this?")]),
    ],
)
def test_what_is_not_plain_text_is_said_or_reported(more, said, omitted):
    comments = word_part("comments", f'<w:comment w:id="3">{word_paragraph("Cut this?")}</w:comment>')
    document = read_document(docx(word_paragraph("See ", then=more), {"word/comments.xml": comments}), "a.docx")
    assert (heard(document), reported(document)) == (said, omitted)
