"""The finder of a play's speeches in HTML, where only the markup shows who speaks.

It rewrites the tree before that is read: a speaker's name becomes an attribute of the speech, and a stage direction in
a speech gets brackets. Names that punctuation sets off need none of this, since the text layer knows those.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tts_server.documents.blocks import Block, one_line
from tts_server.documents.html_roles import class_names
from tts_server.text.html_elements import BLOCKS
from tts_server.text.patterns import words
from tts_server.text.plays.labels import MAX_NAME_LENGTH, may_be_a_speaker, read_label
from tts_server.text.plays.lines import IN_BRACKETS, PERSONAL
from tts_server.text.plays.speeches import is_dialogue, names_come_again

_SPEAKER = "data-tts-speaker"
_GOES_ON = "data-tts-goes-on"

# Tags that are never closed nest thousands deep, so no look goes further than this.
_MAX_NODES = 60
_MAX_DEPTH = 12

_PERSONA = "persona"
_SPEAKERS = words("persona speaker speakername spkr character charname charactername")
_WHOLE_SPEECHES = words("speech sp")
_SPEECHES = _WHOLE_SPEECHES | words("dialogue dialog dialogueline spoken verse song lyrics")
_DIRECTIONS = words("stagedirection stagedirections stagedir stage direction directions sd parenthetical didascalia")
_NO_SPEECH = words("action sceneheading slugline transition")
_NAMED = r"[epub\:type*=persona], [class*=persona i], [class*=speaker i], [class*=spkr i], [class*=char i]"
_MAY_BE_DIRECTIONS = r"[epub\:type*=direction], [class]"
_INLINE_NAMES = "p > b:first-child, p > strong:first-child, p > span:first-child"
_SENTENCE = re.compile(r".*[.!?…—\])。！？][\"'”’»]*", re.DOTALL)
_NAME_AND_TAB = re.compile(r"(?P<name>[A-ZÀ-Þ][\w .]{0,30}[^\W\d_])\t+(?P<said>[^\ta-z][^\t]*)")
_SPEECH_START = re.compile(r"[.:]?\s*[^\sa-z,;’'.:]")


class _MarkedSpeech(NamedTuple):
    """The element that names a speaker, and those that hold the speech. The first of them may hold the name too."""

    name: LexborNode
    parts: list[LexborNode]

    @property
    def label(self) -> str:
        lines = (one_line(line) for line in _text(self.name).replace(":", " ").split("\n"))
        return " and ".join(filter(None, lines)).rstrip(". ")

    @property
    def said(self) -> str:
        return one_line(" ".join(map(_text, self.parts))).removeprefix(one_line(_text(self.name))).strip()


def mark_speeches(tree: LexborHTMLParser) -> None:
    for table in tree.css("table"):
        rows = [] if table.css_first("td table") else table.css("tr")
        if _mark(speeches := _in_rows(rows), table):
            # Without its row, a cell is read as paragraphs and verse, and not as data.
            for row in rows:
                if row.id and (cell := next(row.iter(), None)) and not cell.id:
                    cell.attrs["id"] = row.id
                row.unwrap()
        elif names_come_again(each.label for each in speeches) and all(map(_may_be_a_label, speeches)):
            # Nothing in it sounds like talk. With a colon in place of the comma, a cast can still say that it is.
            for speech in speeches:
                _punctuate(speech, ":")
    for listing in tree.css("dl"):
        _mark([_MarkedSpeech(term, parts) for term in listing.iter() if (parts := _definitions(term))], listing)
    _mark(list(_in_paragraphs(tree)), tree)
    _punctuate_names(tree)
    _punctuate_tabs(tree)


def label_speech(node: LexborNode, blocks: Sequence[Block], start: int) -> None:
    """If `mark_speeches` has marked an element, label the blocks that were read from it: those from `start` on."""
    if _SPEAKER in node.attrs or _GOES_ON in node.attrs:
        speaker = node.attrs.get(_SPEAKER) or ""
        for block in takewhile(lambda block: not block.speaker, blocks[start:]):
            if block.text and not block.kind:
                block.speaker, block.continues_speech, speaker = speaker, not speaker, ""


def _mark(speeches: list[_MarkedSpeech], root: LexborNode | LexborHTMLParser) -> bool:
    """Mark them all, if they are a play's."""
    speeches = [each for each in speeches if _may_be_a_label(each) and each.said and _is_spoken(each.name)]
    is_declared = any(_PERSONA in _types(node) for each in speeches for node in each.name.css(_NAMED))
    if not (is_declared or is_dialogue([(each.label, each.said) for each in speeches])):
        return False
    for speech in speeches:
        first, *others = [part for part in speech.parts if _text(part).strip()]
        first.attrs[_SPEAKER] = speech.label
        for part in others:
            part.attrs[_GOES_ON] = ""
        _remove_name(speech.name)
    parts = {part.mem_id for speech in speeches for part in speech.parts}
    for direction in filter(_is_direction, root.css(_MAY_BE_DIRECTIONS)):
        if any(node.mem_id in parts for node in (direction, *_ancestors(direction))):
            for paragraph in direction.css("p") or [direction]:
                _bracket(paragraph)
    return True


