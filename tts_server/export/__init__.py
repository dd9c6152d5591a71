"""The export of a book's pieces to a finished file, or to a file for each chapter.

A lossy file is encoded in parts of about a minute, which are kept. A rebuild encodes only those that changed.
"""

from tts_server.export.writer import BookWriter

__all__ = ["BookWriter"]
