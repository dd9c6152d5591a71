"""Listen to a segment with a CTC model: when each word is said, and whether the words are the right ones.

Importing this package does not import torch.
"""

from tts_server.alignment.aligner.aligner import Aligner
from tts_server.alignment.aligner.hearing import Hearing

__all__ = ["Aligner", "Hearing"]
