"""Checks on a guide's arrays, which may come from a damaged file."""

import numpy as np

from nearkin.arrays import Ints
from nearkin.search.boundary import all_within


def require(dtype: type, shape: tuple[int, ...], *arrays: np.ndarray) -> None:
    if any(array.dtype != dtype or array.shape != shape for array in arrays):
        raise ValueError("a guide's arrays are inconsistent")


def require_below(indices: Ints, end: int) -> None:
    if not all_within(indices, 0, end):
        raise ValueError("a guide's indices are inconsistent")
