"""The aligner: a CTC speech model that finds when each word is said, and whether the words are the right ones.

Importing this package does not import torch.
"""

from tts_server.alignment.aligner.align import Alignment
from tts_server.alignment.aligner.aligner import Aligner, fetch_aligner

__all__ = ["Aligner", "Alignment", "fetch_aligner"]
