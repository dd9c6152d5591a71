from functools import cache

from hypothesis import given
from hypothesis import strategies as st

from tts_server.utils.edits import line_up

TEXTS = st.text("abc", max_size=8)


@cache
def distance(one, other):
    if not one or not other:
        return len(one) + len(other)
    changed = distance(one[1:], other[1:]) + (one[0] != other[0])
    return min(changed, distance(one[1:], other) + 1, distance(one, other[1:]) + 1)


@given(TEXTS, TEXTS, st.booleans())
def test_the_pairs_are_in_order_and_need_the_fewest_edits(said, meant, open_end):
    pairs = line_up(said, meant, open_end=open_end)
    ones, others = ([pair[side] for pair in pairs if pair[side] is not None] for side in (0, 1))
    assert (ones, others) == (list(range(len(said))), list(range(len(others) if open_end else len(meant))))
    edits = sum(one is None or other is None or said[one] != meant[other] for one, other in pairs)
    assert edits == min(distance(said, meant[:end]) for end in range(0 if open_end else len(meant), len(meant) + 1))
