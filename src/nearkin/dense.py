"""Sparse matrices are taken in their dense form."""

import math
from typing import Any

from nearkin.errors import InputError
from nearkin.limits import MAX_TABLE_CELLS


def dense(X: Any) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    if not hasattr(type(X), "toarray"):
        return X
    if (n_cells := math.prod(map(int, X.shape))) > MAX_TABLE_CELLS:
        raise InputError(
            f"The sparse matrix of shape {X.shape} has {n_cells:,} cells with its zeros; the limit "
            f"is {MAX_TABLE_CELLS:,}. Give categories as they are, without encoding them, or "
            "reduce the columns first, as TruncatedSVD does."
        )
    return X.toarray(order="C")
