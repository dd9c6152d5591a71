"""Saved web pages: the article is read whole, and what the site puts around it is reported."""

import socket
import sys

import pytest

from testbed.books import epub_files, zipped
from tests.documents.support import book_of, heard, reported, titles, words_in
from tts_server.documents import read_document

FIRST = "The keeper lit the lamp at dusk, as he had on every evening since the old one was carried off by the gale."
SECOND = "By midnight the fog had come in, and the boats of the village steered for home by nothing but its light."
THIRD = "Nobody was lost that night, and in the morning the council agreed at last to pay for a year of oil."
TEXT = f"<p>{FIRST}</p><p>{SECOND}</p><p>{THIRD}</p>"
STORY = f"The lamp. {FIRST} {SECOND} {THIRD}"
MENU = '<div><a href="/">Home</a> <a href="/sport">Sport</a></div>'
REMARK = "I have lived by that harbour for forty years, and never once did I see the keeper climb those stairs."
EITHER_INSTALL = pytest.mark.parametrize("read", ["books", "plain"], indirect=True)


@pytest.fixture
def read(request, monkeypatch):
    if getattr(request, "param", "books") == "plain":
        monkeypatch.setitem(sys.modules, "trafilatura", None)

    def read(body, head="<title>The lamp | Harbour News</title>", **choice):
        return read_document(f"<!DOCTYPE html><html><head>{head}</head><body>{body}".encode(), "page.html", **choice)

    return read


@pytest.mark.parametrize(
    ("read", "wrapper"),
    [("plain", "<main><article>{}</article></main>"), ("books", '<div class="c7">{}</div>'), ("books", "{}")],
    indirect=["read"],
)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            '<header><h1>Harbour News</h1><a href="/in">Sign in</a></header>',
            "<footer><h2>Follow us</h2>Quay 1</footer>",
        ),
        ('<div role="dialog">We store things. Agree?</div>', '<aside><h2>Top</h2><a href="/x">Ten sheds</a></aside>'),
        (MENU, "<div>We use cookies to make this site better.</div><div>© 2024 Harbour News</div>"),
        (MENU, f'<div id="comments"><h2>Comments</h2><div class="comment"><p>{REMARK}</p></div></div>'),
        (MENU, '<div><h3><a href="/y">Ten sheds</a></h3><p>We tried them all, so that you need not.</p></div>'),
        (MENU, '<h2>Stay in touch</h2><form><p>Hear from us each week.</p><input name="mail"></form>'),
        ('<div class="siteHeader"><p>News since 1901</p><a href="/">Home</a></div>', '<div id="footer">Quay 1</div>'),
    ],
)
def test_what_stands_around_the_article_is_left_out(read, wrapper, before, after):
    page = before + wrapper.format(f"<h1>The lamp</h1>{TEXT}") + after
    document, whole = read(page), read(page, keep=["boilerplate"])
    assert (heard(document), list(document.left_out)) == (STORY, ["boilerplate"])
    left_out = [word for _, text in reported(document) for word in words_in(text)]
    assert sorted(words_in(heard(whole))) == sorted(words_in(STORY) + left_out)


@pytest.mark.parametrize(
    "box",
    [
        '<div class="share-bar"><span>Pass it on</span><a href="/f">Friends</a></div>',
        '<ul><li><a href="//f.example">Share on Facebook</a></li><li><a href="/print">Print</a></li></ul>',
        '<aside><a href="/x">Ten sheds</a></aside>',
        '<h2>Related stories</h2><ul><li><a href="/x">Ten sheds</a></li></ul>',
        '<div class="newsletter"><p>Hear from us each week.</p><input name="mail"><button>Send</button></div>',
        "<div>Advertisement</div>",
        "<noscript>Please enable JavaScript.</noscript>",
        '<select><option>Ebb</option><option>Flow</option></select><button>Go</button><i aria-hidden="true">arrow</i>',
    ],
)
def test_a_box_amid_the_article_is_left_out(read, box):
    page = f"{MENU}<article><h1>The lamp</h1><p>{FIRST}</p>{box}<p>{SECOND}</p><p>{THIRD}</p></article>"
    assert heard(read(page)) == STORY


