"""The reader of plain text and Markdown. What it keeps is the writer's own text, but for note marks and verse."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from tts_server.documents.blocks import UnspokenSpan, without
from tts_server.documents.chapters import (
    MAX_TITLE_LENGTH,
    Heading,
    is_numbered,
    title_and_chapters,
    unmarked_headings,
    without_note_marks,
)
from tts_server.documents.document import DocumentDraft, DraftPiece, Skipped, Unspoken
from tts_server.documents.papers.manuscript import PaperManuscript
from tts_server.documents.silent_markup import find_hidden, find_marks
from tts_server.documents.skipped import find_contents, find_gutenberg_boilerplate, find_margins, gutenberg_fields
from tts_server.documents.verse import find_verse, with_pause

_MAX_NOTE_LINES = 100

_FRONT_MATTER = re.compile(r"---[ \t]*\n[a-z][\w-]*:.*\n(?:(?:[\w-]+:|[ -] ).*\n){0,50}---[ \t]*\n")
_FIELD = re.compile(
    r"^(title|author|lang)(?:uage)?: *(?P<quote>[\"']?)(?P<value>[^\s>|\[\"'].{0,500}?)(?P=quote)[ \t]*$", re.M
)
_LINE = re.compile(r".*\n|.+")
_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}(?=\w)")
_HASHED = re.compile(r"(#{1,6})\s+(.*[^\s#])")
_UNDERLINE = re.compile(r"(=){3,}|-{3,}")
_TITLE_MARKUP = re.compile(r"\]\([^()]*\)|\[\^[^\]]*\]|\{#[^{}]*\}|</?\w[^<>]*>|[*`\[\]\\]|(?<!\w)_+|_+(?!\w)")
_LINK_ITEM = re.compile(r"(?:[-*+]|[\d.]+)? ?\[[^\]]+\]\(#[^()]*\)")
_MARKDOWN_NOTE = re.compile(r"\[\^[\w-]{1,30}\]:")
_BRACKETED_NOTE = re.compile(r"\[Footnote(?: \w{1,4})?:")


def draft_of_file(text: str, *, with_markup: bool) -> DocumentDraft:
    """Markdown's front matter is not text, but may give the title, the author and the language."""
    match = _FRONT_MATTER.match(text)
    front_matter = match[0] if match else ""
    first_line = front_matter.count("\n") + 1
    draft = draft_of_text(text[len(front_matter) :], first_line, with_markup=with_markup, with_verse=with_markup)
    if not front_matter:
        return draft
    fields = {field[1]: field["value"] for field in _FIELD.finditer(front_matter)}
    pieces = [DraftPiece(front_matter.strip("- \t\n"), Unspoken.METADATA, place="line 1"), *draft.pieces]
    title = fields.get("title", draft.title)
    return replace(draft, pieces=pieces, title=title, author=fields.get("author"), language=fields.get("lang"))


def draft_of_text(text: str, first_line: int = 1, *, with_markup: bool, with_verse: bool = False) -> DocumentDraft:
    """`with_markup` is for a manuscript whose markup counts: what that hides is reported, and note marks are cut."""
    written = _LINE.findall(text)
    lines = list(_outside_code(written))
    kinds = _find_skipped(lines, written)
    body = ["" if index in kinds else line for index, line in enumerate(lines)]
    title, chapters = title_and_chapters(list(_markdown_headings(body)))
    titles = {heading.position: heading.title for heading in chapters or _plain_headings(body)}
    paper = PaperManuscript(body if with_markup else [])
    kinds |= paper.kinds
    body = ["" if index in kinds else line for index, line in enumerate(body)]
    spoken, unspoken = list(written), list(find_hidden(text, kinds) if with_markup else ())
    for index, line in enumerate(written) if with_markup else ():
        if lines[index] and (marks := [each for each in find_marks(line) if not paper.cites(line[slice(*each)])]):
            spoken[index] = without(line, marks)
            if index not in kinds:
                unspoken += ((index, UnspokenSpan(Unspoken.MARKS, line[start:end])) for start, end in marks)
    for index in find_verse(body) if with_verse else ():
        spoken[index] = with_pause(spoken[index])
    cuts = [index for index in range(len(lines)) if index in titles or kinds.get(index) != kinds.get(index - 1)]
    pieces = [
        DraftPiece(
            "".join(spoken[start:end]),
            kinds.get(start),
            titles.get(start),
            place=f"line {first_line + start}",
            source="".join(written[start:end]) if start in kinds else None,
        )
        for start, end in pairwise(sorted({0, *cuts, len(lines)}))
    ]
    pieces = list(paper.with_citations(pieces, first_line))
    pieces += (DraftPiece(span.text, span.kind, place=f"line {first_line + index}") for index, span in unspoken)
    fields = gutenberg_fields(lines)
    about = fields.get("title", title), fields.get("author"), fields.get("language")
    return DocumentDraft(pieces, *about, is_converted=False)


