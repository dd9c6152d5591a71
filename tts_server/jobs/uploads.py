"""Read what was sent as a document. A large or packed one gets a process of its own, where it holds up no live stream.

Decoding megabytes is a few searches of up to a second, and during a search Python runs no other thread.
"""

import pickle
import subprocess
import sys
from dataclasses import dataclass

from tts_server.documents import Document, document_of_text, read_document
from tts_server.errors import Overloaded, TTSError

MAX_BYTES_IN_PROCESS = 2**17
TIMEOUT = 60.0


@dataclass(frozen=True)
class Upload:
    """A file's bytes or a text, and which parts of it are wanted."""

    content: bytes | str
    name: str = "upload"
    keep: tuple[str, ...] = ()
    chapters: str | None = None

    @property
    def is_light(self) -> bool:
        """Even a small archive or PDF can take seconds."""
        content = self.content
        is_packed = isinstance(content, bytes) and (content.startswith(b"PK") or b"%PDF-" in content[:1024])
        return len(content) <= MAX_BYTES_IN_PROCESS and not is_packed

    def read(self) -> Document:
        """Blocks. Raises InvalidInput for a file that cannot be read aloud."""
        return self._read_here() if self.is_light else self._read_in_a_child()

    def _read_here(self) -> Document:
        if isinstance(self.content, str):
            return document_of_text(self.content, keep=self.keep, chapters=self.chapters)
        return read_document(self.content, self.name, keep=self.keep, chapters=self.chapters)

    def _read_in_a_child(self) -> Document:
        command = [sys.executable, "-P", "-c", f"import {__name__} as uploads; uploads.answer_the_parent()"]
        try:
            child = subprocess.run(
                command, input=pickle.dumps(self), stdout=subprocess.PIPE, timeout=TIMEOUT, check=True
            )
        except (subprocess.SubprocessError, OSError) as error:
            message = "The server ran out of time or memory while reading the file. Try again shortly."
            raise Overloaded(message) from error
        outcome: Document | TTSError = pickle.loads(child.stdout)
        if isinstance(outcome, TTSError):
            raise outcome
        return outcome


def answer_the_parent() -> None:
    outcome: Document | TTSError
    try:
        outcome = pickle.load(sys.stdin.buffer)._read_here()
    except TTSError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)
