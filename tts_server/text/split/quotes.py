"""Finds quoted speech, for a narrator who leaves it to another voice."""

import re
from collections.abc import Iterator

from tts_server.text.clean.stand_ins import GAP
from tts_server.text.segment import Boundary
from tts_server.text.split.endings import SPEECH_VERBS
from tts_server.text.split.sentences import Passage

_LEAD = rf"[^\s(\[*_—–:,{GAP}-]"
_OPENER = re.compile(
    rf"""[“„«「『]|(?<!{_LEAD})(?:["»](?=[^\s.,;:!?)]|\.\.)|[‘‚](?=\S)"""
    r"|'(?![Tt](?:is|was|were|ill?)\b|[Ee]m\b|[Cc]ause\b)(?=[A-ZÀ-Þ]))"
)
_AFTER_PUNCTUATION = rf"(?<=[.,!?…—*_{GAP}-])[’'](?!\w)"
# After a letter, a single mark may be an apostrophe: it closes only if no likelier one follows.
_SINGLE_CLOSER = rf"{_AFTER_PUNCTUATION}|(?<=\w)[’'](?!\w)(?:(?<!s.)(?<!in.)|(?=[.,;!?]|\Z))(?![^‘]*?[.,!?…][’'](?!\w))"
_CLOSERS = {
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


class QuoteFinder:
    """Takes every passage of a text, in order. A quotation that is left open ends with its paragraph."""

    def __init__(self) -> None:
        self._closer: re.Pattern[str] | None = None

    def edges_in(self, passage: Passage) -> Iterator[tuple[int, bool]]:
        """The places where speech starts or ends, each with whether it starts."""
        text, done = passage.text, 0
        yield 0, self._closer is not None
        while mark := (self._closer or _OPENER).search(text, done):
            done = mark.end()
            if self._closer:
                self._closer = None
                yield done, False
                continue
            closer = _CLOSERS[mark[0]]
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
