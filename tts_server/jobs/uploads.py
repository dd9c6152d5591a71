"""Decode an uploaded file. A large one gets a process of its own, where it cannot hold up live streams.

Decoding megabytes is a few searches of up to a second, and during a search Python runs no other thread.
"""

import pickle
import subprocess
import sys

from tts_server.documents import decode_document
from tts_server.errors import InvalidInput, Overloaded

MAX_BYTES_IN_PROCESS = 2**17
TIMEOUT = 60.0


def decode_upload(data: bytes, name: str) -> str:
    """Blocks. Raises InvalidInput for a file that is not text."""
    if len(data) <= MAX_BYTES_IN_PROCESS:
        return decode_document(data, name)
    command = [sys.executable, "-P", "-m", __name__]
    try:
        child = subprocess.run(
            command, input=pickle.dumps((data, name)), stdout=subprocess.PIPE, timeout=TIMEOUT, check=True
        )
    except (subprocess.SubprocessError, OSError) as error:
        raise Overloaded("The server ran out of time or memory while reading the file. Try again shortly.") from error
    outcome: str | InvalidInput = pickle.loads(child.stdout)
    if isinstance(outcome, InvalidInput):
        raise outcome
    return outcome


def _decode_standard_input() -> str | InvalidInput:
    try:
        return decode_document(*pickle.load(sys.stdin.buffer))
    except InvalidInput as error:
        return error


if __name__ == "__main__":
    pickle.dump(_decode_standard_input(), sys.stdout.buffer)
