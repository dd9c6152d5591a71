"""The wording of one stretch of a book apart from the rest, and the style that corrected text is spoken in."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tts_server.errors import InvalidInput
from tts_server.speech.items import SpeechItem
from tts_server.speech.options import Options
from tts_server.speech.reading import writing_check
from tts_server.speech.service import Service
from tts_server.text import Segment, Style, TextRules
from tts_server.text.patterns import CLOSERS
from tts_server.text.segment import PLAIN
from tts_server.text.split.segmenter import split_text

LONGER_THAN_ANY_SEGMENT = 1_000.0
_OPEN_END = re.compile(rf"(?:(?P<comma>,)|\w)[{CLOSERS}]*\Z")
_OWN_STOP = re.compile(r"\.\W*\Z")


class Rewording:
    """The reader of single stretches of one book's text, by that book's rules."""

    def __init__(self, service: Service, options: Options, rules: TextRules) -> None:
        self._service = service
        self._options = options
        # A stretch may have one half of an element.
        self._rules = replace(rules, on_bad_markup=lambda _: None)

    def split(self, text: str, start: int, like: Segment) -> list[SpeechItem]:
        """The items of a text that stands at `start`. If `like` ends in mid-sentence, so does the text."""
        splitter = self._service.splitter(self._options, self._rules)
        items = [*splitter.feed(text), *splitter.end_speaker()]
        if items and isinstance(items[-1], Segment):
            items[-1] = _ending_like(items[-1], like)
        return [item.moved_by(start) if isinstance(item, Segment) else item for item in items]

    def as_asked(self, segment: Segment, voice: str | None, speed: float | None) -> Segment:
        """The segment with the voice and the speed that a redo sets. Raises InvalidInput."""
        style = segment.style._replace(speed=speed or segment.style.speed)
        if voice is None:
            return replace(segment, style=style)
        segment = self.in_style(segment, style._replace(voice=self._rules.for_voice(voice).name))
        check = writing_check(self._service.voices_for(), self._options)
        check.add(segment)
        check.finish()
        return segment

    def in_style(self, segment: Segment, style: Style) -> Segment:
        """The segment in another style. A voice with another language or other tags gets its own wording."""
        rules = self._rules
        worded_for, voice = rules.for_voice(segment.style.voice), rules.for_voice(style.voice)
        if (worded_for.language, worded_for.tags) == (voice.language, voice.tags):
            return replace(segment, style=style)
        one_voice = replace(rules, language=voice.language, tags=voice.tags, dialogue_voice=None, find_voice=None)
        worded = _segments_of(segment.text, replace(one_voice, cast=dict.fromkeys(rules.cast, "")))
        if not worded:
            raise InvalidInput(f"That voice has no way to say {segment.text[:60]!r}. Choose another.", field="voice")
        if len(worded) == 1:
            new = _ending_like(worded[0], segment).moved_by(segment.start)
            segment = replace(new, text=segment.text, start=segment.start, end=segment.end, boundary=segment.boundary)
        language = None if voice.language == rules.language else voice.language
        return replace(segment, style=style._replace(language=language))

    def inheriting(self, old: Sequence[Segment], text: str, new: Sequence[SpeechItem]) -> list[SpeechItem]:
        """The items of a `text` that corrects the segments `old`, in their style unless the text asks for another."""
        replaced = [(own, segment.style) for segment in old for own in self._own_styles(segment.text) or [PLAIN]]
        asked, found = self._own_styles(text), [item.style for item in new if isinstance(item, Segment)]
        meanings = [_meanings(field, replaced, asked, found) for field in range(len(Style._fields))]

        def inherited(segment: Segment) -> Segment:
            values = (meaning.get(value, value) for meaning, value in zip(meanings, segment.style, strict=True))
            return self.in_style(segment, Style._make(values))

        return [inherited(item) if isinstance(item, Segment) else item for item in new]

    def _own_styles(self, text: str) -> list[Style]:
        """The styles that a text asks for by itself, with no markup around it."""
        return [segment.style for segment in _segments_of(text, self._rules)]


def _meanings(
    field: int, replaced: Sequence[tuple[Style, Style]], asked: Sequence[Style], found: Sequence[Style]
) -> dict[object, object]:
    """What the values of one field of style, such as the voice, stand for in a corrected text.

    `replaced` pairs each style that the old text asked for by itself with the one that it was spoken in. The new text
    by itself asks for `asked`, and where it stands it is read as `found`.
    """
    # A mark that the old text had too, such as its quotes, means what it meant there: a redo may have overruled it.
    meanings: dict[object, object] = {own[field]: had[field] for own, had in replaced if own[field] is not None}
    marked = {*meanings, *(style[field] for style in asked)} - {None}
    unmarked = [style[field] for style in found if style[field] not in marked]
    from_around = [had[field] for own, had in replaced if own[field] is None]
    # Words that are added outside the old text's marks, such as "he said", are not in the voice of those marks.
    if unmarked and (from_around or not any(style[field] in meanings for style in found)):
        meanings[unmarked[0]] = from_around[0] if from_around else replaced[0][1][field]
    return meanings


def _segments_of(text: str, rules: TextRules) -> list[Segment]:
    """A text's segments, as long as its paragraphs and styles allow."""
    items = split_text(text, rules, max_seconds=LONGER_THAN_ANY_SEGMENT)
    return [item for item in items if isinstance(item, Segment)]


def _ending_like(segment: Segment, like: Segment) -> Segment:
    """A text that is read by itself gets a full stop, which a part of a sentence must not have."""
    goes_on = _OPEN_END.search(like.spoken)
    if not goes_on or not segment.spoken.endswith(".") or _OWN_STOP.search(segment.text):
        return segment
    return replace(segment, spoken=segment.spoken[:-1] + (goes_on["comma"] or ""))
