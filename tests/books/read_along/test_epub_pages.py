"""Read-along books of EPUBs, which keep their look."""

import hashlib
from dataclasses import replace
from itertools import cycle

import pytest

from testbed.books import epub_files, epub_of_chapters, zipped
from tests.books.read_along.support import PNG, epubcheck, shown
from tts_server.audio.cover import Cover
from tts_server.documents import read_document

pytestmark = pytest.mark.slow

NOTE = '<a epub:type="noteref" href="#n">1</a>'
# Each page as it is to be written. Without the braces, it is the source.
PAGES = [
    "<p>{One ends.} {Two <b>leans <i>on</i></b>!} {“Three,” she said.}</p>",
    "<p>{It was} <em>{late.} {Too late}</em> {for tea.}</p>",
    '<p>{<span class="initial">T</span>he tide is out.} {Go.}</p>',
    f'<p>{{It sank{NOTE} at noon.}} {{Odd.}}</p><aside epub:type="footnote" id="n"><p>It sank at noon.</p></aside>',
    '<p hidden="">Twice.</p><p>{Twice.}</p>',
    '<p>{The keeper} <span class="footnote">who was never named</span> {left.}</p>',
    '<p>{A lan<span epub:type="pagebreak">12</span>tern burns.}</p>',
    "<ol><li>{Trim it.}</li><li>{Fill it.}</li></ol>",
    "<p>{Before <!-- a comment -->and\xa0after, soft\xadly.}</p>",
    "<p>{Low <ruby>tide<rt>tyde</rt></ruby> now.} {Yes.}</p>",
]


def epub(body, head="", **choice):
    files = epub_files({"a.xhtml": body})
    files["OEBPS/a.xhtml"] = files["OEBPS/a.xhtml"].replace("</head>", f"{head}</head>")
    return read_document(zipped(files), "a.epub", **choice)


def unmarked(page):
    return page.replace("{", "").replace("}", "")


@pytest.mark.parametrize("page", PAGES)
async def test_only_spans_are_added(read_along, page):
    assert (await read_along(epub(unmarked(page)))).markup(0) == page


async def test_each_clip_holds_the_words_that_it_highlights(read_along):
    body = (
        unmarked("".join(PAGES[:3]))
        + '<table><tr><td>Ann</td><td>ten</td></tr></table><img src="a.png" alt="A red boat"/>'
    )
    book = await read_along(epub(body))
    assert book.highlights[-2:] == ["Ann ten", "A red boat"]
    book.check_audio()


async def test_an_element_that_a_style_finds_by_its_place_stays_there(read_along):
    page = '<p>{Go} <span class="red">red</span> {and <i>on</i>.} {Next.}</p>'
    book = await read_along(epub(unmarked(page), "<style>p > span.red, b + i { color: red }</style>"))
    assert book.markup(0) == page
    book.check_audio()


async def test_a_page_that_is_no_xml_is_read_as_a_browser_reads_it(read_along):
    book = await read_along(epub("<p class=a>Salt & pepper&nbsp;go.<br><o:p>Next <b>one.</p>"))
    assert book.highlights == ["Salt & pepper go.", "Next one."]


@pytest.mark.parametrize("chapters", ["1", "2", "1,3"])
async def test_chapters_that_were_not_read_stay_as_they_were(read_along, chapters):
    files = epub_files(
        {f"{name}.xhtml": "<h1>Tide</h1><p>It turns. The end.</p>" for name in "abc"},
        {f"{name}.xhtml": "Tide" for name in "abc"},
    )
    book = await read_along(read_document(zipped(files), "a.epub", chapters=chapters))
    for number, name in enumerate("abc", 1):
        path = f"OEBPS/{name}.xhtml"
        assert [clip.text for clip in book.clips if clip.page == path] == ["Tide", "It turns.", "The end."] * (
            str(number) in chapters
        )
        assert (book.zip.read(path).decode() == files[path]) == (str(number) not in chapters)


