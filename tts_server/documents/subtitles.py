"""The reader of subtitles in SRT and WebVTT. A sentence runs on from cue to cue, as it does for a viewer."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tts_server.documents.blocks import Block, TextSpan, UnspokenSpan, one_line, tidied
from tts_server.documents.document import DocumentDraft, Unspoken
from tts_server.documents.markdown import pieces_of
from tts_server.text.plays.labels import MAX_NAME_LENGTH, may_be_a_speaker, read_label

_MAX_SECONDS_WITHIN_A_SENTENCE = 2
_TIME = r"(?:\d{1,4}:)?\d\d?:\d\d?(?:[.,:]\d{1,3})?"
_TIMES = re.compile(rf"({_TIME})\s*+--?> *({_TIME})")
_OPENING = re.compile(rf"\s*+(?:WEBVTT(?!\S)|\d{{1,6}}\s++{_TIMES.pattern}|(?=[\d:]++[.,]\d{{3}}){_TIMES.pattern})")
_OTHER_BLOCK = re.compile(r"WEBVTT(?!\S)|NOTE(?!\S)|(?:STYLE|REGION)\Z")
_WORD_TIME = re.compile(rf"<{_TIME}>")
_STYLING = re.compile(
    rf"</?(?:[biucv]|font|lang|ruby|rt)(?:[ .][^<>]*+)?>|{_WORD_TIME.pattern}|\{{(?:\\[^{{}}]*+|/?[biu])\}}", re.I
)
_BEFORE_A_VOICE = re.compile(r"(?<=[^-])(?<!- )(?=<v[ .])")
_VOICE = re.compile(r"[- ]*<v(?:\.[^\s<>]*)? ([^<>]*)>")
_NOT_IN_A_NAME = re.compile(r"[<>:：*`\[\]\x00-\x1f]")
_NEW_SPEAKER = re.compile(r"[-–—](?!\d) ?|>> ?")
_FINISHED = re.compile(r"(?<!\.\.)[.!?。！？♪\])][\"'”’»]*\Z")
_TITLE = re.compile(r"\b(?:Mrs?|Ms|Dr|St|Prof)\.\Z")


@dataclass
class _SubtitleCue:
    """The lines that are shown together, and their times in seconds."""

    start: float
    end: float
    lines: list[str] = field(default_factory=list)


def is_subtitles(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_subtitles(text: str) -> DocumentDraft:
    parts = list(_parts(text))
    cues = [part for part in parts if isinstance(part, _SubtitleCue)]
    # Automatic captions, which time each word, roll: a cue shows the line before it once more.
    blocks = _paragraphs(cues, rolls=_WORD_TIME.search(text) is not None)
    return DocumentDraft(list(pieces_of([*blocks, *(part for part in parts if isinstance(part, Block))])))


def _parts(text: str) -> Iterator[_SubtitleCue | Block]:
    """The cues, and a block for each line of WebVTT's header, comments and styles."""
    is_vtt = text.lstrip().startswith("WEBVTT")
    lines = [line.strip() for line in text.split("\n")]
    cue, kind = None, Unspoken.METADATA
    for index, (above, line, below) in enumerate(zip(["", *lines], lines, [*lines[1:], ""], strict=False)):
        if times := _TIMES.match(line):
            yield (cue := _SubtitleCue(_seconds(times[1]), _seconds(times[2])))
        elif not line or (_TIMES.match(below) and (line.isdecimal() or (is_vtt and not above))):
            continue  # A cue's counter or name.
        else:
            if is_vtt and not above and (other := _OTHER_BLOCK.match(line)):
                cue, kind = None, Unspoken.COMMENTS if other[0] == "NOTE" else Unspoken.METADATA
                line = line[other.end() :]
            if cue:
                cue.lines.append(line)
            else:
                yield Block([], place=f"line {index + 1}", unspoken=[UnspokenSpan(kind, line)])


def _paragraphs(cues: list[_SubtitleCue], *, rolls: bool) -> list[Block]:
    paragraphs: list[Block] = []
    last, last_end, last_voice = "", 0.0, ""
    for cue in cues:
        is_finished = _FINISHED.search(last) and not _TITLE.search(last)
        is_new = bool(not last or is_finished or cue.start - last_end > _MAX_SECONDS_WITHIN_A_SENTENCE)
        for written in (part for line in cue.lines for part in _BEFORE_A_VOICE.split(line)):
            line = one_line(html.unescape(_STYLING.sub("", written.replace("\\N", " "))))
            dash = _NEW_SPEAKER.match(line)
            line = line[dash.end() :] if dash else line
            if not line or (rolls and line == last):
                continue
            voice = _voice_of(written)
            if is_new or dash or (voice and voice != last_voice) or _opens_with_a_name(line):
                goes_on = bool(voice) and voice == last_voice
                speaker = "" if goes_on else voice
                paragraphs.append(Block([], speaker=speaker, is_speaker_shown=False, continues_speech=goes_on))
                last_voice = voice
            paragraphs[-1].spans.append(TextSpan(f"{line} "))
            last, is_new = line, False
        last_end = cue.end
    return [replace(block, spans=tidied(block.spans)) for block in paragraphs]


def _voice_of(line: str) -> str:
    """The name in WebVTT's `<v Ann>`."""
    tag = _VOICE.match(line)
    return one_line(_NOT_IN_A_NAME.sub(" ", html.unescape(tag[1])))[:MAX_NAME_LENGTH].rstrip() if tag else ""


def _opens_with_a_name(line: str) -> bool:
    label = read_label(line)
    return label is not None and label.has_colon and may_be_a_speaker(label)


def _seconds(time: str) -> float:
    clock, _, fraction = time.replace(",", ".").partition(".")
    whole = sum(int(part) * 60**power for power, part in enumerate(reversed(clock.split(":")[:3])))
    return float(f"{whole}.{fraction or 0}")
