import pickle

import pytest

from testbed.books import epub_files, xhtml, zipped
from tests.documents.support import chapter_texts, heard, refusal, reported, speech_and_pauses, titles
from tts_server.audio.cover import Cover
from tts_server.documents import read_document

JPEG = b"\xff\xd8\xff\xe0 a picture"
BODIES = {
    "z title.xhtml": "<p>Low Water</p>",
    "b.xhtml": '<p>Out.</p><div id="two"><p><span epub:type="pagebreak">9</span></p><p>In.</p></div>',
    "a.xhtml": "<p>Gone.</p>",
}
CONTENTS = {"b.xhtml": "Ebb", "b.xhtml#two": "Flow", "a.xhtml": "Salt &amp; Tar"}
CHAPTERS = {"Ebb": "Out.", "Flow": "In.", "Salt & Tar": "Gone."}
NAMES = "<dc:title>Low Water</dc:title><dc:language>en-GB</dc:language><dc:creator>Ann Marsh</dc:creator>"
BY_VERSION = {
    2: {
        "metadata": NAMES + '<dc:creator opf:role="ill">Bo</dc:creator><meta name="cover" content="c"/>',
        "items": '<item id="c" href="art/front.jpg" media-type="image/jpeg"/>',
    },
    3: {
        "metadata": NAMES + '<dc:creator id="b">Bo</dc:creator><meta refines="#b" property="role">ill</meta>',
        "items": '<item id="c" href="art/front.jpg" media-type="image/jpeg" properties="cover-image"/>',
    },
}


def files(version=3):
    return epub_files(BODIES, CONTENTS, version=version, **BY_VERSION[version]) | {"OEBPS/art/front.jpg": JPEG}


def read(book, **choice):
    return read_document(zipped(book), "book.epub", **choice)


def edited(book, path, old, new):
    assert old in book[path]
    return book | {path: book[path].replace(old, new)}


def encryption(algorithm, path):
    return {
        "META-INF/encryption.xml": f"""<encryption xmlns:e="http://www.w3.org/2001/04/xmlenc#"><e:EncryptedData>
        <e:EncryptionMethod Algorithm="{algorithm}"/><e:CipherData><e:CipherReference URI="{path}"/></e:CipherData>
        </e:EncryptedData></encryption>"""
    }


@pytest.mark.parametrize("version", [2, 3])
def test_a_book(version):
    document = read(files(version))
    assert (document.title, document.author, document.language) == ("Low Water", "Ann Marsh", "en-GB")
    assert document.cover == Cover(JPEG, "image/jpeg")
    assert speech_and_pauses(document) == ["Low Water.", 2, "Out.", 2, "In.", 2, "Gone."]
    assert chapter_texts(document) == CHAPTERS
    assert pickle.loads(pickle.dumps(document)) == document


def test_chosen_chapters_have_no_silence_around_them():
    assert speech_and_pauses(read(files(), chapters="1,3")) == ["Out.", 2, "Gone."]


@pytest.mark.parametrize(
    "resave",
    [
        lambda book: dict(reversed(book.items())),
        lambda book: {f"My Book/{path}": content for path, content in book.items()},
        lambda book: {path.replace("/", "\\"): content for path, content in book.items()},
        lambda book: {path.replace("b.xhtml", "B.XHTML"): content for path, content in book.items()},
        lambda book: book | {"OEBPS/a.xhtml": book["OEBPS/a.xhtml"].replace("UTF-8", "UTF-16").encode("utf-16")},
        lambda book: edited(book, "OEBPS/a.xhtml", "</p>", "<br>"),
        lambda book: edited(book, "OEBPS/content.opf", "<manifest>", "<manifest> R & D"),
        lambda book: book | encryption("http://www.idpf.org/2008/embedding", "OEBPS/font"),
    ],
    ids=[
        "reordered",
        "in a folder",
        "backslashes",
        "other case",
        "UTF-16",
        "not XML",
        "bare ampersand",
        "scrambled font",
    ],
)
def test_a_carelessly_made_book_reads_the_same(resave):
    assert read(resave(files())) == read(files())


@pytest.mark.parametrize("picture", [b"GIF89a", None])
def test_a_cover_that_cannot_be_used_is_no_reason_to_refuse(picture):
    book = {path: content for path, content in (files() | {"OEBPS/art/front.jpg": picture}).items() if content}
    assert read(book).cover is None


