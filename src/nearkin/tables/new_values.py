"""Texts and vectors that training did not have.

Such a value must reach the views whole, yet a cell is one float, which callers slice and swap
between rows. So its cell is a digest of its content, and the value stands in a table that goes
beside the cells. A model's own rows need none: their values are their columns' levels.

Digests lie between -2 and -1. Truncated to a category code they give the slot of an unseen level,
so whatever reads the column as categories finds them neutral.
"""

from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats

Reader = Callable[[Sequence[Any]], NDArray[Any]]
"""Gives a row of coordinates for each value."""

_DIGEST_BITS = 52


def digest(content: bytes) -> float:
    whole = int.from_bytes(blake2b(content, digest_size=8).digest(), "big") >> (64 - _DIGEST_BITS)
    return -1 - max(whole, 1) / 2**_DIGEST_BITS


def is_new(cells: Any) -> Any:
    """Only of the cells of a column of texts or vectors: a number may lie in this range too."""
    return cells < -1


class NewValues:
    """By digest. Tables may be joined and shared freely, as a digest always means one value."""

    def __init__(self, values: Mapping[float, Any]) -> None:
        self._values = values
        self._read: dict[Reader, dict[float, NDArray[Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return NewValues, (self._values,)

    def __getitem__(self, cell: float) -> Any:
        if cell not in self._values:
            raise LookupError("A cell stands for a new text or vector, but came without its table.")
        return self._values[cell]

    def __or__(self, other: "NewValues") -> "NewValues":
        return NewValues({**self._values, **other._values})

    def only(self, cells: Floats) -> "NewValues":
        held = self._values.keys() & cells[is_new(cells)].tolist() if self._values else ()
        return NewValues({cell: self._values[cell] for cell in held})

    def coordinates(self, cells: Floats, read: Reader) -> NDArray[Any]:
        """A text is slow to read, so it is read once however many views and walks ask."""
        asked = cells.tolist()
        if not isinstance(self[asked[0]], str):
            return read([self[cell] for cell in asked])
        done = self._read.setdefault(read, {})
        if pending := [cell for cell in dict.fromkeys(asked) if cell not in done]:
            done.update(zip(pending, read([self[cell] for cell in pending]), strict=True))
        return np.array([done[cell] for cell in asked])


NONE_NEW = NewValues({})
