"""A view is a basis followed by steps. A row's point never depends on the rows beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.numerics.projection import Projector
from nearkin.tables.new_values import NONE_NEW, NewValues
from nearkin.views.basis import Basis

_BLOCK_CELLS = 2**19
# Far beyond any training row, yet near enough that not all rows are tied for nearest.
_CLIP = 1e4


class Step(Protocol):
    def apply(self, points: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Select:
    coordinates: Ints

    def apply(self, points: Floats) -> Floats:
        return points.take(self.coordinates, axis=1)


@dataclass(frozen=True, eq=False)
class Stretch:
    factors: Floats

    def apply(self, points: Floats) -> Floats:
        return points.clip(-_CLIP, _CLIP) * self.factors


@dataclass(frozen=True, eq=False)
class Project:
    matrix: Floats

    def apply(self, points: Floats) -> Floats:
        return self._map(points)

    @cached_property
    def _map(self) -> Projector:
        return Projector(self.matrix)


@dataclass(frozen=True, eq=False)
class View:
    basis: Basis
    steps: tuple[Step, ...] = ()

    is_a_distance: ClassVar = True
    """Whether rows lie near each other by their cells alone, as voters and as queries alike."""

    def points(self, cells: Floats, new: NewValues = NONE_NEW) -> Floats:
        size = _block_rows(self.basis)
        first = self.after_basis(self.basis.encode(cells[:size], new))
        if len(cells) <= size:
            return first
        points = np.empty((len(cells), first.shape[1]))
        points[:size] = first
        for start in range(size, len(cells), size):
            block = slice(start, start + size)
            points[block] = self.after_basis(self.basis.encode(cells[block], new))
        return points

    def training_points(self, cells: Floats, new: NewValues = NONE_NEW) -> Floats:
        """Where rows stand as voters. In a distance, that is where they stand as queries."""
        return self.points(cells, new)

    def after_basis(self, points: Floats) -> Floats:
        for step in self.steps:
            points = step.apply(points)
        return points


def points_in_each(views: Sequence[View], cells: Floats, new: NewValues) -> Iterator[Floats]:
    """The points in every view. A basis that views share is encoded once, if that is small."""
    encoded: dict[Basis, Floats] = {}
    last_use = {view.basis: view for view in views}
    for view in views:
        basis = view.basis
        if basis not in encoded:
            if last_use[basis] is view or len(cells) > 16 * _block_rows(basis):
                yield view.points(cells, new)
                continue
            encoded[basis] = basis.encode(cells, new)
        yield view.after_basis(encoded.pop(basis) if last_use[basis] is view else encoded[basis])


def training_points_in_each(
    views: Sequence[View], cells: Floats, new: NewValues
) -> Iterator[Floats]:
    shared = points_in_each([view for view in views if view.is_a_distance], cells, new)
    return (next(shared) if v.is_a_distance else v.training_points(cells, new) for v in views)


def _block_rows(basis: Basis) -> int:
    return max(_BLOCK_CELLS // basis.width, 16)