async def test_notes_that_are_kept_are_highlighted(read_along):
    body = f'<p>It sank.{NOTE}</p><aside epub:type="footnote" id="n"><p>At noon.</p></aside>'
    book = await read_along(epub(body, keep=["notes"]))
    assert book.highlights[-1] == "At noon."


BODY = (
    '<p><span class="initial">T</span>he <i>Gull</i> sank. It rained. It was dark on the <a href="#x">quay.</a></p>'
    f'<p id="x">Nobody{NOTE} came home.</p><aside epub:type="footnote" id="n"><p>A note.</p></aside>'
)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Gull", "Tern", "<i>Tern</i> sank.}"),
        ("The Gull", "Some Gull", '<span class="initial">S</span>ome <i>Gull</i>'),
        ("rained.", "rained hard, & long!", "{It rained hard, &amp; long!} {It was"),
        ("was dark on", "was on", "{It was  on the"),
        ("It rained. ", "", "sank.} It rained. {It was dark"),
        ("It rained.", "It hailed. It <laugh> snowed. [pause 1s]", "{It hailed.} {It snowed.} {It was dark"),
        ("quay.", "quay. All slept.", "quay.</a>} {All slept.}</p>"),
        ("The Gull", "Look. The Gull", '<p>{Look.} {<span class="initial">T</span>he'),
        ("Nobody came", "Few ever came", f"{{Few ever{NOTE} came home.}}"),
        ("Nobody came home.", "", f'<p id="x">Nobody{NOTE} came home.</p>'),
        ("rained.", "\\<b>rained\\</b>.", "{It &lt;b&gt;rained&lt;/b&gt;.}"),
    ],
)
async def test_the_page_follows_a_redo(read_along, old, new, expected):
    book = await read_along(epub(BODY), {old: new})
    assert expected in book.markup(0)
    for clip in book.clips:
        for mark in clip.element.findall("{*}a[@href='#n']"):
            mark.text = ""
    book.check_audio()


async def test_an_added_paragraph_joins_no_heading(read_along):
    document = epub("<h1>Ebb</h1><p>Out.</p><h1>Flow</h1><p>In.</p>")
    book = await read_along(document, {"Out.": "First.\n\nOut.\n\nLast."})
    assert book.markup(0) == "<h1>{Ebb}</h1><p>{First.} {Out.} {Last.}</p><h1>{Flow}</h1><p>{In.}</p>"


async def test_a_corrected_heading_renames_its_chapter(read_along):
    source = epub_of_chapters({"Eb": "<p>Out.</p>", "Flow": "<p>In.</p>"})
    book = await read_along(read_document(source, "a.epub"), {"Eb": "Ebb"})
    assert book.highlights == ["Ebb", "Out.", "Flow", "In."]
    assert [*map(shown, book.tree("OEBPS/nav.xhtml").iterfind(".//{*}a"))] == ["Ebb", "Flow"]


