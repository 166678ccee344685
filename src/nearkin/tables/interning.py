"""Texts and vectors that training did not have, as cells.

Such a value must reach the views whole, yet a cell is one float, which callers slice, swap between
rows and send to workers. So the value is interned: its cell is a digest of its content, and the
value stays in memory for as long as an array that carries it does. Slices, copies and pickles of
that array carry it too, because it rides in the metadata of their dtype. Arithmetic, `np.where` and
Dask's own way of sending an array do not: what leaves the process must go through `carrying_own`,
and be pickled.

Digests lie between -2 and -1. Truncated to a category code they give the slot of an unseen level,
so whatever reads the column as categories finds them neutral.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import count
from typing import Any
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Bools, Floats, Ints

Transform = Callable[[Sequence[Any]], NDArray[Any]]

_DIGEST_BITS = 52
_serials = count()
_alive: dict[int, "ref[_Batch]"] = {}


class _Batch:
    def __init__(self, digests: Floats, values: Sequence[Any]) -> None:
        self.digests, first = np.unique(digests.view(np.float64), return_index=True)
        self.values = [values[at] for at in first.tolist()]
        self._results: dict[Transform, tuple[NDArray[Any], Bools]] = {}
        serial, forget = next(_serials), _alive.pop
        _alive[serial] = ref(self, lambda _: forget(serial))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Batch, (self.digests, self.values)

    def transformed(self, places: Ints, transform: Transform, width: int) -> NDArray[Any]:
        """Each value is transformed once, however many views ask."""
        size = len(self.values)
        if transform not in self._results:
            self._results[transform] = np.empty((size, width), np.float32), np.zeros(size, bool)
        results, done = self._results[transform]
        pending = np.unique(places[~done[places]])
        if len(pending):
            results[pending] = transform([self.values[at] for at in pending.tolist()])
            done[pending] = True
        return results[places]


def digest(content: bytes) -> float:
    whole = int.from_bytes(blake2b(content, digest_size=8).digest(), "big") >> (64 - _DIGEST_BITS)
    return -1 - max(whole, 1) / 2**_DIGEST_BITS


def is_interned(cells: Any) -> Any:
    """Only of the cells of a column of texts or vectors: a number may lie in this range too."""
    return cells < -1


def filled(cells: Floats, columns: Iterable[tuple[int, Floats]]) -> Floats:
    """`cells` with these columns written into it, and carrying all that they do."""
    batches: list[_Batch] = []
    for at, column in columns:
        cells[:, at] = column
        batches += _batches(column)
    return _with(cells, batches)


def carrying_own(cells: Floats, columns: Ints) -> Floats:
    """`cells`, carrying the values that its `columns` of categories stand for, and no others."""
    digests = (cells[is_interned(cells[:, column]), column] for column in columns)
    return carrying(cells, [(some, values_of(some)) for some in digests if len(some)])


def carrying(cells: Floats, contents: Iterable[tuple[Floats, Sequence[Any]]]) -> Floats:
    """`cells`, carrying these digests' values."""
    return _with(cells, [_Batch(digests, values) for digests, values in contents if len(values)])


def carried(cells: NDArray[Any]) -> list[tuple[Floats, list[Any]]]:
    return [(batch.digests, batch.values) for batch in _batches(cells)]


def values_of(digests: Floats) -> list[Any]:
    values: list[Any] = [None] * len(digests)
    for batch, asked, places in _locate(digests):
        for at, place in zip(asked.tolist(), places.tolist(), strict=True):
            values[at] = batch.values[place]
    return values


def transformed(digests: Floats, transform: Transform, width: int) -> NDArray[np.float32]:
    results = np.empty((len(digests), width), np.float32)
    for batch, asked, places in _locate(digests):
        results[asked] = batch.transformed(places, transform, width)
    return results


def _batches(cells: NDArray[Any]) -> list[_Batch]:
    metadata = cells.dtype.metadata
    return metadata.get("interned", []) if metadata else []


def _with(cells: Floats, batches: list[_Batch]) -> Floats:
    if batches:
        return cells.view(np.dtype(np.float64, metadata={"interned": batches}))
    return cells.view(np.float64) if _batches(cells) else cells


def _locate(digests: Floats) -> Iterator[tuple[_Batch, Ints, Ints]]:
    """Batches, newest first, with which of `digests` each holds and where."""
    pending = np.arange(len(digests))
    for batch in filter(None, (alive() for alive in reversed(_alive.copy().values()))):
        if not len(pending):
            break
        places = batch.digests.searchsorted(digests[pending]) % len(batch.digests)
        found = batch.digests[places] == digests[pending]
        if found.any():
            yield batch, pending[found], places[found]
            pending = pending[~found]
    if len(pending):
        raise LookupError("These cells have outlived the array that carried their values.")
