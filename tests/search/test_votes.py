"""The passes over neighbourhoods give the bits of their definitions in NumPy."""

import numpy as np
import pytest

from nearkin.search import PointIndex
from nearkin.search.votes import decays, sum_by_class


@pytest.fixture
def found():
    rng = np.random.default_rng(0)
    return PointIndex(rng.normal(size=(60, 3))).search(rng.normal(size=(9, 3)), 20)


def test_decays_count_from_the_nearest_and_level_off(found):
    gaps = found.distances - found.distances[found.starts[found.queries]]
    assert gaps.max() > 2 * 0.3
    np.testing.assert_array_equal(decays(found, 0.3, 2), np.minimum(gaps, 2 * 0.3) / -0.3)


def test_sums_by_class(found):
    classes, expected = found.points % 4, np.zeros((9, 5))
    np.add.at(expected, (found.queries, classes), found.distances)
    np.testing.assert_array_equal(sum_by_class(found, classes, 5, found.distances), expected)


@pytest.mark.parametrize("wrong", [-1, 5])
def test_a_class_without_a_column_is_refused(found, wrong):
    with pytest.raises(ValueError, match="classes are inconsistent"):
        sum_by_class(found, np.where(found.queries == 8, wrong, 0), 5, found.distances)
