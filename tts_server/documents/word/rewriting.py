"""The rewriting of a Word file's text, so that what Mammoth would pass over in silence reaches its HTML.

Equations, pictures, automatic numbers, hidden text, comments and deletions each become a token in a run of text. The
token is then replaced in Mammoth's HTML.
"""

import html
import re

from lxml import etree

from tts_server.documents.document import Unspoken
from tts_server.documents.html_roles import UNSPOKEN_ATTRIBUTE
from tts_server.documents.word.equations import as_mathml
from tts_server.documents.word.numbering import WordNumbering
from tts_server.documents.word.styles import WordStyles, setting
from tts_server.documents.xml_parts import Node, attribute, local_name, text_in

# Unicode sets these two aside for a program's own use.
_TOKEN = re.compile("\ufdd0([0-9]{1,9})\ufdd1")
_WRAPPERS = ("{*}fldSimple", "{*}dir", "{*}bdo", "{*}oMathPara", "{*}ruby", "{*}rubyBase", "{*}AlternateContent")
_OFF = ("0", "false", "off")


class WordRewriter:
    """The rewriter of one file's parts."""

    def __init__(self, styles: WordStyles, numbering: WordNumbering | None, comments: Node | None) -> None:
        self._styles = styles
        self._numbering = numbering
        self._comments = {} if comments is None else {attribute(each, "id"): each for each in comments}
        self._fragments: dict[int, str] = {}
        self._word = ""
        """The namespace of the part at hand, which differs in strict files."""

    def rewritten(self, root: Node) -> bytes:
        self._word = str(root.tag).removesuffix(local_name(root))
        _choose_alternatives(root)
        for node in list(root.iter("{*}oMath")):
            self._replace(node, as_mathml(node))
        self._replace_remarks(root)
        self._replace_drawings(root)
        for run in [run for run in root.iter(f"{self._word}r") if self._is_hidden(run)]:
            self._replace(run, _unspoken(Unspoken.HIDDEN, run))
        for node in list(root.iter("{*}cr", "{*}ptab")):
            node.tag = self._word + ("br" if local_name(node) == "cr" else "tab")
        for paragraph in list(root.iter(f"{self._word}p")):
            self._number(paragraph)
        etree.strip_tags(root, *_WRAPPERS, "{*}Choice", "{*}Fallback")
        return bytes(etree.tostring(root))

    def restored(self, converted: str) -> str:
        """Mammoth's HTML with each token replaced."""
        return _TOKEN.sub(lambda token: self._fragments.get(int(token[1]), ""), converted)

    def _replace_remarks(self, root: Node) -> None:
        for mark in root.findall(".//{*}tr/{*}trPr/{*}del"):
            mark.tag = f"{self._word}ins"  # Mammoth would drop the row, and with it the report of its deleted words.
        for node in list(root.iter("{*}del", "{*}rt", "{*}commentReference")):
            if (name := local_name(node)) == "commentReference":
                self._replace(node, _unspoken(Unspoken.COMMENTS, self._comments.get(attribute(node, "id"))))
            elif len(node):  # An empty one only marks the end of a paragraph as deleted.
                self._replace(node, _unspoken(Unspoken.RUBY if name == "rt" else Unspoken.DELETIONS, node))

    def _replace_drawings(self, root: Node) -> None:
        for node in list(root.iter("{*}drawing", "{*}pict", "{*}object", "{*}altChunk")):
            if not (boxes := node.findall(".//{*}txbxContent")):
                self._replace(node, _picture(node))
            elif local_name(node) == "drawing":  # Mammoth reads a text box only in its older form.
                node.clear()
                node.tag = f"{self._word}pict"
                node.extend(boxes)

    def _replace(self, node: Node, fragment: str) -> None:
        if (parent := node.getparent()) is not None:
            parent.replace(node, self._run(fragment))

    def _run(self, fragment: str) -> Node:
        run = etree.Element(f"{self._word}r")
        etree.SubElement(run, f"{self._word}t").text = f"\ufdd0{len(self._fragments)}\ufdd1"
        self._fragments[len(self._fragments)] = fragment
        return run

    def _is_hidden(self, run: Node) -> bool:
        path = "{*}rPr/{*}vanish"
        if (vanish := run.find(path)) is None and self._styles.hides_text:
            paragraph = next(run.iterancestors("{*}p"), run)
            styles = (setting(run, "{*}rPr/{*}rStyle"), setting(paragraph, "{*}pPr/{*}pStyle"))
            vanish = next((found for style in styles if (found := self._styles.find(style, path)) is not None), None)
        return vanish is not None and attribute(vanish, "val") not in _OFF

    def _number(self, paragraph: Node) -> None:
        if self._numbering is None or paragraph.find("{*}pPr/{*}rPr/{*}del") is not None:
            return
        label = self._numbering.label(paragraph)
        has_text = any(each.text for each in paragraph.iter("{*}t"))
        # "Chapter 3" may be all that a heading says, but an empty item of a list says nothing.
        if any(map(str.isalnum, label)) and (has_text or re.search(r"[^\W\d]{3}", label)):
            stop = "." if has_text and label[-1].isalnum() else ""
            paragraph.insert(0, self._run(html.escape(f"{label}{stop} ")))


def _choose_alternatives(root: Node) -> None:
    """Mammoth knows what a fallback holds, but that of an equation is only a picture of it."""
    for choice in list(root.iter("{*}Choice")):
        if (fallback := next(choice.itersiblings("{*}Fallback"), None)) is not None:
            (fallback if choice.find(".//{*}oMath") is not None else choice).clear()


def _unspoken(kind: Unspoken, node: Node | None) -> str:
    paragraphs = [] if node is None else node.findall(".//{*}p") or [node]
    text = " ".join(text_in(part, "{*}t", "{*}delText") for part in paragraphs)
    return f'<span {UNSPOKEN_ATTRIBUTE}="{kind}">{html.escape(_TOKEN.sub("", text))}</span>'


def _picture(node: Node) -> str:
    about = next(node.iter("{*}docPr", "{*}shape", "{*}OLEObject"), None)
    description = attribute(about, "descr") or attribute(about, "alt") or attribute(about, "title") or ""
    program = attribute(node.find("{*}OLEObject"), "ProgID") or ""
    if program.startswith("Equation") and not description:
        return f'<span {UNSPOKEN_ATTRIBUTE}="{Unspoken.FORMULAS}">{html.escape(program)}</span>'
    # WordArt is text in the shape of a picture.
    description = attribute(node.find(".//{*}textpath"), "string") or description
    name = attribute(about, "name") or program or ("an embedded file" if local_name(node) == "altChunk" else "")
    return f'<img src="{html.escape(name)}" alt="{html.escape(description)}">'