@pytest.mark.parametrize(
    "part",
    [
        "<figure><img src='a.png' alt='A tower'><figcaption>The tower. © Ann Marsh</figcaption></figure>",
        '<h2>Further reading</h2><ul><li><a href="//a.example">Lamps</a></li><li><a href="/b">Oil</a></li></ul>',
        "<aside><h3>In brief</h3><p>Built in 1901</p></aside>",
        "<blockquote><p>It was dark.</p><footer>The keeper</footer></blockquote>",
        '<section id="related-work"><h2>Related work</h2><p>See <a href="/a">Marsh</a> on oil.</p></section>',
        '<section id="comments"><h2>Comments</h2><p>They start with a hash.</p></section>',
        '<ul class="cookie-ingredients"><li><label><input type="checkbox">2 eggs</label></li><li>Salt</li></ul>',
        "<p>Press <button>Save</button> to go on.</p><h3><button>Who pays</button></h3>",
        "<table><tr><td>1901</td><td>12</td></tr></table><p><math><mi>x</mi><mo>=</mo><mn>2</mn></math></p>",
        "<p>Every site now says that we use cookies, and the keeper has had enough of it.</p>",
        '<h2 id="sec-related">Related work</h2><div class="recommended">Use oil.</div>',
        f'<div class="recommendations"><p>{FIRST}</p><p>{REMARK} Ask <a href="/a">Ann</a>.</p></div>',
        '<div class="comment">So the keeper says.</div><p>We doubt it.</p>',
        '<p><span aria-hidden="true">T</span>he end</p>',
    ],
)
def test_the_articles_own_parts_arrive_as_in_a_book(read, part):
    body = f"<h1>The lamp</h1><p>By Ann</p>{part}{TEXT}{part}"
    assert read(f"{MENU}<article>{body}</article><footer>Quay 1</footer>").text == book_of(body).text


def posts(name):
    said = [f"{FIRST} {SECOND} {THIRD}", "same here", REMARK, "thanks"]
    return "".join(f'<div class="{name}"><b>Ann</b><div class="words">{words}</div></div>' for words in said)


@pytest.mark.parametrize(
    "body",
    [
        f"<h1>The lamp</h1>{posts('post')}",
        f"<h1>The lamp</h1>{posts('comment')}",
        f'<div itemtype="https://schema.org/DiscussionForumPosting">{TEXT}</div><div id="comments">{posts("a")}</div>',
        f'<h1>The lamp</h1><p>Who lit it?</p><div class="comments">{posts("comment")}</div>',
        f"<article><h2>Ebb</h2>{TEXT}</article><article><h2>Flow</h2><p>In</p></article>",
        f'<h1>Soup</h1><aside><ul><li>2 eggs</li><li>Salt</li></ul></aside><div class="entry-content">{TEXT}</div>',
        f'<div class="entry-content">{TEXT}</div><div class="card"><h2>Soup</h2><div>2 eggs</div><div>Stir</div></div>',
        "<h1>Act 1</h1><p>ANN</p><p>Who is there</p><p>TOM</p><p>The keeper</p>",
        f'<div class="sidebar-layout" aria-hidden="true"><form><input name="q">{TEXT}</form></div>',
        "".join(f'<div><div class="widget">{words}</div></div>' for words in ("Ann", FIRST, SECOND, THIRD, "The end")),
        f'<main><article>{TEXT}</article><h2>Use <a href="/b">the lamp</a></h2><div><p>{REMARK}</p></div></main>',
        f"<noscript>{TEXT}</noscript>",
        "<p>Grey sea<br>Grey sky</p>",
    ],
    ids=lambda body: body[:30],
)
@EITHER_INSTALL
def test_other_pages_lose_only_their_menu(read, body):
    assert reported(read(MENU + body)) == [("boilerplate", "Home Sport")]


