import pytest

from tests.documents.support import heard, reported
from tts_server.documents import read_document

SRT = """1
00:00:01,000 --> 00:00:03,500 X1:40
{\\an8}The <i>tide</i> went

2
00:00:03,600 --> 00:00:06,000
out in
1984

3
00:00:14,000 --> 00:00:16,000
- Who is there?
- <font color="red">Only me.</font>
"""
VTT = """WEBVTT Low Water

NOTE Check
this

opening
00:01.000 --> 00:03.500 line:0
<v Ann>The <c.loud>tide</c> went

00:03.600 --> 00:06.000
out in 1984

00:14.000 --> 00:16.000
Who<00:14.500> is&nbsp;there?

00:16.000 --> 00:17.000
Who is there?
Only me.
"""


@pytest.mark.parametrize(
    "text", [SRT, SRT.replace("\n\n", "\n"), SRT.replace("\n", "\r\n"), VTT], ids=["srt", "no gaps", "Windows", "vtt"]
)
@pytest.mark.parametrize("name", ["film.srt", "upload"])
def test_only_the_words_are_said(text, name):
    assert heard(read_document(text.encode(), name)) == "The tide went out in 1984. Who is there? Only me."


def test_a_header_and_comments_are_reported():
    expected = [("metadata", "Low Water"), ("comments", "Check"), ("comments", "this")]
    assert reported(read_document(VTT.encode(), "film.vtt")) == expected


def test_a_timetable_is_no_subtitles():
    text = "09:00 -> 10:30\n\nWe sail."
    assert read_document(text.encode(), "plan.txt").text == text
