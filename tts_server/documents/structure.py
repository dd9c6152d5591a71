"""The structure of a document that is already in blocks: what to skip, scene breaks and chapters."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise

from tts_server.documents.blocks import Block, Role, TextSpan, UnspokenSpan, without
from tts_server.documents.chapters import (
    CHAPTER_NUMBER,
    MAX_TITLE_LENGTH,
    Heading,
    is_numbered,
    title_and_chapters,
    unmarked_headings,
    without_note_marks,
)
from tts_server.documents.document import Skipped, Unspoken
from tts_server.documents.skipped import CONTENTS_TITLE, find_contents, find_gutenberg_boilerplate, is_entry_for
from tts_server.text.clean.notes import find_note_marks

_MIN_LINKS_IN_CONTENTS = 3
_ORNAMENT = re.compile(r"(?:[*#~•·⁂§❦❧☙◆◇❖✦✧★⁎∗＊] ?)+|(?:[-–—_=] ?){3,}")
_WORDS = re.compile("[A-Za-z]{2}")
_NOTES_TITLE = re.compile(r"\W*(?:foot|end ?)?notes?\W*", re.IGNORECASE)
_FRONT_MATTER_TITLE = re.compile(r"\W*(?:(?:un)?copyright(?: \w+)?|colophon|imprint|impressum)\W*", re.IGNORECASE)
_TITLES = {Skipped.CONTENTS: CONTENTS_TITLE, Skipped.NOTES: _NOTES_TITLE, Skipped.FRONT_MATTER: _FRONT_MATTER_TITLE}
_PAGE_FURNITURE = (Skipped.PAGE_NUMBERS, Skipped.LINE_NUMBERS, Skipped.RUNNING_HEADS)


def find_structure(blocks: list[Block], outline: Sequence[Heading] = ()) -> str | None:
    """Label the blocks, and return the title that their headings give. An `outline` wins over the headings."""
    for block in blocks:
        _take_out_marks(block)
        if _ORNAMENT.fullmatch(block.text):
            block.role = Role.SCENE_BREAK
    _label_skipped(blocks)
    title, chapters = title_and_chapters(_marked_headings(blocks))
    chosen = outline if len(outline) > 1 else chapters or _unmarked_headings(blocks) or outline
    # Of two that start at one place, such as a part and its first chapter, the later gives the title.
    titles = {chapter.position: chapter.title for chapter in chosen}
    _mark_chapters(blocks, titles)
    _name_places(blocks, titles)
    return title


def _take_out_marks(block: Block) -> None:
    """The marks of notes that no markup names. Words in brackets are the writer's own."""
    for index, span in enumerate(block.spans):
        if span.kind or block.kind:
            continue
        marks = [(start, end) for start, end in find_note_marks(span.text) if not _WORDS.search(span.text, start, end)]
        if marks:
            block.unspoken += (UnspokenSpan(Unspoken.MARKS, span.text[start:end]) for start, end in marks)
            block.spans[index] = TextSpan(without(span.text, marks))


def _label_skipped(blocks: list[Block]) -> None:
    _label(blocks, find_gutenberg_boilerplate([block.text for block in blocks]), Skipped.GUTENBERG)
    body = [block for block in blocks if block.kind not in _PAGE_FURNITURE and block.text]
    links = {index for index, block in enumerate(body) if block.is_link}
    headings = {index for index, block in enumerate(body) if block.role is Role.HEADING}
    _label(body, find_contents([b.text for b in body], links=links, headings=headings), Skipped.CONTENTS)
    for is_link, run in groupby(body, key=lambda block: block.is_link and block.role is not Role.HEADING):
        if is_link and _are_contents(entries := list(run)):
            _label(entries, [range(len(entries))], Skipped.CONTENTS)
    for block, following in pairwise(body):
        if following.kind in _TITLES and _TITLES[following.kind].fullmatch(block.text):
            block.kind = block.kind or following.kind


def _are_contents(links: list[Block]) -> bool:
    """Entries say the titles that they lead to. Other links, such as a gamebook's choices, have words of their own."""
    entries = sum(is_entry_for(link.text, link.leads_to) for link in links)
    return len(links) >= _MIN_LINKS_IN_CONTENTS and entries > len(links) / 2


def _label(blocks: list[Block], stretches: Iterable[range], kind: Skipped) -> None:
    for stretch in stretches:
        for index in stretch:
            blocks[index].kind = blocks[index].kind or kind


def _marked_headings(blocks: list[Block]) -> list[Heading]:
    """A chapter's number and its title are often two headings."""
    headings: list[Heading] = []
    for index, block in enumerate(blocks):
        if block.role is not Role.HEADING or not block.text or block.kind not in (None, Skipped.REFERENCES):
            continue
        above = headings[-1] if headings and headings[-1].position == index - 1 else None
        if above and CHAPTER_NUMBER.fullmatch(above.title) and not is_numbered(block.text):
            headings[-1] = Heading(above.position, min(above.level, block.level), f"{above.title} {block.text}")
        else:
            headings.append(Heading(index, block.level, block.text))
    return headings


def _unmarked_headings(blocks: list[Block]) -> list[Heading]:
    texts = ["" if block.kind else block.text for block in blocks]
    short = {index: without_note_marks(text) for index, text in enumerate(texts) if 0 < len(text) <= MAX_TITLE_LENGTH}
    headings = unmarked_headings(short, [*map(len, texts)])
    for heading in headings:
        blocks[heading.position].role, blocks[heading.position].level = Role.HEADING, heading.level
    return headings


def _mark_chapters(blocks: list[Block], titles: Mapping[int, str]) -> None:
    waiting, previous = None, None
    for index, block in enumerate(blocks):
        waiting = titles.get(index, waiting)
        if not _may_open_chapter(block, waiting or ""):
            continue
        if waiting is not None and previous is not None and previous.role is Role.LINE:
            previous.role = Role.PARAGRAPH
        block.chapter, waiting, previous = waiting, None, block


def _name_places(blocks: list[Block], titles: Mapping[int, str]) -> None:
    """Add the chapter to each block's place. Without pages or files, the spoken paragraphs are counted."""
    chapter, paragraphs = "", 0
    for index, block in enumerate(blocks):
        if index in titles:
            chapter, paragraphs = f", in “{titles[index][:MAX_TITLE_LENGTH]}”", 0
        paragraphs += bool(block.spans and not block.kind)
        if block.cited_in is None:
            block.place = (block.place or f"paragraph {paragraphs or 1}") + chapter
        else:
            block.place = blocks[block.cited_in].place


def _may_open_chapter(block: Block, title: str) -> bool:
    """A chapter that opens with what is left out is left out too, so only a chapter of such text may."""
    if not block.text or block.role is Role.SCENE_BREAK:
        return False
    if block.kind in _TITLES:
        return bool(_TITLES[block.kind].fullmatch(title)) or (block.role is Role.HEADING and block.text == title)
    return block.kind not in _PAGE_FURNITURE
