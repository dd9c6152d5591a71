import textwrap

import pytest

from testbed.books import Bookmark, Picture, Printed, pdf
from tests.documents.support import chapter_texts, heard, refusal, speech_and_pauses, titles
from tts_server.documents import read_document

PROSE = (
    "The tide was out, and the boats lay on their sides in the mud, while nobody had come down to the quay "
    "and the gulls stood about on the wall with nothing to do but wait for the turn of the water."
)


def column(lines, y=700, x=72):
    lines = textwrap.wrap(lines, 36) if isinstance(lines, str) else lines
    return [Printed(line, y - 12 * row, x) for row, line in enumerate(lines)]


def read(*pages, bookmarks=(), **choice):
    return read_document(pdf(pages, bookmarks), "paper.pdf", **choice)


def paragraphs(document):
    return document.text.strip().split("\n\n")


def test_names():
    document = read_document(pdf([column(PROSE)], info="/Title(Low Water)/Author(Ann Marsh)"), "paper.pdf")
    assert (document.title, document.author, document.language) == ("Low Water", "Ann Marsh", "en-GB")


def test_the_largest_heading_stands_in_for_a_meaningless_title():
    page = [Printed("Low Water", 750, size=20), *column(PROSE)]
    assert read_document(pdf([page], info="/Title(Microsoft Word - a.doc)"), "paper.pdf").title == "Low Water"


@pytest.mark.parametrize(
    ("margins", "kinds"),
    [
        (lambda n: [Printed("Low Water", 750), Printed(str(n + 10), 40, 300)], {"running_heads", "page_numbers"}),
        (lambda n: [Printed("Low Water", 750, size=14)], {"running_heads"}),
        (lambda n: [Printed(f"CHAPTER 4. {'AEO'[n - 1]}", 750), Printed(str(n), 750, 500)], {"running_heads"}),
        (lambda n: [Printed(f"Page {n} of 3", 40)], {"page_numbers"}),
        (lambda n: [Printed(f"- {n} -", 750)], {"page_numbers"}),
        (lambda n: [Printed("i" * n, 40)], {"page_numbers"}),
        (lambda n: [Printed("Low Water", 750, size=8), Printed(str(n), 750, 500, size=8)], {"running_heads"}),
    ],
)
def test_a_paragraph_runs_on_past_the_margins(margins, kinds):
    lines = textwrap.wrap(PROSE, 36)
    pages = [[*margins(number), *column(lines[2 * number - 2 : 2 * number])] for number in (1, 2, 3)]
    document = read(*pages)
    assert (paragraphs(document), set(document.left_out)) == ([PROSE], kinds)
    assert PROSE in paragraphs(read(*pages, keep=["all"]))
    assert margins(3)[0].text in read(*pages, keep=["all"]).text


def test_two_columns():
    lines = textwrap.wrap(PROSE, 36)
    assert paragraphs(read(column(lines[:3]) + column(lines[3:], x=320))) == [PROSE]


def test_paragraphs_are_told_by_a_gap_or_an_indent():
    indented = [Printed("Then it rained on the quay for", 528, 90), Printed("a week.", 516)]
    document = read(column(PROSE) + column(PROSE, y=600) + indented)
    assert paragraphs(document) == [PROSE, PROSE, "Then it rained on the quay for a week."]


@pytest.mark.parametrize(
    ("end", "start", "expected"),
    [
        ("har-", "bour", "harbour"),
        ("well-", "known", "well-known"),
        ("sea-", "wall", "sea-wall"),
        ("Anglo-", "Dutch", "Anglo-Dutch"),
        ("mother-in-", "law", "mother-in-law"),
        ("1914-", "1918", "1914-1918"),
    ],
)
@pytest.mark.parametrize("over_the_page", [False, True])
def test_hyphens_at_the_end_of_a_line(end, start, expected, over_the_page):
    lines = column([f"By the sea-wall we spoke of the {end}", f"{start} matter."])
    pages = [[lines[0], Printed("1", 40)], [lines[1], Printed("2", 40)]] if over_the_page else [lines]
    assert paragraphs(read(*pages)) == [f"By the sea-wall we spoke of the {expected} matter."]


def test_footnotes():
    line = [Printed("It rained", 700), Printed("1", 704, 126, size=6), Printed(" all day on the quay.", 700, 130)]
    note = [Printed("1", 103, size=5), Printed("Or so the", 100, 76, size=8), Printed("papers said.", 90, size=8)]
    page = line + column(PROSE, y=660) + note
    assert paragraphs(read(page)) == ["It rained all day on the quay.", PROSE]
    assert "Or so the papers said." in heard(read(page, keep=["notes"]))


def test_small_type_is_no_note_without_a_mark():
    assert heard(read([*column(PROSE), Printed("12 boats were lost.", 100, size=8)])).endswith("12 boats were lost.")


@pytest.mark.parametrize("drawn_apart", [False, True])
def test_verse_with_line_numbers(drawn_apart):
    lines = column([f"Grey is the {'very ' * (row % 3)}sea," for row in range(15)])
    numbers = [Printed(str(row), lines[row - 1].y, 400) for row in (5, 10, 15)]
    document = read(numbers + lines if drawn_apart else sorted(lines + numbers, key=lambda text: -text.y))
    assert speech_and_pauses(document) == [part for line in lines for part in (line.text, 0.35)][:-1]
    assert document.left_out == {"line_numbers": 3}


