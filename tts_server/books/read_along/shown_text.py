"""A book's text as a reader is to see it: without the markup that controls its speech, and with its Markdown set."""

import re
import string
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from tts_server.books.read_along.narration import Narration
from tts_server.documents.markdown import LINE_PAUSE, SCENE_PAUSE
from tts_server.text import TextRules
from tts_server.text.clean.readings import PendingReadings
from tts_server.text.clean.stand_ins import (
    CELL_BORDER,
    CODE_END,
    CODE_START,
    GAP,
    LINK,
    PARAGRAPH_BREAK,
    SENTENCE_BREAK,
    revealed,
    unkept,
)
from tts_server.text.split.markup.cursor import FlushReason
from tts_server.text.split.markup.reader import MarkupReader
from tts_server.text.split.pauses import PAUSE
from tts_server.text.split.style_changes import StyleChanges
from tts_server.text.traced import Traced

NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# Raw HTML stays text. An indented line is more often prose than code, and `[Ann]: Yes.` a speech than a definition.
_NEVER = ["code", "reference", "autolink"]
MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(_NEVER)
READERS_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable([*_NEVER, "list", "lheading"])
"""For the text that the reader of a file wrote, in which a leading dash or number is the book's own."""

# A comma that touches the mark was added with it.
_END_OF_LINE = re.compile(rf",?\[pause {LINE_PAUSE:g}s\]\n+")
_SCENE_BREAK = re.compile(rf"(?<=\n\n)\[pause {SCENE_PAUSE:g}s\](?=\n\n)")
_IN_BRACKETS = re.compile(rf"</?[^\W\d][^<>\n]{{0,80}}>|\[[ ^]?\w[^\[\]\n]{{0,80}}\](?!{LINK})")
_CODE_BLOCK = re.compile(rf"{CODE_START}[^{CODE_END}]*{CODE_END}?[^\n]*")
_ESCAPE = re.compile(rf"{GAP}(?=[^{GAP}])")
_DESTINATION = re.compile(rf"{LINK}{GAP}+")
_WEB_ADDRESS = re.compile(r"\((?:https?://[\w-]+(?:\.[\w-]+)+(?:[/?#][^\s()]*)?|mailto:[\w.+-]+@[\w.-]+)\)", re.ASCII)
_BEFORE_PUNCTUATION = re.compile(r"(?<! ) ++(?=[.,;:!?…)”’])")
_LINE_BREAK = re.compile(rf"[ \t]*{SENTENCE_BREAK}[ \t{SENTENCE_BREAK}]*\n?[ \t]*")
_HEADING_MARK = re.compile(r"^#{1,6} ", re.MULTILINE)
_SIGN = re.compile(f"[{re.escape(string.punctuation)}]")


def without_our_markup(narration: Narration, rules: TextRules, is_converted: bool) -> str:
    """The text at its own length, with pause marks, emotion tags, SSML and what is hidden blanked out.

    What is left is Markdown, with the text layer's stand-ins for gaps and breaks.
    """
    text = narration.text
    if not rules.markup:
        return NOT_IN_XML.sub(" ", text)
    readings = PendingReadings()
    reader = MarkupReader(rules, StyleChanges(), readings)
    read = reader.feed(text, FlushReason.END)
    shown = list(unkept(revealed(Traced(read, [], ())).text))

    def put(match: re.Match[str], content: str) -> None:
        shown[match.start() : match.end()] = content.ljust(len(match[0]), GAP)

    for mark in _IN_BRACKETS.finditer(read):
        if not narration.has_words(range(*mark.span())):
            _blank(shown, read, mark)
    for mark in PAUSE.finditer(read):
        _blank(shown, read, mark)
    for mark in _END_OF_LINE.finditer(read):
        put(mark, SENTENCE_BREAK)
    for mark in _SCENE_BREAK.finditer(read) if is_converted else ():
        put(mark, "***")
    for gap in _ESCAPE.finditer(read):
        put(gap, "\\" if text[gap.start()] == "\\" else GAP)
    for border in re.finditer(CELL_BORDER, read):
        put(border, "|" if text[border.start()] == "|" else " ")
    for link in _DESTINATION.finditer(read):
        address = _WEB_ADDRESS.match(text, *link.span())
        put(link, address[0] if address else "()")
    for code in _CODE_BLOCK.finditer(read):
        put(code, NOT_IN_XML.sub(" ", text[code.start() : code.end()]))
    for offset, reading in readings.waiting:
        end = offset + len(read[offset : reading.span[1]].partition(GAP)[0])
        word = reading.text[: reading.span[1] - offset].ljust(end - offset, GAP)
        shown[offset : offset + len(word)] = word
    for gap in _BEFORE_PUNCTUATION.finditer(read):
        if not text[gap.start() : gap.end()].isspace():
            put(gap, "")
    return "".join(shown)


def without_addresses(shown: str) -> str:
    """The shown text at its own length, with the addresses of links blanked out."""
    return _WEB_ADDRESS.sub(
        lambda address: " " * len(address[0]) if shown.endswith("]", 0, address.start()) else address[0], shown
    )


def _blank(shown: list[str], read: str, mark: re.Match[str]) -> None:
    """The space before a mark goes with it, unless that would join two words."""
    start, end = mark.span()
    is_before_word = read[end : end + 1].isalnum()
    while start and read[start - 1] == " " and not is_before_word and read[end : end + 1] not in "“‘(*_":
        start -= 1
    shown[start:end] = (" " if is_before_word else GAP).ljust(end - start, GAP)


def as_markdown(shown: str, *, is_markdown: bool = True) -> str:
    """A stretch of the shown text, for `MARKDOWN` to parse. Unless it `is_markdown`, none of its signs is markup."""
    if not is_markdown:
        return _SIGN.sub(r"\\\g<0>", shown)
    text = _LINE_BREAK.sub("  \n", shown.replace(GAP, "")).replace(PARAGRAPH_BREAK, "\n\n")
    return NOT_IN_XML.sub(" ", text)


def plain_text(shown: str) -> str:
    """The words of a stretch of the shown text, on one line."""
    return " ".join("".join(words_in(READERS_MARKDOWN.parseInline(_HEADING_MARK.sub("", as_markdown(shown))))).split())


def words_in(tokens: list[Token]) -> Iterator[str]:
    for token in tokens:
        if token.children:
            yield from words_in(token.children)
        else:
            yield " " if token.type.endswith("break") else token.content
