"""How the body of a PDF is set. What differs from it is a heading, a note or the end of a paragraph."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from tts_server.documents.pdf.lines import Line


@dataclass(frozen=True)
class BodyType:
    size: float
    pitch: float
    """From one baseline to the next."""

    @classmethod
    def of(cls, lines: Sequence[Line]) -> Self:
        sizes: Counter[float] = Counter()
        for line in lines:
            sizes[line.size] += len(line.text)
        size = sizes.most_common(1)[0][0]
        steps = Counter(
            round(above.baseline - below.baseline)
            for above, below in pairwise(lines)
            if above.size == below.size == size and size / 2 < above.baseline - below.baseline < 2.6 * size
        )
        # In a text of short paragraphs, the step between them is the most common one.
        usual = [step for step, count in steps.items() if count >= steps.total() / 5]
        return cls(size, min(usual, default=1.2 * size))

    def is_large(self, line: Line) -> bool:
        return line.size > 1.12 * self.size

    def is_small(self, line: Line) -> bool:
        return line.size < 0.93 * self.size

    def are_apart(self, one: Line, other: Line) -> bool:
        scale = max(1, min(one.size, other.size) / self.size)
        return abs(one.baseline - other.baseline) > 1.3 * self.pitch * scale
