"""What the scripted model says, and how fast."""

import functools
import math
import os
import random

from testbed.miniature.layout import CODEBOOK_SIZE, FRAME_SAMPLES, SAMPLE_RATE, audio_ids

SLOTS = 7
FRAMES_PER_SECOND = SAMPLE_RATE / FRAME_SAMPLES
SPEED = 1.4
"""Times real time. A full card is about this fast, since admission keeps it above 1.25."""
STEP_SECONDS = 1 / (SLOTS * FRAMES_PER_SECOND * SPEED)
MAX_STREAMS = 1_024
SERVER_CORE, LOAD_CORE = range(2)


def reply_for(max_tokens):
    """As much speech as the text should take. A segment's budget is 3 s plus 2.5 times that."""
    frames = (max_tokens / SLOTS - 3 * FRAMES_PER_SECOND) / 2.5
    return _ids()[: min(max_tokens, SLOTS * max(9, math.ceil(frames)))]


def run_on(core):
    os.sched_setaffinity(0, {int(os.environ["CROWD_CORES"].split()[core])})


@functools.cache
def _ids():
    chance = random.Random(0)
    return audio_ids([chance.choices(range(CODEBOOK_SIZE), k=SLOTS) for _ in range(400)])