def nested(*groups):
    lists = (
        f"<li>{label}<ol>{''.join(f'<li>{entry}</li>' for entry in entries)}</ol></li>" for label, entries in groups
    )
    bodies = {"t.xhtml": "".join(f'<p id="{name}">{name}</p>' for name in "abcdef")}
    return epub_files(bodies) | {"OEBPS/nav.xhtml": xhtml(f'<nav epub:type="toc"><ol>{"".join(lists)}</ol></nav>')}


def link(anchor, title):
    return f'<a href="t.xhtml#{anchor}">{title}</a>'


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (link("a", "Part I"), link("d", "Part II"), ["Part I", "Ebb", "Flow", "Part II", "Salt"]),
        (link("a", "Chapter 1"), link("d", "Chapter 2"), ["Chapter 1", "Chapter 2"]),
        ("<span>Ann</span>", "<span>Bo</span>", ["Ebb", "Flow", "Salt"]),
    ],
)
def test_the_level_of_the_chapters_in_nested_contents(first, second, expected):
    book = nested((first, [link("b", "Ebb"), link("c", "Flow")]), (second, [link("e", "Salt")]))
    assert titles(read(book)) == expected


def test_notes_in_a_file_of_their_own_are_no_chapter():
    bodies = {
        "text/a.xhtml": '<p>Out.<a href="../notes.xhtml#n"><sup>1</sup></a></p>',
        "notes.xhtml": '<h1>Notes</h1><p id="n">1. Far out.</p>',
    }
    book = epub_files(bodies, {"text/a.xhtml": "Ebb", "notes.xhtml": "Notes"})
    assert (heard(read(book)), titles(read(book))) == ("Out.", ["Ebb"])
    assert titles(read(book, keep=["notes"])) == ["Ebb", "Notes"]


@pytest.mark.parametrize("tag", ["h1", "p"])
def test_headings_that_link_back_to_the_contents_are_read(tag):
    names = {f"{name}.xhtml": name for name in ("Ebb", "Flow", "Salt")}
    contents = "<h1>Contents</h1>" + "".join(f'<p><a href="{path}">{name}</a></p>' for path, name in names.items())
    bodies = {path: f'<{tag}><a href="toc.xhtml">{name}</a></{tag}><p>So.</p>' for path, name in names.items()}
    document = read(epub_files({"toc.xhtml": contents} | bodies, {"toc.xhtml": "Contents"} | names))
    assert chapter_texts(document) == {name: f"{name}. So." for name in names.values()}


def test_a_chapter_may_open_with_what_is_left_out():
    bodies = {"a.xhtml": "<nav>Next</nav><p>Out.</p>", "b.xhtml": "<nav>Back</nav><p>In.</p>"}
    document = read(epub_files(bodies, {"a.xhtml": "Ebb", "b.xhtml": "Flow"}))
    assert chapter_texts(document) == {"Ebb": "Out.", "Flow": "In."}


def test_gutenberg_s_header_and_licence():
    bodies = {
        "a.xhtml": "<p>Free for anyone.</p><div>*** START OF THE PROJECT GUTENBERG EBOOK X ***</div><p>Out.</p>",
        "b.xhtml": "<div>*** END OF THE PROJECT GUTENBERG EBOOK X ***</div><h2>Licence</h2><p>Terms.</p>",
    }
    document = read(epub_files(bodies))
    assert (heard(document), document.left_out) == ("Out.", {"gutenberg": 19})


