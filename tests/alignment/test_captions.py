import io
import itertools
import re
from pathlib import Path

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_server.alignment.captions import LINE_WIDTH, Cue, caption_format_of, cue_block, cues_of, render_captions
from tts_server.errors import InvalidInput
from tts_server.text import TextRules
from tts_server.timing import SpokenSegment, SpokenWord, TimedSegment

LONG = (
    "The ferry left the northern harbour a little after nine, with a full load of cars and a school party on the upper "
    "deck, and reached the island at noon. Yes. It rained."
)


def spoken(text, start=0.0, end=10.0):
    return TimedSegment(SpokenSegment(text, 0, len(text), start, end))


def shown(text, **rules):
    return " ".join(cue.text for cue in cues_of([spoken(text)], TextRules(**rules))).replace("\n", " ")


def played(captions, format):
    """The start, the end and the text of each cue as FFmpeg reads them. A style would show as {\\…}."""
    with av.open(io.BytesIO(captions.encode()), format={"srt": "srt", "vtt": "webvtt"}[format]) as container:
        return [
            (packet.pts, packet.pts + packet.duration, packet.decode()[0].ass.decode().split(",", 8)[8])
            for packet in container.demux()
            if packet.size
        ]


def test_both_formats():
    segments = [spoken("Hello.", 0, 1.5), spoken("Later.", 359_999.9996, 360_001.25)]
    expected = "1\n00:00:00,000 --> 00:00:01,500\nHello.\n\n2\n100:00:00,000 --> 100:00:01,250\nLater.\n\n"
    assert render_captions(segments, "srt") == expected
    assert render_captions(segments, "vtt") == "WEBVTT\n\n" + expected.replace(",", ".")
    for format in ("srt", "vtt"):
        cues = played(render_captions(segments, format), format)
        assert cues == [(0, 1500, "Hello."), (360_000_000, 360_001_250, "Later.")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## The **big** day", "The big day"),
        ("See [the map](https://example.com/a) and `ls`.", "See the map and ls."),
        ("It cost $4.50, or 10%, on 3 May.", "It cost $4.50, or 10%, on 3 May."),
        ("Well <laugh> no. [pause 1s] Wait. <sigh>", "Well no. Wait."),
        ('She said "stop."', 'She said "stop."'),
        ("a sentence that was cut\r\nin the middle of", "a sentence that was cut in the middle of"),
        ("He left.[^1]", "He left."),
        ("<laugh>", ""),
    ],
)
def test_cues_keep_the_words_and_lose_the_marks(text, expected):
    assert shown(text) == expected


def test_a_voices_own_tags_go_and_respellings_do_not_show():
    assert shown("Use <grins> SQL.", tags=frozenset({"grins"}), pronunciations={"SQL": "sequel"}) == "Use SQL."


def test_a_long_segment_becomes_short_cues_that_fill_its_time():
    cues = list(cues_of([spoken(LONG, 2, 12)], TextRules()))
    assert " ".join(cue.text for cue in cues).split() == LONG.split()
    assert (cues[0].start_ms, cues[-1].end_ms, cues[-1].text) == (2000, 12_000, "Yes. It rained.")
    assert all(earlier.end_ms == later.start_ms for earlier, later in itertools.pairwise(cues))
    assert all(len(line) > LINE_WIDTH / 2 for cue in cues[:-1] for line in cue.text.split("\n"))


def test_wide_characters_get_shorter_lines():
    text = "今天早上我们坐船去了那个很远的小岛然后在海边走了很长的一段路。天气很好。"
    (cue,) = cues_of([spoken(text)], TextRules("zh"))
    assert [len(line) for line in cue.text.split("\n")] == [18, 18]


@pytest.mark.parametrize("format", ["srt", "vtt"])
@pytest.mark.parametrize("text", ["<b>bold</b>", "a < b > c & d &amp;", "00:00:05,000 --> 00:00:06,000"])
def test_text_stays_text_in_a_player(format, text):
    captions = render_captions([], format) + cue_block(1, Cue(f"So\n{text}", 0, 1000), format)
    ((start, end, seen),) = played(captions, format)
    assert (start, end, seen.replace("\u2060", "")) == (0, 1000, f"So\\N{text}")


@settings(max_examples=40)
@given(st.lists(st.sampled_from([*"<>&{}\\*#.1é漢 \n\r\0\u2028", "-->", "\n\n", "word ", "w" * 50]), max_size=40))
def test_any_text_gives_whole_cues_of_two_short_lines(pieces):
    cue = rf"\d+\n[\d:,]+ --> [\d:,]+\n(?:(?!.*-->)(?:[^\n\r\0]\u2060?){{1,{LINE_WIDTH}}}\n){{1,2}}\n"
    assert re.fullmatch(f"(?:{cue})*", render_captions([spoken("".join(pieces))], "srt"))


def test_the_format_follows_the_name():
    assert [caption_format_of(Path(name)) for name in ("a.SRT", "a.vtt")] == ["srt", "vtt"]
    with pytest.raises(InvalidInput, match=r"\.srt or \.vtt"):
        caption_format_of(Path("a.txt"))


def test_a_cue_starts_when_its_first_word_is_said():
    text = "<laugh> **" + LONG.replace("ferry", "ferry**")
    found = list(re.finditer(r"\w+", text))[1:]
    words = [
        SpokenWord(word[0], *word.span(), 1 + n**2 / 10, 1.05 + n**2 / 10, "engine") for n, word in enumerate(found)
    ]
    segment = SpokenSegment(text, 0, len(text), 0, 200)
    cues = list(cues_of([TimedSegment(segment, words)], TextRules(tags=frozenset({"laugh"}))))
    firsts = list(itertools.accumulate(len(cue.text.split()) for cue in cues[:-1]))
    assert len(firsts) >= 2
    assert [cue.start_ms for cue in cues] == [0, *(1000 + 100 * first**2 for first in firsts)]