def test_a_table_keeps_its_numbers():
    rows = [
        cell for row in (1, 2, 3) for cell in (Printed("Boat", 600 - 12 * row), Printed(str(row), 600 - 12 * row, 300))
    ]
    assert heard(read(column(PROSE) + rows)).endswith("Boat 1, Boat 2, Boat 3.")


@pytest.mark.parametrize(
    "entry", [lambda title, page: [(f"{title} . . . . . {page}", 72)], lambda t, p: [(t, 72), (p, 500)]]
)
def test_contents_and_headings_by_their_size(entry):
    entries = [Printed(text, y, x) for y, title in ((700, "Ebb"), (688, "Flow")) for text, x in entry(title, "2")]
    body = [Printed("Ebb", 730, size=16), *column(PROSE), Printed("Flow", 530, size=16), *column(PROSE, y=500)]
    document = read([Printed("Contents", 730, size=16), *entries], body)
    assert heard(document) == f"Ebb. {PROSE} Flow. {PROSE}"
    assert titles(document) == ["Ebb", "Flow"]


def test_bookmarks_give_the_chapters():
    page = column(["Out it went.", "It was gone."]) + column(["In it came."], y=500)
    document = read(page, bookmarks=[Bookmark("Ebb", 0, 720), Bookmark("Flow", 0, 512)])
    assert chapter_texts(document) == {"Ebb": "Out it went. It was gone.", "Flow": "In it came."}


def test_a_heading_at_the_top_of_each_page_is_no_running_head():
    document = read(*([Printed(f"Chapter {number}", 740), *column(PROSE)] for number in (1, 2, 3)))
    assert (titles(document), document.left_out) == (["Chapter 1", "Chapter 2", "Chapter 3"], {})


LOCK = f"/ID[<01><01>]/Encrypt<</Filter/{{}}/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf([[], []]), "OCR"),
        (pdf([[Printed(str(number), 40)] for number in (1, 2)]), "OCR"),
        (pdf([column(PROSE)], trailer=LOCK.format("Standard")), "password"),
        (pdf([column(PROSE)], trailer=LOCK.format("EBX_HANDLER")), "DRM"),
        (pdf([column(PROSE)])[:300], "damaged PDF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(data, cause):
    assert cause in refusal(data, "paper.pdf").message


def test_the_number_of_pages_is_limited():
    error = refusal(pdf([[]] * 10_001), "paper.pdf")
    assert (error.code, "10,000 pages" in error.message) == ("too_large", True)


def test_scans_and_pictures_are_named_by_their_pages():
    stamped, recognised = (
        [Picture(), Printed("Scanned at Hull", 760), Printed("3", 40)],
        [Picture(), *column(PROSE, y=500)],
    )
    document = read(column(PROSE), [Picture()], stamped, [], [*column(PROSE, y=600), Picture(99, 99)], recognised)
    assert [(each.kind, each.place) for each in document.omissions] == [
        ("pages_without_text", "page 2"),
        ("pages_without_text", "page 3"),
        ("pictures", "page 5"),
        ("page_numbers", "page 3"),
    ]


@pytest.mark.parametrize(
    "line", ["Figure {}. The quay", "Table {}", "Abb. {}: Der Kai", "Question {}", "In {} days it rained."]
)
@pytest.mark.parametrize("y", [760, 100])
def test_a_line_that_counts_up_is_not_always_a_running_head(line, y):
    document = read(*([Printed(line.format(number), y), *column(PROSE)] for number in (1, 2, 3)))
    assert document.omissions == ()


@pytest.mark.parametrize("small", [Printed("Boats by year.", 700, 320, 8), Printed("Figure 1: Boats.", 90, size=8)])
def test_small_type_after_a_footnote_is_no_part_of_it(small):
    line = [Printed("It rained", 700), Printed("1", 704, 126, size=6)]
    note = [Printed("1", 103, size=5), Printed("Or so.", 100, 76, size=8)]
    document = read([*line, *column(PROSE, y=660), *note, small])
    assert (small.text in heard(document), "Or so" in heard(document)) == (True, False)


@pytest.mark.parametrize(
    "floating",
    [
        [Printed("1901 120 4", 750, size=8), Printed("1902 131 2", 740, size=8)],
        [Printed("Table 1: Boats that were lost in", 750), Printed("the gale of that year.", 738)],
    ],
)
@pytest.mark.parametrize("over_the_page", [False, True])
def test_a_sentence_is_finished_before_a_float(floating, over_the_page):
    lines = textwrap.wrap(PROSE, 36)
    start, rest = column(lines[:3]), [*(each._replace(y=each.y - 150) for each in floating), *column(lines[3:], y=500)]
    first, *others = paragraphs(read(start, rest) if over_the_page else read(start + rest))
    assert (first, others[0].startswith(floating[0].text)) == (PROSE, True)


def test_a_quotation_stays_in_its_sentence():
    quotation = [Printed("we will go out", 650, size=8), Printed("with the tide", 640, size=8)]
    page = [*column(["The keeper wrote in his log that"]), *quotation, *column(["and then he put out the lamp."], 600)]
    assert heard(read(page)).index("with the tide") < heard(read(page)).index("and then")


def test_sections_are_chapters_and_the_rows_of_a_table_are_not():
    def section(title, row):
        return [Printed(title, 760), *column(PROSE), *column(PROSE, 600), *column(PROSE, 500), Printed(row, 400)]

    other = [each._replace(y=each.y - 7) for each in section("2 Results (All)", "DPR 41.5 52.4")]
    assert titles(read(section("1 Introduction", "BM25 32.6 52.4"), other)) == ["1 Introduction", "2 Results (All)"]
