"""The place of each piece in a file, chosen so that a rebuild can use the parts that are already encoded.

A codec cuts audio into frames of one length, so what follows a changed sentence can be used again only if it has moved
by a whole number of frames. The silence that this takes, less than a frame, goes right after the change.
"""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import Match, SequenceMatcher

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.export.pieces import AudioPiece, PieceSpan

PART_SECONDS = 60
"""The usual length of an encoded part."""


@dataclass(frozen=True)
class PieceLayout:
    """The start and end of each piece in a file, and the cuts between its parts. Positions are samples at `rate`."""

    rate: int
    keys: list[int]
    """A hash for each piece, equal for those with the same samples."""
    starts: list[int]
    ends: list[int]
    cuts: list[int]
    """Where one encoded part ends and the next begins."""

    @property
    def length(self) -> int:
        return self.ends[-1] if self.ends else 0

    def within(self, start: int, stop: int) -> range:
        """The indexes of the pieces that reach into this stretch."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, stop))

    def spans(self) -> list[PieceSpan]:
        return [
            PieceSpan(start / self.rate, end / self.rate) for start, end in zip(self.starts, self.ends, strict=True)
        ]


def lay_out(
    pieces: Sequence[AudioPiece],
    rate: int,
    frame: int = 1,
    last: PieceLayout | None = None,
    part_seconds: int = PART_SECONDS,
) -> PieceLayout:
    """Put the pieces in a row. Long runs that `last` also had keep their place among the frames, and their cuts."""
    layout = PieceLayout(rate, [*map(_key_of, pieces)], [], [], [])
    if last:
        for old, new, count in _runs_to_keep(last, layout.keys, part_seconds):
            _append_new(layout, pieces[len(layout.starts) : new])
            _append_kept(layout, last, slice(old, old + count), frame)
    _append_new(layout, pieces[len(layout.starts) :])
    return layout


def _key_of(piece: AudioPiece) -> int:
    return int.from_bytes(hashlib.blake2b(f"{piece.samples} {piece.digest}".encode(), digest_size=12).digest())


def _append_new(layout: PieceLayout, pieces: Sequence[AudioPiece]) -> None:
    origin, samples = layout.length, 0
    for piece in pieces:
        samples += piece.samples  # Only the sum is rounded, so that nothing drifts.
        layout.starts.append(layout.length)
        layout.ends.append(origin + round(samples * layout.rate / SAMPLE_RATE))


def _append_kept(layout: PieceLayout, last: PieceLayout, run: slice, frame: int) -> None:
    starts, ends = last.starts[run], last.ends[run]
    shift = layout.length - starts[0]
    shift += -shift % frame
    layout.starts.extend(start + shift for start in starts)
    layout.ends.extend(end + shift for end in ends)
    layout.cuts.extend(cut + shift for cut in last.cuts if starts[0] < cut < ends[-1])


def _runs_to_keep(last: PieceLayout, keys: list[int], part_seconds: int) -> Iterator[Match]:
    """The runs of pieces that both builds have. One that is shorter than a part would save nothing."""
    for run in _common_runs(last.keys, keys):
        if run.size and last.ends[run.a + run.size - 1] - last.starts[run.a] >= part_seconds * last.rate:
            yield run


def _common_runs(old: list[int], new: list[int]) -> Iterator[Match]:
    """difflib gets only what lies between the changes, since a book that repeats itself slows or misleads it."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    yield Match(0, 0, head)
    for run in SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail]).get_matching_blocks():
        yield Match(head + run.a, head + run.b, run.size)
    yield Match(len(old) - tail, len(new) - tail, tail)


def _common_length(old: list[int], new: list[int]) -> int:
    differences = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differences, min(len(old), len(new)))