@pytest.mark.parametrize(
    "body",
    [
        f"<header>12 Quay Street</header><main><p>Dear Ann,</p>{TEXT}</main><footer>Yours, Tom</footer>",
        f'<header><h1>Tides</h1><p>Ann Marsh</p></header>{TEXT}<aside>A tip</aside><div id="menu">Soup</div>',
        f'<header><a href="mailto:t@quay.example">Tom</a></header>{TEXT}<p><a href="/a">Map</a></p>{TEXT}<footer>Tom',
        '<ul><li><a href="//a.example">Lamps</a></li><li><a href="//b.example">Oil</a></li></ul>',
    ],
    ids=["letter", "book", "letter with links", "bookmarks"],
)
def test_a_page_from_no_site_loses_nothing(read, body):
    assert read(body).omissions == ()


def test_a_books_title_page_is_no_header_of_a_site(read):
    page = f"<header><h1>Tides</h1><p>Ann Marsh</p></header><h1>Ebb</h1>{TEXT}{MENU}"
    assert reported(read(page, "<title>Tides</title>")) == [("boilerplate", "Home Sport")]


@EITHER_INSTALL
def test_a_long_notice_makes_no_comments_of_a_thread(read):
    page = f'<div role="dialog">{REMARK} {REMARK}</div>{MENU}<div class="comments">{posts("comment")}</div>'
    assert heard(read(page)).count("Ann") == 4


def test_the_sites_headings_are_no_chapters(read):
    article = f"<article><h1>The lamp</h1><h2>Dusk</h2>{TEXT}<h2>Dawn</h2><p>{REMARK}</p></article>"
    document = read(f"<header><h1>News</h1>{MENU}</header>{article}<footer><h2>Quay</h2></footer>", head="")
    assert (document.title, titles(document)) == ("The lamp", ["Dusk", "Dawn"])


def test_nothing_is_fetched(read, monkeypatch):
    opened = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: opened.append(address))
    head = '<link rel="canonical" href="http://news.example/a"><meta http-equiv="refresh" content="0; url=/b">'
    assert (heard(read(f"{MENU}<h1>The lamp</h1>{TEXT}", head)), opened) == (STORY, [])


def test_marked_front_matter_is_left_out_with_its_chapter():
    bodies = {
        "a.xhtml": '<section epub:type="copyright-page"><p>All rights reserved.</p></section>',
        "b.xhtml": '<section epub:type="imprint"><p>Quay Books.</p><p epub:type="dedication">For Ann.</p></section>',
        "c.xhtml": '<h1>One</h1><p epub:type="epigraph">Ebb.</p><p>See the <a epub:type="colophon">colophon</a>.</p>',
        "d.xhtml": '<section role="doc-colophon"><h1>Colophon</h1><p>Set in Garamond.</p></section>',
    }
    book = zipped(epub_files(bodies, {"a.xhtml": "Copyright", "c.xhtml": "One", "d.xhtml": "Colophon"}))
    document = read_document(book, "book.epub")
    assert (heard(document), titles(document)) == ("For Ann. One. Ebb. See the colophon.", ["One"])
    assert document.left_out == {"front_matter": 9}
    assert titles(read_document(book, "book.epub", keep=["front-matter"])) == ["Copyright", "One", "Colophon"]


@pytest.mark.parametrize(("page", "left_out"), [("a.xhtml", {"front_matter": 3}), ("b.xhtml", {})])
def test_a_guide_names_front_matter_but_cannot_take_the_book(page, left_out):
    files = epub_files({"a.xhtml": "<p>All rights reserved.</p>", "b.xhtml": TEXT}, version=2)
    guide = f'<guide><reference type="copyright-page" href="{page}"/></guide></package>'
    files["OEBPS/content.opf"] = files["OEBPS/content.opf"].replace("</package>", guide)
    assert read_document(zipped(files), "book.epub").left_out == left_out
