"""The sizes of a frame of the 24 kHz SNAC codec, which is the unit in which Orpheus speaks."""

from tts_server.audio.pcm import SAMPLE_RATE

SLOTS = 7
"""Codes in a frame. The model emits one token for each."""
CODEBOOK_SIZE = 4096
FRAME_SAMPLES = 2048
LOOKAHEAD_SAMPLES = 4757
"""How far a frame reaches into the samples before it, and into those after it."""
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
TOKENS_PER_SECOND = SLOTS * SAMPLE_RATE / FRAME_SAMPLES
