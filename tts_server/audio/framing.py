"""Cut a stream of PCM or G.711 into chunks of one exact length, as telephony wants them."""

from collections.abc import Iterator

from tts_server.audio.formats import Encoding
from tts_server.errors import InvalidInput

SILENT_SAMPLES = {"pcm": b"\0\0", "mulaw": b"\xff", "alaw": b"\xd5"}


class Framer:
    def __init__(self, encoding: Encoding, frame_ms: int) -> None:
        if encoding.name not in SILENT_SAMPLES:
            message = f"frame_ms cannot cut {encoding.name}. Choose one of the formats {', '.join(SILENT_SAMPLES)}."
            raise InvalidInput(message, field="frame_ms")
        samples, fraction = divmod(encoding.sample_rate * frame_ms, 1000)
        if fraction:
            cause = f"{frame_ms} ms is no whole number of samples at {encoding.sample_rate} Hz."
            raise InvalidInput(f"{cause} Choose another frame_ms or sample_rate.", field="frame_ms")
        self._silent_frame = samples * SILENT_SAMPLES[encoding.name]
        self._frame_seconds = frame_ms / 1000
        self._held = bytearray()

    @property
    def held_seconds(self) -> float:
        return len(self._held) / len(self._silent_frame) * self._frame_seconds

    def add(self, data: bytes) -> None:
        self._held += data

    def pad(self) -> float:
        """Fill the last frame with silence. Returns the seconds that it took."""
        before = self.held_seconds
        if rest := len(self._held) % len(self._silent_frame):
            self._held += self._silent_frame[rest:]
        return self.held_seconds - before

    def frames(self) -> Iterator[bytes]:
        while len(self._held) >= (size := len(self._silent_frame)):
            frame = bytes(self._held[:size])
            del self._held[:size]
            yield frame