def _may_be_a_label(speech: _MarkedSpeech) -> bool:
    if speech.name.css_first("a[href]") or not 0 < len(speech.label) <= MAX_NAME_LENGTH:
        return False
    label = read_label(f"{speech.label}:")
    return _PERSONA in _types(speech.name) or (label is not None and may_be_a_speaker(label))


def _is_spoken(name: LexborNode) -> bool:
    """False in the list of persons, and for one who is only mentioned in a direction."""
    return not any("dramatispersonae" in (names := _names(node)) or names & _DIRECTIONS for node in _ancestors(name))


def _in_rows(rows: list[LexborNode]) -> list[_MarkedSpeech]:
    """Rows whose first cell has a type or a class, or else those of a name and a sentence."""
    found = [_MarkedSpeech(cells[0], cells[1:]) for row in rows if len(cells := list(row.iter())) > 1]
    if declared := [each for each in found if any(_names(node) & _SPEAKERS for node in each.name.css(_NAMED))]:
        return declared
    pairs = [each for each in found if len(each.parts) == 1 and each.parts[0].tag == "td"]
    return pairs if 2 * sum(_is_sentence(each.parts[0]) for each in pairs) >= len(found) else []


def _definitions(term: LexborNode) -> list[LexborNode]:
    return list(takewhile(lambda node: node.tag == "dd", _following(term))) if term.tag == "dt" else []


def _in_paragraphs(tree: LexborHTMLParser) -> Iterator[_MarkedSpeech]:
    """Speeches whose name has a type or a class, and opens a paragraph or is one."""
    names = [node for node in tree.css(_NAMED) if _names(node) & _SPEAKERS and _text(node).strip()]
    opened = {block.mem_id: (name, block) for name in reversed(names) if (block := _block_opened_by(name))}
    for name, block in reversed(opened.values()):
        rest = one_line(_text(block)).removeprefix(one_line(_text(name)))
        following = list(
            takewhile(lambda node: node.mem_id not in opened and not _ends_speeches(node), _following(block))
        )
        if not rest.strip(".: "):
            length = next((index + 1 for index, node in enumerate(following) if not _is_direction(node)), 0)
            if length:
                yield _MarkedSpeech(block, [*following[:length], *_more_of_speech(following[length:], block)])
        elif _SPEECH_START.match(rest):
            yield _MarkedSpeech(name, [block, *_more_of_speech(following, block)])


def _more_of_speech(following: list[LexborNode], block: LexborNode) -> list[LexborNode]:
    """Those of the elements after a speech's first that belong to it, with the directions between them."""
    if block.tag == "div" and _names(block) & _WHOLE_SPEECHES:
        return []
    if block.parent and _names(block.parent) & _WHOLE_SPEECHES:
        return following
    length = 0
    for index, node in enumerate(following):
        if _is_direction(node) or IN_BRACKETS.fullmatch(one_line(_text(node))):
            continue
        if not (_names(node) & _SPEECHES or PERSONAL.search(_text(node))):
            break
        length = index + 1
    return following[:length]


def _ends_speeches(node: LexborNode) -> bool:
    if node.tag not in ("p", "div", "blockquote") or _names(node) & _NO_SPEECH:
        return True
    first = next(_text_nodes(node), None)
    return first is not None and any(_names(each) & _SPEAKERS for each in _ancestors(first)) and _is_spoken(first)


