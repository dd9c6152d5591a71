"""The stage that cuts a passage into stretches of one style, at markup's changes and around quoted speech."""

import re
from collections.abc import Iterator

from tts_server.text.clean.stand_ins import GAP
from tts_server.text.patterns import CLOSERS
from tts_server.text.segment import PLAIN, Boundary, Style
from tts_server.text.split.endings import SPEECH_VERBS
from tts_server.text.split.sentences import Passage
from tts_server.text.split.style_changes import StyleChanges, StylesBySource, StyleSource, combined

_CLOSING_MARKS = re.compile(rf"[{GAP}*_.,;:!?…。，！？{CLOSERS}]++(?!\w)|[{GAP}.,;:!?…。，！？]*+(?<![\d{GAP}][.,:])")
_OPENING_MARKS = re.compile(rf"(?<!\S)[{GAP}*_(\"'“‘„«¿¡]+\Z")
_MAX_MARKS = 200

_LEAD = rf"[^\s(\[*_—–:,{GAP}-]"
_OPENING_QUOTE = re.compile(
    rf"""[“„«「『]|(?<!{_LEAD})(?:["»](?=[^\s.,;:!?)]|\.\.)|[‘‚](?=\S)"""
    r"|'(?![Tt](?:is|was|were|ill?)\b|[Ee]m\b|[Cc]ause\b)(?=[A-ZÀ-Þ]))"
)
_AFTER_PUNCTUATION = rf"(?<=[.,!?…—*_{GAP}-])[’'](?!\w)"
# After a letter, a single mark may be an apostrophe: it closes only if no likelier one follows.
_SINGLE_CLOSER = rf"{_AFTER_PUNCTUATION}|(?<=\w)[’'](?!\w)(?:(?<!s.)(?<!in.)|(?=[.,;!?]|\Z))(?![^‘]*?[.,!?…][’'](?!\w))"
_CLOSING_QUOTES = {
    opener: re.compile(closer)
    for openers, closer in {
        '"“': '["”]',
        "„": '["“”]',
        "«": "»",
        "»": "«",
        "「": "」",
        "『": "』",
        "‘'": _SINGLE_CLOSER,
        "‚": "‘",
    }.items()
    for opener in openers
}
_WORD_BEFORE = re.compile(rf"([^\W\d_][\w-]*) [*_{GAP}]*\Z")
_SAID_ALOUD = re.compile(r"[!?…—]|[A-ZÀ-Þ].* .* .*[.,]\Z")


class StyleSplitter:
    """The stage that cuts passages wherever their style changes. It must see every passage of a text, in order."""

    def __init__(self, changes: StyleChanges, dialogue_voice: str | None) -> None:
        self._changes = changes
        self._quotes = _QuoteFinder() if dialogue_voice else None
        self._quoted = Style(dialogue_voice)
        self._styles: StylesBySource = {}
        self._style = PLAIN

    def skip_to(self, offset: int) -> None:
        """Skip text that gives no passage, so that its style changes do not pile up."""
        for _, styles in self._changes.take_before(offset):
            self._follow(styles)

    def of(self, passage: Passage) -> Iterator[tuple[Passage, Style]]:
        """The stretches of a passage, each with its style."""
        text, done = passage.text, 0
        for index, styles in self._changes_in(passage):
            cut = max(done, _beside_marks(text, index))
            if cut > done:
                yield _part(passage, done, cut, Boundary.WORD), self._style
            done = cut
            self._follow(styles)
        yield _part(passage, done, len(text), passage.closing) if done else passage, self._style

    def _changes_in(self, passage: Passage) -> list[tuple[int, StylesBySource]]:
        noted = self._changes.take_before(passage.start + len(passage.text))
        changes = [(max(0, offset - passage.start), styles) for offset, styles in noted]
        if self._quotes:
            edges = self._quotes.edges_in(passage)
            changes += [(index, {StyleSource.QUOTATION: self._quoted if opens else PLAIN}) for index, opens in edges]
            changes.sort(key=lambda change: change[0])
        return changes

    def _follow(self, styles: StylesBySource) -> None:
        self._styles |= styles
        self._style = combined(self._styles)


def _beside_marks(text: str, index: int) -> int:
    """Punctuation stays with the word that it touches, on whichever side of a tag it stands."""
    if opening := _OPENING_MARKS.search(text, max(0, index - _MAX_MARKS), index):
        return opening.start()
    closing = _CLOSING_MARKS.match(text, index, index + _MAX_MARKS) if text[index - 1 : index].strip() else None
    return closing.end() if closing else index


def _part(passage: Passage, start: int, end: int, closing: Boundary | None) -> Passage:
    text = passage.text[start:end].lstrip()
    return Passage(text.rstrip(), passage.start + end - len(text), closing)


class _QuoteFinder:
    """The finder of quoted speech, for `dialogue_voice`. A quotation that is left open ends with its paragraph."""

    def __init__(self) -> None:
        self._closer: re.Pattern[str] | None = None

    def edges_in(self, passage: Passage) -> Iterator[tuple[int, bool]]:
        """The places where speech starts or ends, each with whether it starts."""
        text, done = passage.text, 0
        yield 0, self._closer is not None
        while mark := (self._closer or _OPENING_QUOTE).search(text, done):
            done = mark.end()
            if self._closer:
                self._closer = None
                yield done, False
                continue
            closer = _CLOSING_QUOTES[mark[0]]
            if (end := closer.search(text, done)) and _is_only_cited(text, mark, end):
                done = end.end()
            else:
                self._closer = closer
                yield mark.start(), True
        if passage.closing is Boundary.PARAGRAPH:
            self._closer = None


def _is_only_cited(text: str, opener: re.Match[str], closer: re.Match[str]) -> bool:
    """A title or a term is part of its clause: `the so-called "expert" left`."""
    word = _WORD_BEFORE.search(text[max(0, opener.start() - 30) : opener.start()])
    is_in_a_clause = word is not None and word[1] not in SPEECH_VERBS
    return is_in_a_clause and not _SAID_ALOUD.search(text[opener.end() : closer.start()][:200])