IDENTIFIER = "urn:uuid:0d5f1c52-6f0e-4b53-9a43-3f3f6c1b7a10"
OLD_PAGE = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.1//EN" "http://www.w3.org/TR/xhtml11/DTD/xhtml11.dtd">
<html xmlns="http://www.w3.org/1999/xhtml" xml:lang="en"><head profile="http://example.com/p"><title></title>
<meta http-equiv="Content-Type" content="application/xhtml+xml; charset=ISO-8859-1"/>
<meta http-equiv="Content-Style-Type" content="text/css"/><meta name="id" scheme="ISBN" content="1"/>
<link rel="stylesheet" type="text/css" charset="utf-8" href="../book.css"/></head><body>{}</body></html>"""
OLD_BODIES = {
    "cover.xhtml": '<div><svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
    'version="1.1" viewBox="0 0 1 1"><image width="1" height="1" xlink:href="../cover.png"/></svg></div>',
    "ébb.xhtml": '<h1>Ebb</h1><p id="p1">The caf\xe9&nbsp;is <big>big</big> &mdash; <tt>very</tt>. '
    'Ask <acronym title="Sea">SEA</acronym>.<a id="top" name="top" shape="rect"></a></p><h2 id="low">Low</h2>'
    '<table border="2" cellpadding="3" cellspacing="0" width="90%" summary="Tides" frame="box"><col width="40"/>'
    '<tfoot><tr><td>Sum</td></tr></tfoot><tbody><tr valign="top"><td align="right" abbr="h">High</td></tr></tbody>'
    '</table><p><img src="../cover.png" alt="" width="50%" longdesc="aside.xhtml"/></p>',
    "aside.xhtml": "<p>An aside.</p>",
}
OLD_PACKAGE = f"""<package xmlns="http://www.idpf.org/2007/opf" version="2.0" unique-identifier="id">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:opf="http://www.idpf.org/2007/opf">
<dc:identifier id="id" opf:scheme="UUID">{IDENTIFIER}</dc:identifier><dc:title>Tides</dc:title>
<dc:language>en</dc:language><dc:creator opf:role="aut" opf:file-as="Lee, Ann">Ann Lee</dc:creator>
<dc:creator opf:role="ill">Cy Roe</dc:creator><dc:subject/><dc:date opf:event="conversion">2020</dc:date>
<dc:date opf:event="publication">1901</dc:date><meta name="cover" content="art"/></metadata><manifest>
<item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>
<item id="art" href="cover.png" media-type="image/png"/><item id="css" href="book.css" media-type="text/css"/>
<item id="fonts" href="font.css" media-type="text/css"/>
<item id="font" href="font.otf" media-type="application/vnd.ms-opentype"/>
<item id="a" href="Text/cover.xhtml" media-type="application/xhtml+xml"/>
<item id="b" href="Text/%C3%A9bb.xhtml" media-type="application/xhtml+xml"/>
<item id="c" href="Text/aside.xhtml" media-type="application/xhtml+xml"/></manifest>
<spine toc="ncx"><itemref idref="a"/><itemref idref="b"/><itemref idref="c" linear="no"/></spine>
<guide><reference type="cover" title="Cover" href="Text/cover.xhtml"/></guide></package>"""
NCX = f"""<!DOCTYPE ncx PUBLIC "-//NISO//DTD ncx 2005-1//EN" "http://www.daisy.org/z3986/2005/ncx-2005-1.dtd">
<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/" version="2005-1"><head><meta name="dtb:uid" content="{IDENTIFIER}"/>
</head><docTitle><text>Tides</text></docTitle><navMap><navPoint id="a" playOrder="1">
<navLabel><text>Ebb</text></navLabel><content src="Text/%C3%A9bb.xhtml"/><navPoint id="b" playOrder="3">
<navLabel><text>Low</text></navLabel><content src="Text/%C3%A9bb.xhtml#low"/></navPoint></navPoint></navMap>
<pageList><pageTarget id="p" type="normal" value="1" playOrder="2"><navLabel><text>1</text></navLabel>
<content src="Text/%C3%A9bb.xhtml#p1"/></pageTarget></pageList></ncx>"""
STYLE = "@import url(font.css); h2 { direction: rtl; unicode-bidi: embed; flex-direction: row }"
KEY = hashlib.sha1(IDENTIFIER.encode()).digest()
KEPT = {
    "OEBPS/cover.png": PNG,
    "OEBPS/font.css": b"@font-face { font-family: Own; src: url(font.otf) } p { font-family: Own }",
    "OEBPS/font.otf": bytes(byte ^ key for byte, key in zip(b"OTTO" + bytes(60), cycle(KEY))),
    "META-INF/encryption.xml": b"""<encryption xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
