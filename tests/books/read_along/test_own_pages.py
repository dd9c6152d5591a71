"""Read-along books of documents that are no EPUB."""

from dataclasses import replace

import pytest

from testbed.books import docx, word_paragraph
from tests.books.read_along.support import PNG, epubcheck, shown
from tts_server.audio.cover import Cover
from tts_server.documents import document_of_text, read_document

pytestmark = pytest.mark.slow

PAGES = {
    "One ends. Two *leans* on! “Three,” she said.": "<p>{One ends.} {Two <em>leans</em> on!} {“Three,” she said.}</p>",
    "Dr. Lee is in. Wait.": "<p>{Dr. Lee is in.} {Wait.}</p>",
    "Well <laugh>, yes. <sigh> Go on. [pause 1s] Now.": "<p>{Well, yes.} {Go on.} {Now.}</p>",
    'Say <sub alias="web">WWW</sub>. <break time="1s"/> Done.': "<p>{Say WWW.} {Done.}</p>",
    '<speak><prosody rate="slow">Slow</prosody>, then.</speak>': "<p>{Slow, then.}</p>",
    "Seen <!-- unseen --> here<script>alert(1)</script>.": "<p>{Seen here.}</p>",
    r'Say \{"word": "data", "pronounce": "ˈdeɪtə"\} twice.': "<p>{Say data twice.}</p>",
    "Is a < b & c > d? Use `<b>` or List<Item>.": (
        "<p>{Is a &lt; b &amp; c &gt; d?} {Use <code>&lt;b&gt;</code> or List&lt;Item&gt;.}</p>"
    ),
    "See [this](https://example.com/a), [that](javascript:alert(1)) and ![a map](map.png).": (
        '<p>{See <a href="https://example.com/a">this</a>, that and a map.}</p>'
    ),
    "He said [sic] so\x0b often.": "<p>{He said [sic] so often.}</p>",
    "3. Trim it.\n5. Fill it.": '<ol start="3"> <li value="3">{Trim it.}</li> <li value="5">{Fill it.}</li> </ol>',
    "Ann: Who is it?\nBob: Me.": "<p>{Ann: Who is it?}<br/> {Bob: Me.}</p>",
    "This line was wrapped by the margin of an old editor, and\nit runs on.": (
        "<p>{This line was wrapped by the margin of an old editor, and it runs on.}</p>"
    ),
    "The tide goes out\nThe gulls come down,\nThe boats lie over\nBelow the town.": (
        "<p>{The tide goes out}<br/> {The gulls come down,}<br/> {The boats lie over}<br/> {Below the town.}</p>"
    ),
    "<table><tr><td>Ann</td><td>ten</td></tr></table>": "<p>{Ann ten}</p>",
    "```html\n<p>x = y</p>\n```": '<pre><code class="language-html">&lt;p&gt;x = y&lt;/p&gt; </code></pre>',
}


@pytest.mark.parametrize(("text", "page"), PAGES.items())
async def test_a_text_is_shown_without_our_markup(read_along, text, page):
    book = await read_along(read_document(text.encode(), "text.md"))
    assert " ".join(book.markup(0).split()).replace("<p> ", "<p>").replace(" </p>", "</p>") == page


async def test_a_text_without_words_gives_an_empty_page(read_along):
    assert (await read_along(document_of_text("<laugh>"))).text == ""


async def test_without_markup_every_sign_is_text(read_along):
    text = "# Say *this* <b>now</b> [pause 1s] &amp; go."
    book = await read_along(read_document(text.encode(), "text.txt", markup=False), markup="none")
    assert book.text == text
    book.check_audio()


async def test_the_signs_in_a_word_file_stay_text(read_along):
    lines = ["# Not a *heading* [pause 1s] &lt;laugh&gt; a_b_c.", "+ [Ann] said ~~so~~ &amp;amp; left."]
    book = await read_along(read_document(docx("".join(map(word_paragraph, lines))), "a.docx"))
    assert book.text == "# Not a *heading* [pause 1s] <laugh> a_b_c. + [Ann] said ~~so~~ &amp; left."


async def test_a_sentence_of_several_segments_is_one_highlight(read_along):
    long = "It went " + ", and then ".join(f"past the house of neighbour {name}" for name in "abcdefghijkl") + " again."
    book = await read_along(document_of_text(f"Go. {long} Stop."))
    assert len(read_along.result.segments) > 2
    assert book.highlights == ["Go.", long, "Stop."]
    book.check_audio()


async def test_a_speaker_who_is_not_named_aloud_is_not_highlighted(read_along):
    document = read_document(b"ANN: \xe2\x80\x9cWho is it? Speak.\xe2\x80\x9d\n\nBOB: Me.", "play.txt")
    book = await read_along(document, cast={"Ann": "tara", "Bob": "leo"})
    assert book.text == "ANN: “Who is it? Speak.” BOB: Me."
    assert book.highlights == ["“Who is it?", "Speak.”", "Me."]
    book.check_audio()


async def test_a_book_has_its_chapters_and_tags_and_is_valid(read_along, tmp_path):
    text = "Before all.\n\n# Ebb & <Flow>\n\n" + "\n\n".join(PAGES) + "\n\n# Rise\n\n| a | b |\n|:-|-:|\n| c | d |\n"
    tags = {"title": "Tides <&>", "author": 'Ann "Lee"', "narrator": "Bob & co", "language": "en_GB"}
    book = await read_along(replace(read_document(text.encode(), "a.md"), **tags, cover=Cover.of(PNG)), loudness="acx")
    assert [book.tags(name) for name in ("title", "creator", "language")] == [["Tides <&>"], ['Ann "Lee"'], ["en-GB"]]
    assert book.meta("media:narrator") == ["Bob & co"]
    assert [book.zip.read(path) for path in book.having("cover-image")] == [PNG]
    assert len(links := book.tree(*book.having("nav")).findall(".//{*}a")) == 3
    assert shown(links[2]) == "Rise"
    assert epubcheck(tmp_path / "book.epub") == []
