"""Turn a book's pieces into a finished file, or into a file for each chapter.

A compressed file is encoded in parts of about a minute, which are kept. A rebuild encodes only those that changed.
"""

from tts_server.audio.delivery.files import ChapterFile, deliver, deliver_chapters

__all__ = ["ChapterFile", "deliver", "deliver_chapters"]
