"""The fixed measures of the 24 kHz SNAC's decoder, and the unit of work that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tts_server.snac import FRAME_SAMPLES, LOOKAHEAD_SAMPLES

SnacFrame = Sequence[int]
"""Seven codes, in the order in which the model emits them."""

STRIDES = (8, 8, 4, 2)
DILATIONS = (1, 3, 9)
TAPS = 7

# A frame is four latents. Each takes one code from the coarse, the middle and the fine codebook.
SLOTS_OF_LATENT = ((0, 1, 2), (0, 1, 3), (0, 4, 5), (0, 4, 6))

LOOKAHEAD_FRAMES = -(-LOOKAHEAD_SAMPLES // FRAME_SAMPLES)

STEP_FRAMES = (1, 2, 4, 8)
"""How many frames a step may take from each of its streams."""


@dataclass(frozen=True)
class StepInput:
    """One stream's input to a step of the network."""

    row: int
    """Where the stream's state is kept."""
    seed: int
    start: int
    """Frames that earlier steps took. At 0, what the row held before is forgotten."""
    end: int
    """Frames that the stream has had so far. A step that goes past this flushes the tail."""
    frames: Sequence[SnacFrame]
    """The frames from `start` on. Only a flush has fewer than the step takes."""
    origin: int = 0
    """The place of the stream's first frame in its take, on which the noise depends."""
