"""What a stand-in for the model says, and how fast."""

import functools
import math
import random
from pathlib import Path

from testbed.miniature.layout import CODEBOOK_SIZE, FRAME_SAMPLES, SAMPLE_RATE, audio_ids

SLOTS = 7
FRAMES_PER_SECOND = SAMPLE_RATE / FRAME_SAMPLES
SPEED = 1.4
"""Times real time. A full card is about this fast, since admission keeps it above 1.25."""
STEP_SECONDS = 1 / (SLOTS * FRAMES_PER_SECOND * SPEED)
FAKE_VLLM = Path(__file__).with_name("fake_vllm")
"""The folder to put on Python's path for the stand-in for vLLM."""


def reply_for(max_tokens):
    """As much speech as the text should take. A segment's budget is 3 s plus 2.5 times that."""
    frames = (max_tokens / SLOTS - 3 * FRAMES_PER_SECOND) / 2.5
    return _ids()[: min(max_tokens, SLOTS * max(9, math.ceil(frames)))]


@functools.cache
def _ids():
    chance = random.Random(0)
    return audio_ids([chance.choices(range(CODEBOOK_SIZE), k=SLOTS) for _ in range(400)])
