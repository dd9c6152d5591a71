"""SRT and WebVTT captions from the times at which words were spoken."""

import html
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tts_server.errors import InvalidInput
from tts_server.text import Segment, Segmenter, TextRules
from tts_server.timing import TimedSegment, clock_time, to_ms

CaptionFormat = Literal["srt", "vtt"]

HEADERS: dict[CaptionFormat, str] = {"srt": "", "vtt": "WEBVTT\n\n"}
LINE_WIDTH = 42
LINES_PER_CUE = 2

_ENGLISH = TextRules()
_LONGER_THAN_ANY_SEGMENT = 3_600.0
_FULL_STOPS = (".", "。", "।")
_WORD = re.compile(r"[^\W_]+")
# SRT has no escapes. An invisible word joiner keeps a player from taking these for a tag or a style.
_SRT_MARKUP = re.compile(r"<(?=[^<]*>)|\{(?=[^{]*\})|\\(?=[A-Za-z])")


@dataclass(frozen=True)
class Cue:
    """One screen of a caption."""

    text: str
    start_ms: int
    end_ms: int


def caption_format_of(path: Path) -> CaptionFormat:
    if path.suffix.lower() not in (".srt", ".vtt"):
        raise InvalidInput(f"Cannot tell the format of the captions {path.name}. End the name in .srt or .vtt.")
    return "srt" if path.suffix.lower() == ".srt" else "vtt"


def render_captions(segments: Iterable[TimedSegment], format: CaptionFormat, rules: TextRules = _ENGLISH) -> str:
    cues = enumerate(cues_of(segments, rules), 1)
    return HEADERS[format] + "".join(cue_block(number, cue, format) for number, cue in cues)


def cues_of(segments: Iterable[TimedSegment], rules: TextRules) -> Iterator[Cue]:
    """The cues of these segments. A segment's first cue starts with it, and its last cue ends with it.

    The other cues start with their first word.
    """
    rules = rules.for_showing()
    for timed in segments:
        segment = timed.segment
        sentences = _split(segment.text, rules)
        offsets = [segment.text_start + offset for offset in _offsets_of_letters(sentences, rules)]
        shown, start_ms = 0, to_ms(segment.start)
        for screen in _screens(_shown(sentences, rules)):
            shown += _letters_in(screen)
            end_ms = to_ms(timed.time_at(offsets[shown]) if shown < len(offsets) else segment.end)
            if end_ms > start_ms:
                yield Cue(screen, start_ms, end_ms)
                start_ms = end_ms


def cue_block(number: int, cue: Cue, format: CaptionFormat) -> str:
    if format == "vtt":
        mark, text = ".", html.escape(cue.text, quote=False)
    else:
        mark, text = ",", _SRT_MARKUP.sub("\\g<0>\u2060", cue.text).replace("-->", "--\u2060>")
    return f"{number}\n{clock_time(cue.start_ms, mark)} --> {clock_time(cue.end_ms, mark)}\n{text}\n\n"


def shown_text(text: str, rules: TextRules) -> str:
    """A text's words as a caption shows them, on one line."""
    rules = rules.for_showing()
    return " ".join(_shown(_split(text, rules), rules))


def _split(text: str, rules: TextRules) -> list[Segment]:
    segmenter = Segmenter(rules, max_seconds=_LONGER_THAN_ANY_SEGMENT, streamed=True)
    return [item for item in (*segmenter.feed(text), *segmenter.finish()) if isinstance(item, Segment)]


def _offsets_of_letters(sentences: list[Segment], rules: TextRules) -> Iterator[int]:
    """The offset in the segment of each letter or digit that is shown. Wrapping lines does not change their count."""
    tags = {f"<{tag}>" for tag in rules.tags}
    for word in (word for sentence in sentences for word in sentence.words if word.spoken not in tags):
        yield from (min(word.start + index, word.end) for index in range(_letters_in(word.spoken)))


def _letters_in(text: str) -> int:
    return sum(map(str.isalnum, text))


def _shown(sentences: list[Segment], rules: TextRules) -> Iterator[str]:
    """The words as they were written, without Markdown, pause marks and emotion tags."""
    for sentence in sentences:
        words = sentence.spoken
        for tag in rules.tags:
            words = words.replace(f" <{tag}>", "").replace(f"<{tag}>", "")
        if _WORD.search(words):
            words = " ".join(words.split())
            yield _without_added_stop(words, sentence.text) if sentence is sentences[-1] else words


def _without_added_stop(words: str, written: str) -> str:
    """The model is given a full stop where the text has none: after a heading, or where a sentence was cut."""
    after_last_word = written.rpartition(_WORD.findall(words)[-1])[2]
    return words[:-1] if words.endswith(_FULL_STOPS) and words[-1] not in after_last_word else words


def _screens(sentences: Iterable[str]) -> Iterator[str]:
    """The text of each cue. Short sentences share one, and a long sentence is spread evenly over several."""
    held = ""
    for sentence in sentences:
        joined = f"{held}{'' if _is_wide(held[-1:]) else ' '}{sentence}".lstrip()
        if held and len(textwrap.wrap(joined, _width_for(joined))) > LINES_PER_CUE:
            yield from _spread(held)
            joined = sentence
        held = joined
    if held:
        yield from _spread(held)


def _spread(text: str) -> Iterator[str]:
    widest = _width_for(text)
    lines = textwrap.wrap(text, widest)
    if len(lines) > 1:
        room = math.ceil(len(lines) / LINES_PER_CUE) * LINES_PER_CUE
        longest_word = max(map(len, text.split()))
        narrowest = max(len(text) // room, longest_word if longest_word <= widest else 1)
        attempts = (textwrap.wrap(text, width) for width in range(narrowest, widest, 2))
        lines = next((attempt for attempt in attempts if len(attempt) <= room), lines)
    for first in range(0, len(lines), LINES_PER_CUE):
        yield "\n".join(lines[first : first + LINES_PER_CUE])


def _width_for(text: str) -> int:
    return LINE_WIDTH // 2 if _is_wide(text) else LINE_WIDTH


def _is_wide(text: str) -> bool:
    """Whether most characters take two columns, as in Chinese, Japanese and Korean."""
    return not text.isascii() and 2 * sum(unicodedata.east_asian_width(one) in "WF" for one in text) > len(text)
