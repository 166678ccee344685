"""The screen may let through too much, but never too little."""

import numpy as np
import pytest

from nearkin.search import PointIndex
from tests.search import naive


@pytest.mark.parametrize("p", [1, 1.01, 1.5, 2, 2.7, 3, 3.5, 4, 5, 17, 32, 33, np.inf])
@pytest.mark.parametrize("width", [1, 6, 301])
@pytest.mark.parametrize("spread", [1e-3, 1e-6])
def test_a_shell_of_nearly_equal_distances_is_ranked_exactly(p, width, spread):
    rng = np.random.default_rng(0)
    centre, directions = rng.normal(size=width), rng.normal(size=(900, width))
    lengths = 1 + spread * rng.permutation(900) / 900
    sizes = naive.minkowski(directions, np.zeros(width), p)
    shell = centre + directions * (lengths / sizes)[:, None]
    # A far point coarsens the grid, so that rounding is large beside the differences in length.
    for points in (shell, np.vstack([shell, centre + 50])):
        found = PointIndex(points, p=p).search([centre], 20)
        assert found.points.tolist() == lengths.argsort()[:20].tolist()


@pytest.mark.parametrize("width", [17, 64, 65, 200])
@pytest.mark.parametrize("stride", [1, 2])
def test_rows_in_the_far_corner_of_a_box_overflow_no_sum_of_order_1(width, stride):
    rng = np.random.default_rng(1)
    rows = 1 - 0.01 * rng.random((210, width))
    rows[:100, ::stride] = rng.random((100, 1))
    found = PointIndex(rows[:200], p=1).search(rows[200:], 5)
    nearest = [naive.minkowski(rows[:200], query, 1).argsort()[:5] for query in rows[200:]]
    assert found.points.tolist() == np.ravel(nearest).tolist()
