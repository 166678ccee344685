"""A column of equal-length lists of numbers, as embeddings come: a category for each vector."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Bools, Floats
from nearkin.errors import bad_cell
from nearkin.tables.columns import Column, Values, infinity_error
from nearkin.tables.new_values import NONE_NEW, NewValues, digest, is_new

VECTOR = "vector"

_LISTS = list, tuple, np.ndarray
_SHOWN_NUMBERS = 3
_GLANCE = 200


@dataclass(frozen=True)
class VectorColumn(Column):
    """Its levels are the digests of its vectors."""

    vectors: NDArray[Any] = field(default_factory=lambda: np.empty((0, 0)), compare=False)

    def __post_init__(self) -> None:
        if self.vectors.ndim != 2 or len(self.vectors) != len(self.levels):
            raise ValueError("its vectors are inconsistent")

    @property
    def shown_kind(self) -> str:
        return VECTOR

    def cells(self, values: Values) -> Floats:
        return self._cells_of(_read(values, self.name, self.vectors.shape[1]))

    def value(self, cell: float, new: NewValues = NONE_NEW) -> str | None:
        """The first numbers stand for the vector."""
        if np.isnan(cell):
            return None
        vector = self._vector(cell, new)
        shown = [f"{number:.3g}" for number in vector[:_SHOWN_NUMBERS]]
        return f"[{', '.join(shown + ['…'] * (len(vector) > _SHOWN_NUMBERS))}]"

    def differences(self, cell: float, cells: Floats, new: NewValues) -> Floats:
        """Squared distances, over that between two training vectors on average."""
        own, usual = self._vector(cell, new), self.vectors[:: len(self.vectors) // _GLANCE + 1]
        with np.errstate(all="ignore"):
            unit = np.abs(usual).max()  # keeps the squares within range
            squares = [np.sum(((self._vector(other, new) - own) / unit) ** 2) for other in cells]
            return np.array(squares) / (2 * (usual / unit).var(axis=0).sum())

    def recoded(self, cells: Floats, source: Any) -> Floats:
        return self._cells_of(source.contents_at(cells))

    def contents(self, values: Values) -> list[Any]:
        return [vector.copy() for vector in _read(values, self.name, None)]

    def contents_at(self, cells: Floats) -> list[Any]:
        return [None if np.isnan(cell) else self.vectors[int(cell)] for cell in cells]

    def with_more(self, contents: list[Any]) -> Self:
        more = learn_vectors(self.name, pd.Series(contents, dtype=object))[0]
        vectors = np.vstack([self.vectors, more.vectors])
        return replace(self, levels=self.levels + more.levels, vectors=vectors)

    def with_only(self, kept: Bools) -> Self:
        levels = tuple(np.array(self.levels, dtype=object)[kept])
        return replace(self, levels=levels, vectors=self.vectors[kept])

    def _vector(self, cell: float, new: NewValues) -> NDArray[Any]:
        return new[cell] if is_new(cell) else self.vectors[int(cell)]

    def _cells_of(self, vectors: list[Any]) -> Floats:
        digests = _digests(vectors)
        places = self._digests.get_indexer(digests)
        return np.where(places < 0, digests, places)

    @cached_property
    def _digests(self) -> pd.Index:
        return pd.Index([float(level) for level in self.levels], dtype=np.float64)


@dataclass(frozen=True)
class VectorAxis(Column):
    """A column of vectors read as one number, their place along a line: for drawing them."""

    direction: Floats = field(default_factory=lambda: np.empty(0), compare=False)

    @property
    def shown_kind(self) -> str:
        return VECTOR

    def cells(self, values: Values) -> Floats:
        return self._places(_read(values, self.name, len(self.direction)))

    def recoded(self, cells: Floats, source: Any) -> Floats:
        return self._places(source.contents_at(cells))

    def _places(self, vectors: list[Any]) -> Floats:
        return np.array([np.nan if v is None else np.sum(v * self.direction) for v in vectors])


def holds_lists(values: Values) -> bool:
    """Tuples do not count: they are how people make one key of several."""
    if not isinstance(values, pd.Series) or values.dtype.kind != "O":
        return False
    present = values.notna().to_numpy()
    return bool(present.any()) and isinstance(values.iloc[present.argmax()], list | np.ndarray)


def learn_vectors(name: str, values: Values) -> tuple[VectorColumn, Floats]:
    vectors = _read(values, name, None)
    digests = _digests(vectors)
    codes, distinct = pd.factorize(digests, sort=True)
    first = np.unique(codes, return_index=True)[1][int((codes < 0).any()) :]
    table = np.array([vectors[row] for row in first.tolist()]) if len(first) else np.empty((0, 0))
    column = VectorColumn(name, "category", tuple(map(repr, distinct.tolist())), vectors=table)
    return column, np.where(codes < 0, np.nan, codes)


def vector_numbers(values: pd.Series) -> pd.DataFrame:
    """A column for each of the vectors' numbers."""
    column, cells = learn_vectors(str(values.name), values)
    return pd.DataFrame(column.vectors, dtype=np.float64).reindex(cells).set_axis(values.index)


def vector_digests(values: pd.Series) -> Floats:
    return _digests(_read(values, str(values.name), None))


def _digests(vectors: list[Any]) -> Floats:
    """The same for the same numbers, whichever type holds them."""
    contents = (None if v is None else (v.astype("<f8") + 0.0).tobytes() for v in vectors)
    return np.array([np.nan if content is None else digest(content) for content in contents])


def _read(values: Values, name: str, length: int | None) -> list[Any]:
    """Each row's vector. It is None for an empty list, and for one that lacks any number."""
    vectors: list[Any] = []
    given = pd.Series(values)
    for row, (value, absent) in enumerate(zip(given.tolist(), given.isna().tolist(), strict=True)):
        vector = np.empty(0) if absent else _as_vector(value, row, name)
        length = length or len(vector)
        if len(vector) not in (0, length):
            held = f"a list of length {len(vector):,} in column {name!r}, whose lists have length"
            raise bad_cell(row, f"{held} {length:,}", "Give them all one length.")
        whole = len(vector) and np.isfinite(vector).all()
        if not whole and np.isinf(vector).any():
            raise infinity_error(row, name)
        vectors.append(vector if whole else None)
    return vectors


def _as_vector(value: Any, row: int, name: str) -> NDArray[Any]:
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype in ("f4", "f8"):
        return value
    try:
        if isinstance(value, _LISTS) and not any(isinstance(item, str) for item in value[:1]):
            return np.array(value, dtype=np.float64).reshape(len(value))
    except (TypeError, ValueError, IndexError):
        pass
    held = f"{str(value)[:60]!r} in column {name!r}, which needs a list of numbers"
    raise bad_cell(row, held, "Join lists of words into one text, or leave the column out.")
