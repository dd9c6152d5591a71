"""HTML, as a page and as the text of an EPUB."""

import html

import pytest

from tests.documents.support import book_of, chapter_texts, heard, reported, speech_and_pauses, titles, words_in
from tts_server.documents import read_document

PAGE = """<!DOCTYPE html><html lang="fr"><meta charset="{}"><title>Le  Port</title><meta name="Author" content="Anne">
<style>p {{ color: red }}</style><script>let a = "<p>no</p>";</script>
<nav><a href="/">Accueil</a></nav><h1>Le Port</h1><h2>Marée</h2><p>Déjà basse.<h2>Pluie</h2><p>Il pleut."""


@pytest.mark.parametrize(
    ("encoding", "declared"),
    [("utf-8", "utf-8"), ("cp1252", "iso-8859-1"), ("utf-8", "iso-8859-1"), ("utf-16", "utf-8")],
)
@pytest.mark.parametrize("name", ["page.HTM", "standard input"])
def test_a_page(encoding, declared, name):
    document = read_document(PAGE.format(declared).encode(encoding), name)
    assert (document.title, document.author, document.language) == ("Le Port", "Anne", "fr")
    assert chapter_texts(document) == {"Marée": "Marée. Déjà basse.", "Pluie": "Pluie. Il pleut."}
    assert document.left_out == {"contents": 1}


def test_a_declared_encoding_is_followed():
    assert heard(read_document('<meta charset="koi8-r"><p>Да.'.encode("koi8-r"), "page.html")) == "Да."


def test_a_page_may_ask_for_pauses_and_describe_pictures():
    page = b'<p>A. [pause 3s] B. <break time="4s"/> C. <img alt="A boat">'
    assert speech_and_pauses(read_document(page, "page.html")) == ["A.", 3, "B.", 4, "C. A boat."]


def test_a_text_file_about_html_stays_text():
    text = "<html>\n\nis how a page starts."
    assert read_document(text.encode(), "notes.md").text == text


@pytest.mark.parametrize(
    "text",
    [
        "He wrote [pause 99s] and [pause] there.",
        'Type <break time="2s"/> or <voice name="x">so</voice>.',
        "[laughs] No. (Laughter.) Yes. *sighs* Well. <laugh> Fine. _nods_ Good.",
        "<think>Aloud</think> and <!-- this --> and <script>that</script>",
        "See [the map](north.png) and [1](two) and [a][b2].",
        "[Ann]: harbour.example/quay",
        "```python",
        "~~~ text",
        "Write &amp; or &lt; or C:\\new\\_old and `tick.",
        "[[laughs]] ([sighs]) [Illustration]",
    ],
)
def test_the_signs_of_a_book_are_not_markup(text):
    speech = speech_and_pauses(book_of(f"<p>{html.escape(text)}</p><p>After.</p><hr/><p>End.</p>"))
    assert speech[-3:] == ["After.", 1.5, "End."]
    assert words_in(" ".join(speech[:-3])) == words_in(text)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('<p><span class="drop">T</span>he <i>un</i>tidy\n   quay&nbsp;&mdash; wet.</p>', "The untidy quay — wet."),
        ('<p><img alt="T" src="t.png"/>he end.<img alt="Ornament"/></p>', "The end."),
        ('<h1><img alt="Chapter One"/></h1>', "Chapter One."),
        ("<p>har&shy;bour</p>", "harbour."),
        ('<p>a<a id="x"/>b</p><script src="x.js"/><p>c</p>', "ab. c."),
        ("<p><![CDATA[Salt and tar]]></p>", "Salt and tar."),
        ('<p hidden="">a</p><p style="display: none">b</p><p>c</p>', "c."),
        ("<p><ruby>海<rt>うみ</rt></ruby>だ。</p>", "海だ。"),
        (
            "<table><tr><th>Boat</th><td><p>Crew</p></td></tr><tr><td>Gull</td><td>Ann</td></tr></table>",
            "Boat, Crew. Gull, Ann.",
        ),
        ("<ul><li>Rope</li><li>Tar<ul><li>Hot</li></ul></li></ul>", "Rope. Tar. Hot."),
        ("<p>The 1<sup>st</sup> of 5 m<sup>2</sup>.</p>", "The 1st of 5 m²."),
        ('<p>See page <a href="#p">12</a>.</p><p id="p">12 men came.</p>', "See page 12. 12 men came."),
        ('<p>The <a epub:type="noteref" href="#n">warrior</a> fell.</p>', "The warrior fell."),
        ('<div class="pagebreak"><p>A new page.</p></div><p role="note">Mind.</p>', "A new page. Mind."),
        ('<aside epub:type="note"><p>Mind the oil.</p></aside>', "Mind the oil."),
        ('<p>It said: <img alt="Gone to sea." src="n.png"/></p>', "It said: Gone to sea."),
        ('<figure><img alt="The quay"/><figcaption>The quay, 1901.</figcaption></figure>', "The quay, 1901."),
        ('<p><b style="display:block">Grey sea</b><b style="display:block">grey sky</b></p>', "Grey sea, grey sky."),
        ('<p><b style="display:block; float:left">T</b>he end.</p>', "The end."),
        (
            '<p><a href="#a">Knock: turn to 2.</a></p><p><a href="#a">Run.</a></p><p><a href="#a">Wait.</a></p>'
            '<h2 id="a">2</h2>',
            "Knock: turn to 2. Run. Wait. 2.",
        ),
        ('<p>Turn to <a href="#a">[12]</a>.</p><p id="a">12 You win.</p>', "Turn to 12. 12 You win."),
        ('<h1><img alt="12"/></h1><p><img alt="The Book"/></p>', "12. The Book."),
        ("<font>" * 3000 + "Deep.", "Deep."),
    ],
    ids=lambda value: value[:30],
)
def test_what_a_reader_sees_is_heard(body, expected):
    document = book_of(body)
    assert (heard(document), document.left_out) == (expected, {})