def _outside_code(written: list[str]) -> Iterator[str]:
    """Each line without its margins. Those of fenced code are blank, since nothing in them is structure."""
    fence = None
    for line in (line.replace("\xa0", " ").strip() for line in written):
        if fence is None and (opening := _FENCE.match(line)):
            fence = opening[0]
        elif fence is None:
            yield line
            continue
        elif line.startswith(fence):
            fence = None
        yield ""


def _find_skipped(lines: list[str], written: list[str]) -> dict[int, Skipped]:
    links = {index for index, line in enumerate(lines) if _LINK_ITEM.fullmatch(line)}
    headings = {index for index, line in enumerate(lines) if _HASHED.match(line)}
    without_underlines = ["" if _UNDERLINE.fullmatch(line) else line for line in lines]
    stretches = {
        Skipped.NOTES: _find_notes(lines, written),
        Skipped.CONTENTS: find_contents(without_underlines, links=links, headings=headings),
        Skipped.GUTENBERG: find_gutenberg_boilerplate(lines),
    }
    # Code among the entries or the notes is neither.
    is_code = [bool(original.strip()) and not line for line, original in zip(lines, written, strict=True)]
    return dict(find_margins(written)) | {
        index: kind
        for kind, found in stretches.items()
        for stretch in found
        for index in stretch
        if kind is Skipped.GUTENBERG or not is_code[index]
    }


def _find_notes(lines: list[str], written: list[str]) -> Iterator[range]:
    """Markdown's `[^1]: …` with its indented lines, and `[Footnote 1: …]`. The text layer silences their marks."""
    for start, line in enumerate(lines):
        if not line.startswith("["):
            continue
        following = range(start + 1, min(start + _MAX_NOTE_LINES, len(lines)))
        if _MARKDOWN_NOTE.match(line):
            ends = (
                end for end in following if _starts_paragraph(lines, end) and not written[end].startswith((" ", "\t"))
            )
            yield range(start, next(ends, following.stop))
        elif _BRACKETED_NOTE.match(line):
            depth = 0
            for end in (start, *following):
                depth += lines[end].count("[") - lines[end].count("]")
                if depth <= 0:
                    if lines[end].endswith("]"):
                        yield range(start, end + 1)
                    break


def _starts_paragraph(lines: list[str], index: int) -> bool:
    return bool(lines[index]) and (index == 0 or not lines[index - 1] or lines[index].startswith("#"))


def _markdown_headings(lines: list[str]) -> Iterator[Heading]:
    for index, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=False)):
        if hashed := _HASHED.match(line):
            yield Heading(index, len(hashed[1]), _as_title(hashed[2]))
        elif (underline := _UNDERLINE.fullmatch(below)) and _starts_paragraph(lines, index) and _as_title(line):
            yield Heading(index, 1 if underline[1] else 2, _as_title(line))


def _plain_headings(lines: list[str]) -> list[Heading]:
    """A heading is a paragraph of one short line, or of a numbered one and its title."""
    padded = [*lines, "", ""]
    candidates = {}
    for index, line in enumerate(lines):
        if not 0 < len(line) <= MAX_TITLE_LENGTH or not (title := _as_title(line)):
            continue
        above, below = padded[index - 1], padded[index + 1]
        # Word processors save a paragraph as one line, with no blank ones between.
        is_after_end = not above or (above[-1] not in ",;" and not (above[-1].islower() and below[:1].islower()))
        is_listed = is_numbered(above) or is_numbered(below)
        if not (above or below) or (is_numbered(title) and is_after_end and not is_listed):
            candidates[index] = title
    return [
        heading._replace(title=f"{heading.title} {_as_title(below)}")
        if (below := padded[heading.position + 1]) and _is_subtitle(below) and not padded[heading.position + 2]
        else heading
        for heading in unmarked_headings(candidates, [*map(len, lines)])
    ]


def _is_subtitle(line: str) -> bool:
    return len(line) <= MAX_TITLE_LENGTH and (line.isupper() or not line.rstrip("\"”'’").endswith("."))


def _as_title(line: str) -> str:
    return " ".join(_TITLE_MARKUP.sub("", without_note_marks(line[: 2 * MAX_TITLE_LENGTH])).split())
