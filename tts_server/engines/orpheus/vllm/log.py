"""vLLM's output: kept off the service's streams, and read for the cause when its core fails."""

import contextlib
import re
import sys
import threading
from typing import IO

_PREFIX = re.compile(r"^.*?\b(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL) \d\d-\d\d [\d:]+ \[.*?\] ?")
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception): (?P<text>\S.*)")
_POINTS_ELSEWHERE = re.compile(r"See (root cause|stack trace)|Engine core initialization failed")
_MAX_LINE = 1 << 14


class Log:
    """Reads the host's output on a thread of its own."""

    def __init__(self, pipe: IO[bytes], *, echo: bool) -> None:
        self.cause: str | None = None
        """The last exception that says something."""
        self.ended = threading.Event()
        """Set when every process that could write has exited."""
        threading.Thread(target=self._read, args=(pipe, echo), name="tts-vllm-log", daemon=True).start()

    def _read(self, pipe: IO[bytes], echo: bool) -> None:
        with pipe:
            while line := pipe.readline(_MAX_LINE).decode(errors="replace"):
                self.cause = exception_in(line) or self.cause
                if echo:
                    with contextlib.suppress(Exception):  # vLLM would block if this thread ended.
                        sys.stderr.write(line)
        self.ended.set()


def exception_in(line: str) -> str | None:
    if prefix := _PREFIX.match(line):
        if prefix["level"] not in ("ERROR", "CRITICAL"):
            return None
        line = line[prefix.end() :]
    exception = _EXCEPTION.match(line)
    return exception["text"].strip() if exception and not _POINTS_ELSEWHERE.search(line) else None
