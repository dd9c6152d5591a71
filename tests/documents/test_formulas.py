"""Formulas in MathML and in Word. The expected words are model-labelled."""

import re

import pytest

from testbed.books import docx, word_paragraph
from tests.documents.support import book_of, reported, words_in
from tests.text.reading import said
from tts_server.documents import read_document


def tokens(text):
    """MathML in which `{x + 1}` stands for those tokens."""

    def element(token):
        name = "mn" if token[0].isdigit() else "mi" if token.isalpha() else "mo"
        return f"<{name}>{token}</{name}>"

    return re.sub(r"\{(.*?)\}", lambda row: f"<mrow>{''.join(map(element, row[1].split()))}</mrow>", text)


def runs(text):
    """OMML in which `{x+1}` stands for a run of that text."""
    return re.sub(r"\{(.*?)\}", r"<m:r><m:t>\1</m:t></m:r>", re.sub(r"<(/?)", r"<\1m:", text))


def in_epub(formula, attributes=""):
    return book_of(f"<p>So <math{attributes}>{tokens(formula)}</math> holds.</p>")


def in_word(formula):
    more = f'<m:oMath>{runs(formula)}</m:oMath><w:r><w:t xml:space="preserve"> holds.</w:t></w:r>'
    return read_document(docx(word_paragraph("So ", then=more)), "a.docx")


def words_of(document):
    return " ".join(words_in(said(document.text, manuscript=True))[1:-1])


@pytest.mark.parametrize(
    ("mathml", "omml", "expected"),
    [
        ("<mfrac>{1}{2}</mfrac>", "<f><num>{1}</num><den>{2}</den></f>", "one half"),
        ("<mfrac>{5}{17}</mfrac>", "<f><num>{5}</num><den>{17}</den></f>", "five divided by seventeen"),
        ("{A = π}<msup>{r}{2}</msup>", "{A=π}<sSup><e>{r}</e><sup>{2}</sup></sSup>", "A equals pi r squared"),
        ("<msup>{2}{n}</msup>", "<sSup><e>{2}</e><sup>{n}</sup></sSup>", "two to the power of n"),
        ("<msqrt>{𝑥}</msqrt>", "<rad><deg/><e>{x}</e></rad>", "the square root of x"),
        ("<msub>{x}{1}</msub>{- 3}", "<sSub><e>{x}</e><sub>{1}</sub></sSub>{-3}", "x one minus three"),
        ("<mfrac>{1}{2}</mfrac>{m v}", "<f><num>{1}</num><den>{2}</den></f>{mv}", "one half times m v"),
        ("{3 . 5}", "{3.5}", "three point five"),
        ("<msup>{90}{∘}</msup>", "<sSup><e>{90}</e><sup>{∘}</sup></sSup>", "ninety degrees"),
        ("{y = - 2 m}", "{y=-2m}", "y equals minus two times m"),
        ("{3}<mfenced>{x + 1}</mfenced>", "{3}<d><e>{x+1}</e></d>", "three times x plus one"),
    ],
)
def test_a_simple_formula_is_said(mathml, omml, expected):
    for document in (in_epub(mathml), in_word(omml)):
        assert (words_of(document), document.omissions) == (expected, ())


@pytest.mark.parametrize(
    ("mathml", "omml", "expected"),
    [
        (
            "<munderover>{∑}{k}{n}</munderover>{k}",
            '<nary><naryPr><chr m:val="∑"/></naryPr><sub>{k}</sub><sup>{n}</sup><e>{k}</e></nary>',
            "∑_k^n k",
        ),
        ("<msup>{e}{x + 1}</msup>", "<sSup><e>{e}</e><sup>{x+1}</sup></sSup>", "e^(x + 1)"),
        ("<mtable><mtr><mtd>{1}</mtd><mtd>{0}</mtd></mtr></mtable>", "<m><mr><e>{1}</e><e>{0}</e></mr></m>", "1 0"),
        ("{x ∉ A}", "{x∉A}", "x ∉ A"),
    ],
)
def test_any_other_is_reported(mathml, omml, expected):
    for document in (in_epub(mathml), in_word(omml)):
        assert (words_of(document), reported(document)) == ("", [("formulas", expected)])


@pytest.mark.parametrize(
    ("alttext", "expected"),
    [("the square of r", "the square of r"), ("r^{2}", "r squared"), ("Alternative text not available", "r squared")],
)
def test_the_publisher_s_words_win_if_they_are_words(alttext, expected):
    assert words_of(in_epub("<msup>{r}{2}</msup>", f' alttext="{alttext}"')) == expected


def test_mathml_with_a_prefix():
    body = "<p>So <m:math><m:mfrac><m:mn>3</m:mn><m:mn>4</m:mn></m:mfrac></m:math> holds.</p>"
    assert words_of(book_of(body)) == "three quarters"


@pytest.mark.parametrize(
    "layout",
    [
        '<span>{}</span><span aria-hidden="true">y</span>',
        '<span style="display: none">{}</span><img aria-hidden="true" alt="{{\\displaystyle y}}"/>',
        '<epub:switch><epub:case>{}</epub:case> <epub:default><img alt="why"/></epub:default></epub:switch>',
    ],
)
def test_a_formula_that_is_also_drawn_is_said_once(layout):
    document = book_of(f"<p>So {layout.format('<math><mi>y</mi></math>')} holds.</p>")
    assert (words_of(document), document.omissions) == ("y", ())
