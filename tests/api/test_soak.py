import pytest

from testbed.soak import soak


@pytest.mark.slow
def test_a_short_soak():
    endings = soak(batch_size=40, seed=1).endings
    assert set(endings) == {"complete", "cancelled", "overloaded"}