def _punctuate_names(tree: LexborHTMLParser) -> None:
    """Bold type or small capitals may be all that parts a name from its speech, and neither is kept."""
    names = (name for name in tree.css(_INLINE_NAMES) if len(name.text()) <= MAX_NAME_LENGTH)
    found = (_MarkedSpeech(name, [block]) for name in names if (block := _block_opened_by(name)))
    speeches = [each for each in found if _may_be_a_label(each) and _SPEECH_START.match(each.said)]
    if is_dialogue([(each.label, each.said) for each in speeches]):
        for speech in speeches:
            if speech.said[0] not in ".:([—–-":
                _punctuate(speech, ".")


def _punctuate_tabs(tree: LexborHTMLParser) -> None:
    """Word processors part a name from its speech with a tab, which is not kept either."""
    firsts = (node for paragraph in tree.css("p") if (node := paragraph.child) and node.is_text_node)
    found = [(node, match) for node in firsts if (match := _NAME_AND_TAB.fullmatch(node.text()))]
    if is_dialogue([(match["name"], match["said"]) for _, match in found]):
        for node, match in found:
            node.replace_with(f"{match['name']}. {match['said']}")


def _punctuate(speech: _MarkedSpeech, mark: str) -> None:
    *_, last = _text_nodes(speech.name)
    if not (written := last.text().rstrip()).endswith((".", ":")):
        last.replace_with(f"{written}{mark} ")


def _remove_name(name: LexborNode) -> None:
    """With the stop or the colon after it. Its elements stay, since a link may lead to one."""
    if name.next and name.next.is_text_node:
        name.next.replace_with(re.sub(r"\A\s*[.:]", "", name.next.text_content or ""))
    for text in list(_text_nodes(name)):
        text.replace_with(" ")


def _bracket(direction: LexborNode) -> None:
    texts = list(_text_nodes(direction))
    before = direction.prev.text().rstrip() if direction.prev else ""
    if texts and not (_text(direction).lstrip().startswith("[") or before.endswith(("[", "("))):
        written = [text.text_content or "" for text in texts]
        if _text(direction).lstrip().startswith("(") and _text(direction).rstrip().endswith(")"):
            written[0] = written[0].replace("(", "", 1)
            written[-1] = "".join(written[-1].rsplit(")", 1))
        written[0] = re.sub(r"\A\s*", r"\g<0>[", written[0])
        written[-1] = f"{written[-1].rstrip()}]{written[-1][len(written[-1].rstrip()) :]}"
        for text, bracketed in zip(texts, written, strict=True):
            text.replace_with(bracketed)


def _block_opened_by(name: LexborNode) -> LexborNode | None:
    block = next((node for node in chain([name], _ancestors(name)) if node.tag in BLOCKS), None)
    first = next(_text_nodes(block), None) if block else None
    return block if first and any(first.mem_id == text.mem_id for text in _text_nodes(name)) else None


def _is_sentence(cell: LexborNode) -> bool:
    return _SENTENCE.fullmatch(cell.text().strip()) is not None


def _is_direction(node: LexborNode) -> bool:
    return bool(_names(node) & _DIRECTIONS)


def _types(node: LexborNode) -> set[str]:
    written = node.attributes.get("epub:type") or "" if node.is_element_node else ""
    return {name.rpartition(":")[2].replace("-", "") for name in written.split()}


def _names(node: LexborNode) -> set[str]:
    return _types(node).union(class_names(node.attributes.get("class") if node.is_element_node else None))


def _text(node: LexborNode) -> str:
    """Its first words, with a line end for each `<br>`."""
    nodes = islice(node.traverse(include_text=True), _MAX_NODES)
    return "".join("\n" if each.tag == "br" else (each.text_content or "").replace("\n", " ") for each in nodes)


def _text_nodes(node: LexborNode) -> Iterator[LexborNode]:
    return (each for each in node.traverse(include_text=True) if each.is_text_node and each.text().strip())


def _ancestors(node: LexborNode) -> Iterator[LexborNode]:
    for _ in range(_MAX_DEPTH):
        if node.parent is None:
            return
        yield (node := node.parent)


def _following(node: LexborNode) -> Iterator[LexborNode]:
    while node.next is not None:
        if (node := node.next).is_element_node:
            yield node
