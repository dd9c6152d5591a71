"""Token ids to whole frames of codes. Each id tells its own slot, so a fault costs one frame and no more."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence

from tts_server.engines.orpheus.layout import END_OF_AUDIO, FIRST_AUDIO
from tts_server.snac import CODEBOOK_SIZE, SLOTS


class FrameAssembler:
    def __init__(self, on_dropped_frame: Callable[[], None]) -> None:
        self._on_dropped_frame = on_dropped_frame
        self._codes: list[int] = []
        self._discarded = 0

    def feed(self, ids: Iterable[int]) -> list[tuple[int, ...]]:
        """The frames that `ids` complete. Ids that are not audio are passed over."""
        frames = []
        for token in ids:
            if not FIRST_AUDIO <= token < END_OF_AUDIO:
                continue
            slot, code = divmod(token - FIRST_AUDIO, CODEBOOK_SIZE)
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
    pieces: AsyncIterator[Sequence[int]], on_dropped_frame: Callable[[], None]
) -> AsyncGenerator[list[tuple[int, ...]], None]:
    """Yield frames as soon as they are whole. A frame that an error or the budget cuts short is not counted."""
    assembler = FrameAssembler(on_dropped_frame)
    async for ids in pieces:
        if frames := assembler.feed(ids):
            yield frames
    assembler.finish()
