import numpy as np
import pytest

from texseg.transforms.intensity import value_range


@pytest.mark.parametrize(
    ("values", "expected"),
    [([7000, 9000], (7000, 9000)), ([-30, -20], (-30, -20)), ([10, 200], (0, 200)), ([9], (0, 9))],
)
def test_zeros_count_in_the_range_unless_they_lie_far_from_the_rest(values, expected):
    assert value_range(np.repeat([0.0, *values], 100)) == expected