<EncryptedData xmlns="http://www.w3.org/2001/04/xmlenc#"><EncryptionMethod Algorithm="http://www.idpf.org/2008/embedding"/>
<CipherData><CipherReference URI="OEBPS/font.otf"/></CipherData></EncryptedData></encryption>""",
}


def old_book(folder="", bodies=OLD_BODIES):
    start = {path: content for path, content in epub_files({}).items() if not path.startswith("OEBPS")}
    pages = {f"OEBPS/Text/{name}": OLD_PAGE.format(body).encode("latin-1") for name, body in bodies.items()}
    files = start | {"OEBPS/content.opf": OLD_PACKAGE, "OEBPS/toc.ncx": NCX, "OEBPS/book.css": STYLE} | pages | KEPT
    return read_document(zipped({folder + path: content for path, content in files.items()}), "old.epub")


async def test_an_epub_2_becomes_an_epub_3_with_its_look(read_along):
    book = await read_along(old_book("Zipped by hand/"))
    assert {path: book.zip.read(path) for path in KEPT} == KEPT
    assert [book.tags(name) for name in ("identifier", "creator", "date")] == [
        [IDENTIFIER],
        ["Ann Lee", "Cy Roe"],
        ["1901"],
    ]
    assert book.having("cover-image") == ["OEBPS/cover.png"]
    assert book.highlights[:3] == ["Ebb", "The café is big — very.", "Ask SEA."]
    assert '<span style="font-size: larger">big</span>' in book.markup(1)
    assert '<td style="text-align: right; padding: 3px">' in book.markup(1)
    assert book.body(1).find("{*}h2").get("dir") == "rtl"
    assert book.zip.read("OEBPS/book.css").split(b"{")[1].split() == [b"flex-direction:", b"row", b"}"]
    contents, pages = book.tree(*book.having("nav")).iterfind(".//{*}nav")
    assert (shown(contents.find("{*}ol/{*}li/{*}ol")), shown(pages)) == ("Low", "1")
    book.check_audio()


async def test_old_sizes_bullets_margins_and_lines_become_styles(read_along):
    """The values are those of the section "Rendering" of the HTML standard."""
    body = (
        '<p><font size="5">Big</font> <font size="-1">small</font> <font size="+9">huge</font>.</p><hr size="4"/>'
        '<ul type="Square"><li type="I">One.</li></ul><p><img src="../cover.png" alt="" hspace="6" vspace="2"/></p>'
        '<table frame="hsides" rules="rows"><tr><td>High</td></tr></table>'
    )
    page = (await read_along(old_book(bodies=OLD_BODIES | {"ébb.xhtml": body}))).body(1)
    assert [node.get("style") for node in page.iter() if node.get("style")] == [
        *("font-size: x-large", "font-size: small", "font-size: xxx-large", "height: 4px"),
        *("list-style-type: square", "list-style-type: upper-roman"),
        "margin-left: 6px; margin-right: 6px; margin-top: 2px; margin-bottom: 2px",
        "border-collapse: collapse; border-style: outset hidden outset hidden",
        *("border-top: 1px solid; border-bottom: 1px solid", "border-style: none"),
    ]


async def test_a_read_along_book_gets_new_overlays_and_the_users_tags(read_along, tmp_path):
    """Its source is the upgraded EPUB 2, so this one run of epubcheck validates that too."""
    first = await read_along(replace(old_book(), narrator="Bob"))
    cover = Cover.of(PNG + b"\0")
    document = read_document((tmp_path / "book.epub").read_bytes(), "again.epub")
    book = await read_along(replace(document, title="Neap", author="Di Fox", narrator="Eve", cover=cover), voice="leo")
    assert sorted(book.highlights) == sorted(first.highlights)
    assert book.markup(1).replace("read-along-2/", "") == first.markup(1)
    assert not [
        path for path in book.zip.namelist() if path.endswith((".mp3", ".smil")) and path in first.zip.namelist()
    ]
    assert [book.tags(name) for name in ("title", "creator", "contributor")] == [
        ["Neap"],
        ["Di Fox", "Cy Roe"],
        ["Eve"],
    ]
    assert book.meta("media:narrator") == ["Eve"]
    (path,) = book.having("cover-image")
    assert book.zip.read(path) == cover.data
    link = book.body(0).find(".//{*}image").get("{http://www.w3.org/1999/xlink}href")
    assert book.locate(link, "OEBPS/Text/cover.xhtml") == path
    assert epubcheck(tmp_path / "book.epub") == []