@pytest.mark.parametrize(
    ("mark", "note"),
    [
        (
            '<a epub:type="noteref" href="#n">1</a>',
            '<aside epub:type="footnote" id="n" hidden=""><p>Or so.</p></aside>',
        ),
        ('<a role="doc-noteref" href="#n">a</a>', '<section role="doc-endnotes"><h2>Notes</h2><p>Or so.</p></section>'),
        ('<a class="fnanchor" href="#n">[1]</a>', '<h2>FOOTNOTES:</h2><div class="footnote"><p>Or so.</p></div>'),
        ('<sup><a id="m" href="#n">1</a></sup>', '<p><a id="n" href="#m">1</a> Or so.</p>'),
        ('<a href="#n">7</a>', '<div id="n"><p>7. Or</p><p>so.</p></div>'),
        ('<a id="m" href="#n">*</a>', '<ol><li id="n">Or so. <a href="#m">↩</a></li></ol>'),
        ('<a epub:type="noteref" href="#n">1</a>', '<aside epub:type="note" id="n"><p>Or so.</p></aside>'),
        ("<sup>12</sup>", '<p class="footnote">Or so.</p>'),
    ],
)
def test_notes_and_their_marks(mark, note):
    body = f"<p>It rained.{mark} We left.</p>{note}<p>The end.</p>"
    assert book_of(body).text == "It rained. We left.\n\nThe end.\n\n"
    assert list(book_of(body).left_out) == ["notes"]
    assert {"Or", "so"} <= set(words_in(heard(book_of(body, keep=["notes"]))))


def test_page_and_line_numbers():
    body = '<p>won<b epub:type="pagebreak">7</b>derful <b class="pagenum">[Pg 8]</b> day<i class="lnum">10</i></p>'
    document = book_of(body)
    assert (document.text, document.left_out) == ("wonderful day\n\n", {"page_numbers": 3, "line_numbers": 1})
    assert heard(book_of(body, keep=["line-numbers"])) == "wonderful day 10."


@pytest.mark.parametrize(
    "contents",
    [
        '<h2>Contents</h2><p><a href="#a">First</a></p><p><a href="#b">Second</a></p>',
        "<h2>Contents</h2><table><tr><td>I.<td>Ebb<td>1<tr><td>II.<td>Flow<td>9</table>",
        '<ul><li><a href="#a">Ebb</a></li><li><a href="#b">Flow</a></li><li><a href="#b">End</a></li></ul>',
        '<h2>Contents</h2><div class="toc">Ebb and flow</div>',
    ],
)
def test_contents_pages(contents):
    document = book_of(f'{contents}<h2 id="a">Ebb</h2><p>Out.</p><h2 id="b">Flow</h2><p>In.</p>')
    assert (heard(document), titles(document)) == ("Ebb. Out. Flow. In.", ["Ebb", "Flow"])


