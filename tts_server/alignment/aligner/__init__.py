"""Listen to a segment with a CTC model: when each word is said, and whether the words are the right ones.

Importing this package does not import torch.
"""

from tts_server.alignment.aligner.aligner import Aligner, fetch_aligner
from tts_server.alignment.aligner.hearing import Hearing

__all__ = ["Aligner", "Hearing", "fetch_aligner"]
