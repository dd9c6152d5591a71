"""Streamed text with wrong markup, from Python."""

import pytest

from testbed.tone import ToneEngine, tone_pcm
from tts_server import AsyncSynthesizer, MarkupWarning, Synthesizer

PIECES = ["Go ", '<prosody rate="warp">', "on."]


def test_a_stream_warns_of_a_wrong_tag_and_goes_on(use_engine):
    use_engine(ToneEngine)
    with Synthesizer() as tts, pytest.warns(MarkupWarning, match="warp") as caught:
        assert b"".join(tts.stream(PIECES)) == tone_pcm("Go on.")
    assert [warning.filename for warning in caught] == [__file__]


async def test_an_async_stream_does_too(use_engine):
    use_engine(ToneEngine)
    async with AsyncSynthesizer() as tts:
        with pytest.warns(MarkupWarning, match="warp"):
            assert b"".join([chunk async for chunk in tts.stream(PIECES)]) == tone_pcm("Go on.")
