"""The finder of citations, such as `[3]` and `(Marsh, 2019)`, that a sentence is whole without."""

import re
from collections.abc import Iterator

from tts_server.documents.papers.references import NAMES, YEAR, References, without_accents
from tts_server.text.clean.notes import find_note_marks
from tts_server.text.patterns import words

_CONTEXT = 40
_AS_DIGITS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")

_PART = r"(?i:pp?|s|ch(?:ap(?:ter)?)?|sec(?:tion)?|theorem|lemma|table|fig(?:ure)?|eq(?:uation)?)\.? ?"
_PAGES = rf"(?:[,:] ?(?:{_PART})?\d[\d.]*+(?: ?[–-] ?\d+)?f*+\.?)"
_LABEL = r"(?:\d{1,3}|[A-Z][A-Za-z]{0,5}\+?\d\d[a-z]?)"
_BRACKET = rf"\[{_LABEL}(?: ?[-–,;] ?{_LABEL}){{0,30}}(?:(?=, ?[A-Za-z]){_PAGES})?\]"
_CANDIDATE = re.compile(
    rf"(?P<labels>{_BRACKET}(?: ?[-–,]? ?{_BRACKET})*+)"
    r"|\((?:[^()]|\([^()]{4,20}\)){6,900}+\)|\[[^\[\]]{6,900}+\](?![(\[])|（[^（）]{6,900}+）"
)
_LEAD_IN = (
    r"(?:(?i:see|also|but|and|e\.g\.|i\.e\.|cf\.|for example|for instance|reviewed in|as cited in"
    r"|vgl\.|siehe|voir|vease),? ){0,4}"
)
_WORK = (
    rf"{_LEAD_IN}(?>{NAMES}),? ?[(\[]?{YEAR}(?:[,;/] ?(?:{YEAR}|[a-z]\b))*+{_PAGES}?[)\]]?"
    r"(?:,? (?:inter alia|among others|for (?:an? |more )?(?:review|survey|overview|details)|and references therein))?"
)
_WORKS = re.compile(rf"(?>{_WORK})(?:[;,]? (?>{_WORK}))*+")
_AUTHOR_AND_PAGE = re.compile(rf"(?>{NAMES}) \d{{1,3}}(?:[–-]\d{{1,3}})?")
_PANDOC_KEYS = re.compile(rf"{_LEAD_IN}-?@[\w:.-]++{_PAGES}?(?:; {_LEAD_IN}-?@[\w:.-]++{_PAGES}?)*+")
_SURELY_WORKS = re.compile(rf"et al\b|&|\bpp?\. ?\d|\d\d[a-z]\b|{YEAR}; ")
_DATES = words(
    """january february march april may june july august september october november december jan feb mar apr jun jul aug
    sep sept oct nov dec spring summer autumn fall winter since until from in before after by"""
)
_WORD = re.compile(r"[^\W\d_]+")

_NEEDS_AN_OBJECT = words(
    """a about adapt adapts adopt adopting adopts after against also although among an and are as at be because before
    between both but by cf cite compare consult e.g either except extend extending extends follow following follows for
    from how i.e if in include includes including into is like namely neither nor notably of on or outperform
    outperforms over per ref refs reference references see since than that the to under unlike upon using versus via vs
    was were when where whereas while with within
    array bounds index indices interval list matrix range shape tuple vector
    aus bei durch laut mit nach oder siehe und vgl von wie con de en o por según véase ver y à avec dans et ou par
    selon voir da di e secondo vedi com em segundo"""
)
_LAST_WORD = re.compile(r"(?:\w\.\w|\w+)(?=\.?\Z)")
_SUBJECT_AND_VERB = re.compile(r"\b(?:[Ww]e|I|[Tt]hey)(?: also| then| \w+ly)? \w+\Z")
_ABBREVIATIONS = words("cf e.g i.e ref refs vs vgl")


class CitationFinder:
    """The finder of a paper's citations. Its references, where it has any, tell them from their look-alikes."""

    def __init__(self, references: References) -> None:
        self._labels, self._surnames = references.labels, references.surnames

    def find(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each, with the spaces before it. A line break may stand for a space."""
        text = text.replace("\n", " ").replace("\xa0", " ")
        marks = {start: end for start, end in find_note_marks(text) if self.is_label(text[start:end])}
        found: list[tuple[int, int]] = []
        for start, end in sorted({*self._in_brackets(text), *marks.items()}, key=lambda each: (each[0], -each[1])):
            while start and text[start - 1] == " ":
                start -= 1
            if not found or start >= found[-1][1]:
                found.append((start, end))
        return found

    def is_label(self, text: str) -> bool:
        """Whether a mark such as `[2, 5]` or `¹²` names only entries of the list."""
        cited = re.findall(r"[\w+]+", re.sub(r", ?(?=[a-z]|[A-Z][a-z]+\.? ).*?\]", "]", text.translate(_AS_DIGITS)))
        return bool(cited) and self._labels.issuperset(cited)

    def _in_brackets(self, text: str) -> Iterator[tuple[int, int]]:
        for match in _CANDIDATE.finditer(text):
            start, end = match.span()
            before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
            if match["labels"]:
                # Where it touches a word it may be an index, which `find_note_marks` tells.
                is_citation = before.endswith(" ") and self.is_label(match[0])
            else:
                is_citation = self._names_works(match[0][1:-1])
            if is_citation and not _is_part_of_sentence(before.rstrip(), after):
                yield start, end

    def _names_works(self, text: str) -> bool:
        if _PANDOC_KEYS.fullmatch(text):
            return True
        text = " ".join(without_accents(re.sub(r"[*_]| \[[A-Z]+\]", "", text)).replace("，", ", ").split())
        names = {word.casefold() for word in _WORD.findall(text) if len(word) > 1 and not word.islower()}
        is_listed = not self._surnames.isdisjoint(names - _DATES)
        if not _WORKS.fullmatch(text):
            return is_listed and names <= self._surnames and _AUTHOR_AND_PAGE.fullmatch(text) is not None
        # `(Paris, 1889)` and `(March 2020)` have the same form.
        is_dated = not names.isdisjoint(_DATES)
        return is_listed or (not is_dated and (not self._surnames or _SURELY_WORKS.search(text) is not None))


def as_said(citation: str) -> str:
    """A citation that is kept. In square brackets or raised, the text layer would take it for the mark of a note."""
    if citation.startswith(("(", "（")):
        return citation
    return f"({re.sub(r'[][^]', '', citation.replace('][', ', ')).translate(_AS_DIGITS)})"


def _is_part_of_sentence(before: str, after: str) -> bool:
    """As in `see [3]`, `[3] shows` and `following (Marsh, 2019), we`."""
    if after.startswith(("'s", "’s")) or not before or before[-1] in "=∈×(:–—-+<>":
        return True
    last = _LAST_WORD.search(before)
    word = last[0].lower() if last else ""
    if before.endswith("et al."):
        return False
    if before[-1] in ",;" or (before[-1] in ".!?" and word not in _ABBREVIATIONS):
        return re.match(r",? +[a-z]", after) is not None or before.endswith(("e.g.,", "example,", "instance,"))
    return word in _NEEDS_AN_OBJECT or _SUBJECT_AND_VERB.search(before) is not None
