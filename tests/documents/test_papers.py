"""Papers: their references, citations and tables, in each format."""

import html
import textwrap

import pytest

from testbed.books import Printed, docx, pdf, word_paragraph
from tests.documents.support import heard, reported, titles, words_in
from tts_server.documents import read_document

BY_NAME = [
    "Marsh, A., & van Dam, J. (2019). Why we keep lamps. Tides, 4(2), 1-9.",
    "Tom Quay and Ann Müller. 2020a. Oil and fog. London, 1851.",
]
BY_NUMBER = [f"[{number}] {entry}" for number, entry in enumerate([*BY_NAME, "B. Lee, “Fog,” Tides, 1999."], 1)]
PROSE = "The tide was out, and the boats lay on their sides in the mud, while nobody had come down to the quay."
ROWS = [("Boat", "Crew", "Catch"), ("Gull", "4", "12.5"), ("Tern", "3", "9.0"), ("Skua", "5", "7.5")]
CAPTION = "Table 1: The boats."


def as_markdown(parts):
    def written(part):
        if part is ROWS:
            return "\n".join("| " + " | ".join(row) + " |" for row in [ROWS[0], ["---"] * 3, *ROWS[1:]])
        return textwrap.fill(part, 50)

    return "\n\n".join(map(written, parts)).encode(), "paper.md"


def as_html(parts):
    def written(part):
        if part is ROWS:
            return "<table>" + "".join("<tr><td>" + "<td>".join(row) for row in ROWS) + "</table>"
        return f"<h1>{part[2:]}</h1>" if part.startswith("# ") else f"<p>{html.escape(part)}</p>"

    return "".join(map(written, parts)).encode(), "paper.html"


def as_docx(parts):
    def written(part):
        if part is ROWS:
            rows = ("".join(f"<w:tc>{word_paragraph(cell)}</w:tc>" for cell in row) for row in ROWS)
            return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"
        return word_paragraph(html.escape(part.removeprefix("# ")), "Heading1" if part.startswith("# ") else None)

    return docx("".join(map(written, parts))), "paper.docx"


def as_pdf(parts):
    page, y = [], 760
    for part in parts:
        for row in ROWS if part is ROWS else ([line] for line in textwrap.wrap(part.removeprefix("# "), 50)):
            size = 14 if part[0] == "#" else 10
            page += (Printed(cell, y, 72 + 100 * column, size) for column, cell in enumerate(row))
            y -= 12
        y -= 18
    return pdf([page]), "paper.pdf"


FORMATS = pytest.mark.parametrize("write", [as_pdf, as_docx, as_html, as_markdown])


def said(*parts):
    return [word for part in parts for word in words_in(str(part))]


@FORMATS
@pytest.mark.parametrize(("entries", "citation"), [(BY_NAME, "(Marsh & van Dam, 2019)"), (BY_NUMBER, "[1, 3]")])
def test_each_kind_is_left_out_or_kept(write, entries, citation):
    appendix = ["Appendix", "We went out again in 2021, and Tom Quay came too."]
    parts = ["# Ebb", f"Lamps help {citation}. {PROSE}", CAPTION, ROWS, PROSE, "# Flow", PROSE, "# References"]
    file = write([*parts, *entries, *appendix])
    document = read_document(*file)
    assert words_in(heard(document)) == said("Ebb Lamps help", PROSE, CAPTION, PROSE, "Flow", PROSE, appendix)
    assert "Lamps help. The" in heard(document)
    assert {kind: words_in(text) for kind, text in reported(document)} == {
        "citations": said(citation),
        "tables": said(ROWS),
        "references": said("References", entries),
    }
    assert titles(document) == ["Ebb", "Flow"]
    assert titles(read_document(*file, keep=["references"])) == ["Ebb", "Flow", "References"]
    for kind, words in [("citations", said("help", citation)), ("tables", said(ROWS)), ("references", ["Oil", "and"])]:
        assert " ".join(words) in " ".join(words_in(heard(read_document(*file, keep=[kind]))))


@FORMATS
@pytest.mark.parametrize(
    "ending",
    [
        [],
        ["# References", "Ann Marsh, Harbour Master, 555 0100", "Tom Quay, Keeper, 555 0101"],
        ["# References", "A reference is another name for a value. It has been in the language since 1985."],
        ["# Sources", "In 1901, the river rose in the hills.", "London, 1851. It was cold, and she had no coat."],
    ],
)
def test_other_documents_lose_nothing(write, ending):
    parts = ["# Ebb", f"They met at the fair (London, 1851). {PROSE}", CAPTION, ROWS, PROSE, *ending]
    assert read_document(*write(parts)).omissions == ()


@FORMATS
def test_an_abstract_shows_a_paper_too(write):
    document = read_document(*write(["# Abstract", f"Lamps help (Marsh, 2019). {PROSE}", ROWS, CAPTION, PROSE]))
    assert document.left_out == {"citations": 2, "tables": 12}


