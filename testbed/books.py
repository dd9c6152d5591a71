"""Builds EPUB, DOCX and PDF files by hand, as their specifications lay them out."""

import io
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

CONTAINER = """<?xml version="1.0"?>
<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>
<rootfile full-path="OEBPS/content.opf" media-type="application/oebps-package+xml"/></rootfiles></container>"""
_WORD_NAMESPACE = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing"'
)

Files = Mapping[str, str | bytes]


def zipped(files: Files) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for path, content in files.items():
            writer.writestr(path, content, zipfile.ZIP_STORED if path == "mimetype" else None)
    return archive.getvalue()


def xhtml(body: str) -> str:
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<html xmlns="http://www.w3.org/1999/xhtml" '
        f'xmlns:epub="http://www.idpf.org/2007/ops"><head><title/></head><body>{body}</body></html>'
    )


def epub_files(
    bodies: Mapping[str, str],
    contents: Mapping[str, str] | None = None,
    *,
    version: int = 3,
    metadata: str = "",
    items: str = "",
) -> dict[str, str | bytes]:
    """`bodies` are the files in reading order, and `contents` maps links to titles. The manifest has another order."""
    links = (contents or {}).items()
    if version == 3:
        entries = "".join(f'<li><a href="{link}">{title}</a></li>' for link, title in links)
        navigation = {"OEBPS/nav.xhtml": xhtml(f'<nav epub:type="toc"><ol>{entries}</ol></nav>')}
        items += '<item id="nav" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>'
    else:
        entries = "".join(
            f'<navPoint><navLabel><text>{title}</text></navLabel><content src="{link}"/></navPoint>'
            for link, title in links
        )
        navigation = {
            "OEBPS/toc.ncx": f'<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/"><navMap>{entries}</navMap></ncx>'
        }
        items += '<item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>'
    ids = {path: f"file{index}" for index, path in enumerate(bodies)}
    for path in reversed(ids):
        items += f'<item id="{ids[path]}" href="{path.replace(" ", "%20")}" media-type="application/xhtml+xml"/>'
    spine = "".join(f'<itemref idref="{name}"/>' for name in ids.values())
    package = (
        f'<package xmlns="http://www.idpf.org/2007/opf" version="{version}.0"><metadata '
        f'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:opf="http://www.idpf.org/2007/opf">{metadata}</metadata>'
        f"<manifest>{items}</manifest><spine>{spine}</spine></package>"
    )
    return {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": CONTAINER,
        "OEBPS/content.opf": package,
        **navigation,
        **{f"OEBPS/{path}": xhtml(body) for path, body in bodies.items()},
    }


def epub_of_chapters(chapters: Mapping[str, str], metadata: str = "") -> bytes:
    """A book with a file for each title and its HTML."""
    paths = {f"{index}.xhtml": title for index, title in enumerate(chapters)}
    bodies = {path: f"<h1>{title}</h1>{chapters[title]}" for path, title in paths.items()}
    return zipped(epub_files(bodies, paths, metadata=metadata))


def word_paragraph(text: str, style: str | None = None, *, then: str = "") -> str:
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f'<w:p>{properties}<w:r><w:t xml:space="preserve">{text}</w:t></w:r>{then}</w:p>'


def word_part(root: str, content: str) -> str:
    return f'<?xml version="1.0" encoding="UTF-8"?><w:{root} {_WORD_NAMESPACE}>{content}</w:{root}>'


def docx(body: str, parts: Files | None = None) -> bytes:
    types = '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>'
    document = word_part("document", f"<w:body>{body}</w:body>")
    return zipped({"[Content_Types].xml": types, "word/document.xml": document, **(parts or {})})


class Printed(NamedTuple):
    """Text on a page of 612 by 792 points, counted from the bottom left. Each letter is 0.6 of `size` wide."""

    text: str
    y: float
    x: float = 72
    size: float = 10


class Bookmark(NamedTuple):
    """An entry of a PDF's outline, and the place that it points to."""

    title: str
    page: int
    y: float


class Picture(NamedTuple):
    """A grey picture in a page's bottom left corner. By default it fills the page, as a scan does."""

    width: float = 612
    height: float = 792


def _drawn(item: Printed | Picture) -> str:
    if isinstance(item, Picture):
        return f"q {item.width} 0 0 {item.height} 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q\n"
    return f"BT /F {item.size} Tf {item.x} {item.y} Td <{item.text.encode('cp1252').hex()}> Tj ET\n"


def pdf(
    pages: Sequence[Sequence[Printed | Picture]],
    bookmarks: Sequence[Bookmark] = (),
    *,
    info: str = "",
    trailer: str = "",
) -> bytes:
    first_page = 6
    first_bookmark = first_page + 2 * len(pages)
    kids = " ".join(f"{first_page + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R/Outlines 5 0 R/Lang(en-GB)>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>",
        f"<<{info}>>",
        f"<</First {first_bookmark} 0 R>>" if bookmarks else "<<>>",
    ]
    for page in pages:
        drawing = "".join(map(_drawn, page))
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream")
    for index, (title, number, y) in enumerate(bookmarks, start=1):
        following = f"/Next {first_bookmark + index} 0 R" if index < len(bookmarks) else ""
        objects.append(f"<</Title({title})/Parent 5 0 R/Dest[{first_page + 2 * number} 0 R/XYZ 0 {y} 0]{following}>>")
    return _pdf_file(objects, trailer)


def _pdf_file(objects: Sequence[str], trailer: str = "") -> bytes:
    """Each character of `objects` is one byte. The first object is the catalog, and the fourth has the metadata."""
    file = io.StringIO(newline="")
    file.write("%PDF-1.4\n")
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        table += f"{file.tell():010} 00000 n \n"
        file.write(f"{number} 0 obj\n{content}\nendobj\n")
    file.write(
        f"{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R/Info 4 0 R{trailer}>>\nstartxref\n{file.tell()}\n%%EOF"
    )
    return file.getvalue().encode("latin-1")


def unclosed_html(tags: int = 2_000, paragraphs: int = 20_000) -> bytes:
    """A page of 101 kB that takes gigabytes to parse: HTML opens every unclosed tag again in each paragraph."""
    unclosed = "".join(f"<b id={number}>" for number in range(tags))
    return f"<!DOCTYPE html><p>{unclosed}{'<p>x' * paragraphs}".encode()


def tiny_paragraph_epub(paragraphs: int = 3_900_000) -> bytes:
    """A book of 46 kB whose one file unpacks to 31 MB of paragraphs with a letter each."""
    return zipped(epub_files({"text.xhtml": "<p>x</p>" * paragraphs}))


def swelling_pdf(words: int = 2_800_000) -> bytes:
    """A PDF of 218 kB whose one page unpacks to 90 MB of commands, each of which prints a letter."""
    drawing = zlib.compress(b"BT /F 10 Tf 72 700 Td (a) Tj ET\n" * words).decode("latin-1")
    return _pdf_file(
        [
            "<</Type/Catalog/Pages 2 0 R>>",
            "<</Type/Pages/Kids[5 0 R]/Count 1/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>>>",
            "<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>",
            "<<>>",
            "<</Type/Page/Parent 2 0 R/Contents 6 0 R>>",
            f"<</Length {len(drawing)}/Filter/FlateDecode>>\nstream\n{drawing}\nendstream",
        ]
    )
