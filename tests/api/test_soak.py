import pytest

from testbed.soak import soak


@pytest.mark.slow
def test_a_short_soak():
    endings, *_ = soak(utterances=200, seed=1)
    assert set(endings) == {"complete", "cancelled", "overloaded"}
