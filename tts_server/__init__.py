"""Streaming text-to-speech. The names in `__all__` are the Python API; everything else is internal."""

from tts_server.errors import TruncationWarning, TTSError
from tts_server.library.orpheus_model import OrpheusModel
from tts_server.library.synthesizer import AsyncSynthesizer, Synthesizer

__all__ = ["AsyncSynthesizer", "OrpheusModel", "Synthesizer", "TTSError", "TruncationWarning"]
