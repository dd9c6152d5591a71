"""The assembly of token ids into frames of codes. Each id tells its own slot, so a fault costs only one frame."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence

from tts_server.engines.base import Feedback, Frame
from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.snac import CODEBOOK_SIZE, SLOTS


class FrameAssembler:
    """A parser that groups a stream of ids into whole frames, and counts the frames that it has to drop."""

    def __init__(self, ids: TokenIds, on_dropped_frame: Callable[[], None]) -> None:
        self._audio = range(ids.first_audio, ids.end_of_audio)
        self._on_dropped_frame = on_dropped_frame
        self._codes: list[int] = []
        self._discarded = 0

    def feed(self, ids: Iterable[int]) -> list[tuple[int, ...]]:
        """The frames that `ids` complete. Ids that are not audio are passed over."""
        frames = []
        for token in ids:
            if token not in self._audio:
                continue
            slot, code = divmod(token - self._audio.start, CODEBOOK_SIZE)
            if slot != len(self._codes):
                self._discard_frame()
                if slot != 0:
                    self._discarded += 1
                    continue
            self._codes.append(code)
            if len(self._codes) == SLOTS:
                frames.append(tuple(self._codes))
                self._codes.clear()
                self._count_losses()
        return frames

    def finish(self) -> None:
        """Count what the model left incomplete."""
        was_in_frame = bool(self._codes)
        self._discard_frame()
        self._count_losses(at_least=int(was_in_frame))

    def _discard_frame(self) -> None:
        self._discarded += len(self._codes)
        self._codes.clear()

    def _count_losses(self, at_least: int = 0) -> None:
        # Rounds up, allowing for one stray id: alone between two frames, it has cost nothing.
        for _ in range(max(at_least, (self._discarded + SLOTS - 2) // SLOTS)):
            self._on_dropped_frame()
        self._discarded = 0


async def frames_of(
    pieces: AsyncIterator[Sequence[int]], ids: TokenIds, feedback: Feedback
) -> AsyncGenerator[list[tuple[int, ...]], None]:
    """Yield frames as soon as they are whole. A frame that an error or the budget cuts short is not counted."""
    assembler = FrameAssembler(ids, feedback.on_dropped_frame)
    async for piece in pieces:
        if frames := assembler.feed(piece):
            feedback.on_frames(frames)
            yield frames
    assembler.finish()


def ids_of(frames: Iterable[Frame], ids: TokenIds) -> list[int]:
    """The ids from which these frames were assembled."""
    return [ids.first_audio + slot * CODEBOOK_SIZE + code for frame in frames for slot, code in enumerate(frame)]
