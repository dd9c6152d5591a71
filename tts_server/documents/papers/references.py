"""The finder of lists of references: a title such as "Works Cited", and the entries under it.

A list ends with its last entry, so whatever follows it is text, with or without a heading.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence

from tts_server.documents.figure_captions import CAPTION

_MAX_FRAGMENT_LENGTH = 400
_MAX_FRAGMENTS_IN_A_ROW = 3
_MIN_SOURCES_AMONG_PROSE = 4

YEAR = r"(?:(?:1[5-9]|20)\d\d[a-z]?(?!\w)|n\. ?d\.|in press|forthcoming)"
_NAME = r"(?:d['’]|al-)?[^\W\d_a-zа-я][\w'’.-]*+"
_PARTICLE = r"(?:and|und|et|al\.?|[&ye]|u\.|v[ao]n|d[aeiu]|de[lnr]|dos|l[ae]|te[nr]|of|for)(?![\w'’])"
NAMES = rf"(?:{_PARTICLE} ){{0,2}}{_NAME}(?:,? (?:{_NAME}|{_PARTICLE})){{0,40}}"
"""A pattern for authors, as in "van Dam, J. and Marsh" or "Marsh et al."."""
_LOOSE_ACCENT = re.compile("[`¨´¸ˆˇ˘˙˚˜˝] ?|[\u0300-\u036f]")

_TITLE = re.compile(
    r"\W{0,9}(?:(?:\d{1,2}|[IVX]{1,4}|[A-Z])\.? +)?(?:(?:selected |list of |cited )?references?(?: list| cited)?"
    r"|references and notes|notes and references|(?:select(?:ed)? )?bibliogra(?:phy|phie|f[ií]a|fie)|sources|citations"
    r"|(?:works|literature) cited|(?:literatur|quellen)(?:verzeichnis)?|r[eé]f[eéê]r[eéê]nc(?:es|ias)(?: bibliogr\w+)?"
    r"|riferimenti(?: bibliografici)?|(?:список )?литератур[аы]|[参參]考文[献獻]|참고 ?문헌|संदर्भ(?: सूची)?)\W{0,9}",
    re.IGNORECASE,
)
_OTHER_TITLE = re.compile(
    r"\W*(?:appendi|annex|anhang|anexo|apendice|supplement|acknowledg|affiliation|about the|biograph|附录|付録)", re.I
)
_LABEL = re.compile(r"\[([\w+]{1,12})\]|(\d{1,3})[.)]?(?= \D)")
_AUTHORS = re.compile(
    rf"{NAMES}[.,]? ?\({YEAR}|(?=\S+ ){NAMES}(?:(?<=\w\w\.)|(?<=[A-Z]\.)|[,:])(?= \W?[^\W_a-z])|[_—-]{{3}}"
)
# Not every name in an entry: a publisher's town would make a citation of "(London, 1851)".
_AUTHORS_ANYWHERE = re.compile(
    rf"\A(?:\[\S+ |\d\S* )?{NAMES}|(?<![\w-]){_NAME}(?=,? [A-Z]{{1,3}}\b[., ]|(?:\.? \(|\. ){YEAR}[.)])"
)
_SOURCE = re.compile(rf"(?<!\d){YEAR}|https?://|www\.|(?i:\b(?:doi|isbn|arxiv)\b)|[\d)][:,.] ?\d+ ?[–-] ?\d|\bpp\. ?\d")
_YEAR_IN_A_SENTENCE = re.compile(rf"\b[A-Za-z][a-z]+ {YEAR}|\((?=[^\W\d])[^()]*+\)|\({YEAR}\),? [a-z]")
_PROSE = re.compile(r"\b(?:[Ww]e|[Oo]ur|[Tt]his|[Tt]hese|I [a-z]+|[Hh]e|[Ss]he|was|were|had|shows?|lists|gives)\b")
_WORD = re.compile(r"\w+")


class References:
    """The lists of references among paragraphs. Markup has named the `headings` and the `marked` entries."""

    def __init__(self, paragraphs: Sequence[str], headings: Collection[int], marked: Collection[int]) -> None:
        titles = (index for index, text in enumerate(paragraphs) if is_references_title(text))
        self.paragraphs = sorted(
            {*marked, *(index for each in titles for index in _list_at(each, paragraphs, headings))}
        )
        """The indexes of their titles and entries."""
        entries = [without_accents(paragraphs[index]) for index in self.paragraphs]
        entries = [entry for entry in entries if not is_references_title(entry)]
        # Entries with no space between them may have been read as one paragraph.
        labels = (label for entry in entries for label in (_LABEL.match(entry), *re.finditer(r"\[([\w+]+)\]", entry)))
        self.labels = {label[label.lastindex or 0] for label in labels if label}
        """What a citation in brackets may hold."""
        self.labels = self.labels or {str(number) for number in range(1, len(entries) + 1)}
        authors = (found[0] for entry in entries for found in _AUTHORS_ANYWHERE.finditer(entry))
        self.surnames = {word.casefold() for names in authors for word in _WORD.findall(names) if word[0].isupper()}


def is_references_title(text: str) -> bool:
    return _TITLE.fullmatch(text) is not None


def _list_at(title: int, paragraphs: Sequence[str], headings: Collection[int]) -> list[int]:
    """A PDF may break an entry into fragments, which do not look like entries, and put a figure between two."""
    found: list[int] = []
    fragments: list[int] = []
    for index in range(title + 1, len(paragraphs)):
        text = without_accents(paragraphs[index])
        if not text or CAPTION.match(text):
            continue
        if index in headings or _OTHER_TITLE.match(text) or is_references_title(paragraphs[index]):
            break
        is_prose = _PROSE.search(text) is not None
        if _is_entry(text, is_prose=is_prose) or (found and _is_sources(text, is_prose=is_prose)):
            found += [*fragments, index]
            fragments = []
        elif not is_prose and len(text) <= _MAX_FRAGMENT_LENGTH and len(fragments) < _MAX_FRAGMENTS_IN_A_ROW:
            fragments.append(index)
        else:
            break
    return [title, *found] if found else []


def _is_entry(text: str, *, is_prose: bool) -> bool:
    """A work's title may read like prose, so such an entry must show more of its form."""
    label = _LABEL.match(text)
    has_authors = _AUTHORS.match(text[label.end() :].lstrip() if label else text) is not None
    if label and label[1] and has_authors:
        return True
    if is_prose and not (label and label[1]):
        return has_authors and re.search(rf"[.(] ?{YEAR}[.),]|, {YEAR}\W*\Z|\d[:,] ?\d+[–-]\d", text) is not None
    return bool(label or has_authors) and _SOURCE.search(text) is not None


def _is_sources(text: str, *, is_prose: bool) -> bool:
    """Whether it is the end of an entry, or several entries that were read as one paragraph."""
    sources = len(_SOURCE.findall(_YEAR_IN_A_SENTENCE.sub("", text)))
    return sources * _MAX_FRAGMENT_LENGTH >= len(text) and (not is_prose or sources >= _MIN_SOURCES_AMONG_PROSE)


def without_accents(text: str) -> str:
    """TeX prints an accent apart from its letter, and often far from it."""
    return _LOOSE_ACCENT.sub("", unicodedata.normalize("NFD", text))