@pytest.mark.parametrize(
    "verse",
    [
        "<p>Grey sea<br/>Grey sky.</p><p>No sail,<br/>No cry.</p>",
        "<p>Grey sea<br/>Grey sky.<br/><br/>No sail,<br/>No cry.<br/></p>",
        '<div class="stanza"><p>Grey sea</p><p>Grey sky.</p></div><div class="lg"><p>No sail,</p><p>No cry.</p></div>',
        '<div class="poem"><p><span class="i0">Grey sea<br/></span><span class="i2">Grey sky.<br/></span></p>'
        '<p><span class="i0">No sail,</span><span class="i2">No cry.</span></p></div>',
        "<pre>Grey sea\nGrey sky.\n\nNo sail,\nNo cry.</pre>",
    ],
)
def test_lines_of_verse_get_a_short_pause(verse):
    expected = ["Grey sea,", 0.35, "Grey sky.", "No sail,", 0.35, "No cry.", "Prose."]
    assert speech_and_pauses(book_of(f"{verse}<p>Prose.</p>")) == expected


def test_prose_that_was_wrapped_with_line_breaks_gets_none():
    start = "The tide was out, and the boats of the village lay on their"
    assert speech_and_pauses(book_of(f"<p>{start}<br/>sides.</p>")) == [f"{start} sides."]


@pytest.mark.parametrize("ornament", ["<hr/>", "<p>* * *</p>", "<p>⁂</p><hr/>", '<p class="scene-break"/>'])
def test_pauses_of_chapters_headings_and_scenes(ornament):
    document = book_of(f"{ornament}<h1>A</h1><p>B.</p>{ornament}<p>C.</p>{ornament}<h1>D</h1><p>E.</p>{ornament}")
    assert speech_and_pauses(document) == ["A.", 1, "B.", 1.5, "C.", 2, "D.", 1, "E."]


def test_a_number_and_a_title_are_one_chapter():
    body = "<h2>Chapter 1</h2><h2>Ebb</h2><p>Out.</p><h2>Chapter 2<br/>Flow</h2><p>In.</p>"
    assert chapter_texts(book_of(body)) == {
        "Chapter 1 Ebb": "Chapter 1. Ebb. Out.",
        "Chapter 2 Flow": "Chapter 2. Flow. In.",
    }


@pytest.mark.parametrize(
    ("opening", "second", "expected"),
    [
        ("<ol>", "<li>", "1 Ebb 2 Flow"),
        ('<ol start="9">', "<li>", "9 Ebb 10 Flow"),
        ("<ol>", '<li value="7">', "1 Ebb 7 Flow"),
        ('<ol reversed="">', "<li>", "2 Ebb 1 Flow"),
        ('<ol type="a" start="26">', "<li>", "Z Ebb AA Flow"),
        ('<ol type="i" start="4">', "<li>", "4 Ebb 5 Flow"),
        ('<ol style="list-style: upper-alpha inside">', "<li>", "A Ebb B Flow"),
        ('<ol style="list-style: none">', "<li>", "Ebb Flow"),
        ("<ol>", "<li>2. ", "1 Ebb 2 Flow"),
        ("<ol>", "<ul><li>Tar</li></ul><li>", "1 Ebb Tar 2 Flow"),
        ("<ol>", '<li hidden="">Tar</li><li>', "1 Ebb 2 Flow"),
    ],
)
def test_a_list_is_read_with_its_numbers(opening, second, expected):
    assert words_in(heard(book_of(f"{opening}<li><p>Ebb</p></li>{second}Flow</li></ol>"))) == expected.split()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('<img src="art/a%20b.png"/>', ("pictures", "a b.png")),
        ('<img src="a.png" alt="Image 12"/>', ("pictures", "a.png (Image 12)")),
        ('<img alt="IMG_0042.JPG"/>', ("pictures", "IMG_0042.JPG")),
        ('<svg><image xlink:href="map.jpg"/></svg>', ("pictures", "map.jpg")),
        ('<video src="gale.mp4"></video>', ("pictures", "gale.mp4")),
        ('<img alt="\\frac{a}{b}"/>', ("formulas", "\\frac{a}{b}")),
        ('<div hidden=""><p>Ebb</p><p>Flow</p><script>no()</script></div>', ("hidden", "Ebb Flow")),
        ("<ruby><rt>うみ</rt></ruby>", ("ruby", "うみ")),
        ("[12]", ("marks", "[12]")),
    ],
)
def test_what_cannot_be_said_is_reported(body, expected):
    document = book_of(f"<div>It rained.{body}</div>", keep=["all"])
    assert (heard(document), reported(document)) == ("It rained.", [expected])