@pytest.mark.parametrize("write", [as_html, as_markdown])
@pytest.mark.parametrize(
    "sentence",
    [
        "Lamps help{ (Marsh et al., 2019; Quay and Müller, 2020a, b)}, mostly.",
        "Lamps help{ (see also van Dam 2019, pp. 3–4)} in fog.",
        "Lamps help{ (e.g., Marsh (2019); Quay (2020a), inter alia)}.",
        "Lamps help{ [Marsh 2019]} and oil burns{ (Quay 12)}.",
        "Lamps help{ (Mu\u0308ller, 2020a)}.",
        "Lamps help{ (Lamb et al., 2001)}.",
        "Lamps help{ [@marsh2019, p. 3; @quay]}.",
        "Lamps help{ [1]–[3]}, and oil{ [2, p. 7]} burns{[1]}.",
        "Lamps help.{ [1][2]} Oil burns.{³}",
        "Marsh et al.{ [1]} built a model{ [2]} of it.",
        "Marsh (2019) found it, as did Quay et al. (2020a, p. 3).",
        "Following (Marsh, 2019), we lit it as in (Quay, 2020a).",
        "(Marsh, 2019) found it. However, (Quay, 2020a) did not.",
        "It is shown in [1] and [2], and we used [3] too.",
        "[1] found it. See Ref. [2] and, e.g., [3] for more.",
        "It lies in the interval [1, 2] or near [0, 1] and fails [7, 9].",
        "It opened (London, 1851) and shut (March 2020) (Table 3).",
        "It rose (by half, as Marsh said in 2019) again (n = 2019).",
    ],
)
def test_a_citation_goes_unless_the_sentence_needs_it(write, sentence):
    parts = sentence.replace("}", "{").split("{")
    document = read_document(*write(["# Abstract", "".join(parts), "# References", *BY_NUMBER]))
    cited = " ".join(text for kind, text in reported(document) if kind == "citations")
    assert cited == " ".join(part.strip() for part in parts[1::2])
    assert words_in(document.text.partition("Abstract")[2].replace("[pause 1s]", "")) == said(*parts[::2])


@pytest.mark.parametrize(
    "entry",
    [
        "Marsh A, Quay T. Lamps in fog. Tides. 2019;4(2):1-9.",
        "Marsh, Ann. Lamps: What We Owe Them. Quay Books, 2019.",
        "- Marsh, A. (n.d.). *This is a lamp*. https://tides.example",
        "1. World Lamp Council. Oil. Geneva; 2019.",
        "[Mar19] A. Marsh. Lamps. Unpublished.",
        "王明. 灯塔研究[J]. 海洋, 2019, 4(2): 1-9.",
    ],
)
@pytest.mark.parametrize("title", ["## 7. Works Cited", "**Bibliography**", "Literatur\n---------"])
def test_styles_of_references(title, entry):
    after = "A Proofs\n\nThe lamp was lit in 2019 (see Table 2).\n"
    document = read_document(f"{PROSE}\n\n{title}\n\n{entry}\n{entry}\n\n{after}".encode(), "paper.md")
    assert document.text.strip() == f"{PROSE}\n\n\n{after}".strip()


def test_linked_citations_and_their_entries_are_no_notes():
    entries = "".join(f'<li id="r{number}">{entry}</li>' for number, entry in enumerate(BY_NUMBER, 1))
    text = 'Lamps help<sup><a href="#r1">1</a></sup>, as <a href="#r2">[2]</a> shows <a href="#r3">[3]</a>.'
    document = read_document(f"<p>{text}</p><h2>References</h2><ul>{entries}</ul>".encode(), "paper.html")
    assert (document.text, set(document.left_out)) == ("Lamps help, as [2] shows.\n\n", {"citations", "references"})


def test_raised_numbers_cite_unless_they_are_powers():
    entries = "".join(f"<li>{entry}</li>" for entry in BY_NAME)
    page = (
        f"<p>Lamps<sup>1,2</sup> light 5 m<sup>2</sup> of water<sup>2</sup>.</p><h2>References</h2><ol>{entries}</ol>"
    )
    document = read_document(page.encode(), "paper.html")
    assert (heard(document), reported(document)[0]) == ("Lamps light 5 m² of water.", ("citations", "1,2 ²"))


def test_a_marked_bibliography_needs_no_title():
    page = f'<p>Lamps help (Marsh 2019).</p><div role="doc-bibliography"><p>{BY_NAME[0]}</p></div><p>The end.</p>'
    assert read_document(page.encode(), "paper.html").text == "Lamps help.\n\nThe end.\n\n"


def test_a_tables_own_caption_is_read():
    page = "<h1>Abstract</h1><table><caption>The catch</caption><tr><td>Gull<td>4</table>"
    document = read_document(page.encode(), "paper.html")
    assert (heard(document), reported(document)) == ("Abstract. The catch.", [("tables", "Gull, 4")])


def test_code_and_links_in_markdown():
    text = "# Abstract\n\nSet `x = y [1]` now [2](#b).\n\n```\nprint [1]\n```\n\n# References\n\n" + "\n".join(
        BY_NUMBER
    )
    document = read_document(text.encode(), "paper.md")
    assert document.text == "# Abstract\n\nSet `x = y [1]` now.\n\n```\nprint [1]\n```\n\n"
    assert [(each.kind, each.place) for each in document.omissions] == [
        ("citations", "line 3"),
        ("references", "line 9"),
    ]


def test_a_papers_sentence_goes_on_past_a_stamp_and_a_chart():
    lines = textwrap.wrap(f"{PROSE[:-1]} and {PROSE.lower()}", 50)
    first = [Printed("Abstract", 730), *(Printed(line, 700 - 12 * row) for row, line in enumerate(lines[:2]))]
    first.append(Printed("arXiv:2401.00001v1 [cs.CL] 1 Jan 2024", 300, 10, 20))
    second = [Printed("0 10 20", 720, size=6), Printed("Catch", 700, size=6), Printed("Figure 1: The catch.", 680)]
    second += (Printed(line, 640 - 12 * row) for row, line in enumerate(lines[2:]))
    document = read_document(pdf([first, second]), "paper.pdf")
    assert heard(document) == f"Abstract. {' '.join(lines)} Figure 1: The catch."
    assert document.left_out == {"running_heads": 5, "tables": 4}
