"""Turn a book's pieces into a finished file, or into a file for each chapter.

A compressed file is encoded in parts of about a minute, which are kept. A rebuild encodes only those that changed.
"""

from tts_server.audio.delivery.overseer import Overseer
from tts_server.audio.delivery.writer import BookWriter

__all__ = ["BookWriter", "Overseer"]