def test_reading_opens_no_other_file(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("swordfish")
    entity = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    book = edited(files(), "OEBPS/content.opf", "<package", f"{entity}<package")
    book = edited(book, "OEBPS/content.opf", "Low Water", "Low Water &e;")
    book = edited(book, "OEBPS/a.xhtml", "Gone.", f'Gone.<iframe src="{secret.as_uri()}"/>')
    document = read(book)
    assert "swordfish" not in f"{document.title} {document.text}"
    outside = edited(files(), "OEBPS/content.opf", '"a.xhtml"', f'"../../../../../..{secret}"')
    assert "is missing" in refusal(zipped(outside), "book.epub").message


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped(files() | encryption("http://www.w3.org/2001/04/xmlenc#aes128-cbc", "OEBPS/a.xhtml")), "DRM"),
        (zipped(files())[:-200], "damaged EPUB"),
        (zipped(files() | {"OEBPS/content.opf": ""}), "not XML"),
        (zipped({path: content for path, content in files().items() if path != "OEBPS/a.xhtml"}), "a.xhtml is missing"),
        (zipped({"mimetype": "application/epub+zip"}), "container.xml is missing"),
        (zipped(epub_files({"a.xhtml": '<img src="page.png"/>'})), "no text"),
        (b"", "damaged EPUB"),
        (b"<!DOCTYPE html><title>Not found</title>", "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(data, cause):
    error = refusal(data, "book.epub")
    assert cause in error.message
    assert error.code == "unsupported_file"


def test_a_file_outside_the_main_text_is_read_unless_a_mark_leads_to_it():
    bodies = {"a.xhtml": '<p>Out.<a href="c.xhtml">*</a></p>', "b.xhtml": "<p>Gone.</p>", "c.xhtml": "<p>Far.</p>"}
    book = epub_files(bodies, {"a.xhtml": "Ebb", "b.xhtml": "Epilogue"})
    for name in ("file1", "file2"):
        book = edited(book, "OEBPS/content.opf", f'idref="{name}"', f'idref="{name}" linear="no"')
    assert chapter_texts(read(book)) == {"Ebb": "Out.", "Epilogue": "Gone."}
    assert [(each.place, each.text) for each in read(book).omissions] == [("a.xhtml, in “Ebb”", "* Far.")]


def test_a_file_that_is_not_in_the_reading_order_is_reported():
    book = edited(files(), "OEBPS/content.opf", '<itemref idref="file2"/>', "")
    assert ("hidden", "Gone.") in reported(read(book))


def test_a_deeper_entry_that_leads_to_the_top_of_a_file_is_a_chapter():
    bodies = {f"{name}.xhtml": f'<p id="top">{name}</p><p id="end">So.</p>' for name in "abc"}
    deeper = {"b.xhtml#top": "First", "c.xhtml#top": "Salt", "c.xhtml#end": "Last"}
    inner = "".join(f'<li><a href="{href}">{title}</a></li>' for href, title in deeper.items())
    entries = f'<li><a href="a.xhtml">Ebb</a></li><li><a href="b.xhtml">Flow</a><ol>{inner}</ol></li>'
    book = epub_files(bodies) | {"OEBPS/nav.xhtml": xhtml(f"<nav><ol>{entries}</ol></nav>")}
    assert titles(read(book)) == ["Ebb", "Flow", "Salt"]


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        (".b { display: none }", "A. C."),
        ("/* .a {display:none} */ p.b{ DISPLAY : none !important } #b { display: block }", "A. C."),
        ("#b { display: block } p.b { display: none }", "A. B. C."),
        (".b { display: none } .b { display: block }", "A. B. C."),
        ("p + p, x:unknown(y) { visibility: hidden }", "A."),
        ("p { display: none }", "A."),
        ('@namespace epub "x"; [epub|type~="z"] { display: none }', "A. B."),
        (
            "@media print, amzn-mobi { .b { display: none } } @media (max-width: 9em) { p { display: none } }",
            "A. B. C.",
        ),
        ('@font-face { src: url("a;}") } @media screen { .b { display: none } }', "A. C."),
        ('@import url("more.css");', "A. C."),
        (".b::before, .b:hover { display: none } body { display: none }", "A. B. C."),
    ],
)
def test_a_book_is_read_as_its_styles_show_it(sheet, expected):
    body = '<p style="display: block">A.</p><p class="b" id="b">B.</p><p epub:type="z">C.</p>'
    link = '<link rel="stylesheet" href="css/book.css"/>'
    book = edited(epub_files({"a.xhtml": body}), "OEBPS/a.xhtml", "<title/>", link)
    document = read(book | {"OEBPS/css/book.css": sheet, "OEBPS/css/more.css": '@import "book.css"; .b{display:none}'})
    hidden = " ".join(word for word in ("B.", "C.") if word not in expected)
    assert (heard(document), reported(document)) == (expected, [("hidden", hidden)] if hidden else [])
