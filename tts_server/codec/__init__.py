"""The decoder from SNAC frames to samples: exact, stateful and batched over streams. Importing it loads torch."""

from tts_server.codec.codec import Codec
from tts_server.codec.geometry import SnacFrame

__all__ = ["Codec", "SnacFrame"]
