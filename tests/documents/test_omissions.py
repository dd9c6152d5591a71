"""Every word of a file is either spoken or reported."""

import itertools
import random
import re

import pytest

from testbed.books import Printed, docx, epub_files, pdf, word_paragraph, zipped
from tests.documents.support import heard
from tts_server.documents import read_document
from tts_server.documents.omissions import MAX_CHARACTERS_OF_A_KIND, MAX_OMISSIONS_OF_A_KIND

# Each @ becomes a word that is nowhere else in the file, and each % another of the forms.
HTML = """<p>@ %</p> | <h2>@</h2> | <div hidden="">%</div> | <nav>@ %</nav> | <aside epub:type="footnote">@ %</aside>
| <ol><li>@</li><li>%</li></ol> | <img alt="@"/> | <img src="@.png"/> | <table><tr><td>@</td><td>%</td></tr></table>
| <math><mroot><mi>@</mi><mi>@</mi></mroot></math> | <math><mi>@</mi></math> | <ruby>@ <rt>@</rt></ruby> | @<br/>@
| <b style="display:block">@ %</b> | <video>@</video> | <svg><title>@</title><text>@</text></svg> | <hr/> | <i>*@*</i>
| <a href="#x">@</a> | <a role="doc-backlink">@</a> | <pre>(@)\n[@]</pre> | <div class="poem">% %</div>
| <sup>@</sup>"""
MARKDOWN = """@ @. | # @ | *@.* | (@) | <!-- @ --> | <p hidden>@</p> | [^1]: @ | [Footnote 2: @] | - @\n- @ | @\n@ @\n@
| Contents\n\n@ ..... 1\n@ ..... 2 | ```\n@\n``` | ![@](a.png) | <think>@</think> | <script>@</script> | > @ | [@]
| *** START OF THE PROJECT GUTENBERG EBOOK @ *** | *** END OF THE PROJECT GUTENBERG EBOOK @ ***"""
WORD = """<w:r><w:t>@ </w:t></w:r> | <w:del><w:r><w:delText>@ </w:delText></w:r></w:del> | <w:ins>%</w:ins>
| <w:r><w:rPr><w:vanish/></w:rPr><w:t>@ </w:t></w:r> | <m:oMath><m:r><m:t>@</m:t></m:r></m:oMath> | <w:dir>%</w:dir>
| <m:oMath><m:acc><m:e><m:r><m:t>@</m:t></m:r></m:e></m:acc></m:oMath> | <w:fldSimple>%</w:fldSimple>
| <w:r><w:drawing><wp:docPr descr="@"/></w:drawing></w:r> | <w:sdt><w:sdtContent>%</w:sdtContent></w:sdt>
| <w:r><w:pict><w:txbxContent><w:p>%</w:p></w:txbxContent></w:pict></w:r>
| <w:r><w:ruby><w:rt><w:r><w:t>@</w:t></w:r></w:rt><w:rubyBase>%</w:rubyBase></w:ruby></w:r>"""
PDF = "@ @ @ @ @ @ | @ @. | Figure 1: @ | 1 @ | @ ..... 3 | Contents | 12 @ 4.5"
WORD_OF_THE_FILE = re.compile("zu[a-j]{3}o")


def as_pdf(parts, chance):
    lines = [Printed(part, 760 - 20 * (row % 8), size=chance.choice([8, 10, 10, 14])) for row, part in enumerate(parts)]
    return pdf([lines[start : start + 8] for start in range(0, len(lines), 8)])


FORMATS = {
    "epub": (HTML, lambda parts, _: zipped(epub_files({"a.xhtml": " ".join(["<p>So.</p>", *parts])}))),
    "md": (MARKDOWN, lambda parts, _: "\n\n".join(parts).encode()),
    "docx": (WORD, lambda parts, _: docx("".join(word_paragraph("So ", then=part) for part in parts))),
    "pdf": (PDF, as_pdf),
}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("seed", range(4))
def test_each_word_is_spoken_or_reported_once(suffix, seed):
    chance, (written, build) = random.Random(seed), FORMATS[suffix]
    forms = re.split(r"\s\| ", written)
    words = (f"zu{''.join(letters)}o" for letters in itertools.product("abcdefghij", repeat=3))

    def part(_=None):
        return re.sub("%", part, re.sub("@", lambda _: next(words), chance.choice(forms)))

    parts = [part() for _ in range(30)]
    document = read_document(build(parts, chance), f"book.{suffix}")
    found = " ".join([heard(document), *(omission.text for omission in document.omissions)])
    assert sorted(WORD_OF_THE_FILE.findall(found.lower())) == sorted(WORD_OF_THE_FILE.findall(" ".join(parts)))


def test_the_report_of_a_huge_document_is_bounded_and_still_counts_all():
    text = "".join(f"Go.\n\n[^{number}]: {'far ' * 49}\n\n" for number in range(300)) + "Stop. <!-- Cut this? -->"
    *notes, comment = read_document(text.encode(), "book.md").omissions
    assert (len(notes), sum(each.words for each in notes)) == (MAX_OMISSIONS_OF_A_KIND, 300 * 50)
    assert MAX_CHARACTERS_OF_A_KIND / 2 < sum(len(each.text) for each in notes) <= MAX_CHARACTERS_OF_A_KIND
    assert (notes[0].place, notes[-1].place) == ("line 3", "101 more places, from line 799 to line 1199")
    assert (comment.place, comment.text) == ("line 1201", "Cut this?")
