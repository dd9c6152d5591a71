"""The silent frames that a voice opens with. At the end of a prompt they take one step of the model, and not dozens."""

from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from tts_server.audio.trim import SilenceTrimmer
from tts_server.engines.base import BudgetExhausted, Engine, Feedback, Frame, SegmentRequest
from tts_server.engines.voices import Voice
from tts_server.snac import FRAME_SECONDS

SAMPLE_TEXT = "Good morning to you."
MAX_SECONDS = 2.0
# The last silent frame already leads into this text's first sound, which another text does not have.
_LEADING_FRAMES = 1


async def learn_opening(engine: Engine, voice: Voice) -> Sequence[Frame]:
    """The frames before the first sound of a take. A fixed seed makes them the same at each start."""
    frames: list[Frame] = []
    request = SegmentRequest(SAMPLE_TEXT, voice, MAX_SECONDS, replace(voice.sampling, seed=0))
    trimmer = SilenceTrimmer()
    with suppress(BudgetExhausted):
        async with aclosing(engine.speak(request, Feedback(slack=lambda: 0.0, on_frames=frames.extend))) as chunks:
            async for chunk in chunks:
                if len(trimmer.process(chunk)):
                    break
    return frames[: max(0, int(trimmer.dropped_seconds / FRAME_SECONDS) - _LEADING_FRAMES)]
