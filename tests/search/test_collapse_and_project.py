import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from nearkin.errors import InputError
from nearkin.numerics.projection import project
from nearkin.search import collapse


@given(n_rows=st.integers(0, 300), width=st.integers(0, 5), kind=st.sampled_from([None, 1, 0.5]))
def test_collapse_numbers_pairs_in_order_of_appearance(n_rows, width, kind):
    rng = np.random.default_rng(0)
    points = rng.choice([-0.0, 0.0, 1.0, -1.0, 1e-320], (n_rows, width))
    labels = rng.integers(-1, 2, n_rows) * (kind or 0)
    pairs = [(*point, label) for point, label in zip(points, labels, strict=True)]
    distinct = list(dict.fromkeys(pairs))
    first, inverse = collapse(points, None if kind is None else labels)
    assert first.tolist() == [pairs.index(pair) for pair in distinct]
    assert inverse.tolist() == [distinct.index(pair) for pair in pairs]


def test_collapse_finds_copies_across_the_pieces_of_a_large_table():
    points = np.tile(np.random.default_rng(1).normal(size=(7000, 100)), (3, 1))
    first, inverse = collapse(points, n_jobs=2)
    assert_array_equal(first, np.arange(7000))
    assert_array_equal(inverse, np.arange(21_000) % 7000)


@given(n_rows=st.integers(0, 11), inner=st.integers(0, 20), outer=st.integers(0, 20))
def test_project_is_a_product_with_the_same_bits_in_any_batch(n_rows, inner, outer):
    rng = np.random.default_rng(2)
    points, matrix = rng.normal(size=(n_rows, inner)), rng.normal(size=(inner, outer))
    offset = rng.normal(size=outer)
    together = project(points, matrix, offset)
    assert_allclose(together, points @ matrix + offset, atol=1e-12)
    assert_allclose(project(points, matrix), points @ matrix, atol=1e-12)
    for row in range(n_rows):
        assert_array_equal(project(points[[row]], matrix, offset)[0], together[row])


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="3 columns, but 2"):
        project(np.eye(3), np.eye(2))
    with pytest.raises(InputError, match="offset must hold 3"):
        project(np.eye(3), np.eye(3), np.ones(2))
    with pytest.raises(InputError, match="labels must hold 3"):
        collapse(np.eye(3), [1, 2])
