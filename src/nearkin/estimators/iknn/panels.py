"""An ikNN's spaces as plain data for drawing: the rows, the verdict at any place, and one query."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Indexes, SpaceIndex
from nearkin.core.members import Member
from nearkin.core.voting import Background, Decision, decide
from nearkin.estimators.fitted import FittedModel
from nearkin.estimators.iknn.scores import draw_rows
from nearkin.rules import Uniform
from nearkin.search.threads import blocks_of
from nearkin.tables.columns import Column
from nearkin.tables.examples import category_codes
from nearkin.views.encodings import Lookup


@dataclass(frozen=True)
class ChosenSpace:
    columns: tuple[str, ...]
    score: float
    """Its own out-of-sample macro F1, or R². It helped to choose the space, so it flatters."""
    weight: float
    """Its share of the vote."""


class FittedSpaces(FittedModel, Protocol):
    spaces_: tuple[ChosenSpace, ...]
    n_spaces_tested_: int


@dataclass(frozen=True, eq=False)
class Axis:
    column: Column
    index: int
    """Its column in the model's cells."""
    cells: Floats
    """Of every training row."""
    places: Floats | None
    """Where each level, then missing, then unseen lies; None for numbers and dates."""
    fill: float
    """What stands in for a missing number."""

    def place(self, cells: Floats) -> Floats:
        """Numbers as they are, and categories by their places."""
        if self.places is None:
            return cells
        return self.places[category_codes(cells, len(self.column.levels))]


@dataclass(frozen=True, eq=False)
class PanelQuery:
    cells: Floats
    values: Floats
    """Its neighbours' class shares in this space, or their mean target."""
    neighbors: Ints


class Panel:
    """One space of a fitted ikNN. Rows are positions in the model's `Examples`."""

    def __init__(
        self, model: FittedSpaces, position: int, rows: Ints, cells: Floats | None
    ) -> None:
        member, self._ensemble = model.members_[position], model.ensemble_
        self._member = Member(member.space, Uniform(), member.k)
        self._n_jobs = model.n_jobs
        self.space = model.spaces_[position]
        self.classes = getattr(model, "classes_", None)
        self.targets = self._ensemble.examples.targets
        self.rows = rows
        """Those to draw: all, or a sample of a large table."""
        used = {column.name: (column, index) for index, column in enumerate(model.schema_.used)}
        self.axes = [self._axis(*used[name]) for name in self.space.columns]
        self.query = None if cells is None else self._query(cells)

    def verdicts(self, ticks: Sequence[Floats]) -> tuple[Ints, Floats]:
        """On the grid of each axis's cells: the winning class, and its share or the prediction."""
        view = self._member.space.view
        grid = np.zeros((*map(len, ticks), view.basis.width))
        for along, (axis, cells) in enumerate(zip(self.axes, ticks, strict=True)):
            # Each coordinate comes from one column, so the axes can be encoded one at a time.
            rows = np.zeros((len(cells), len(self._ensemble.examples.levels)))
            rows[:, axis.index] = cells
            grid.swapaxes(along, -2)[:] += view.points(rows) * (view.basis.sources == axis.index)
        points = grid.reshape(-1, view.basis.width)
        winners, values = np.empty(len(points), np.int64), np.empty(len(points))
        width = self._ensemble.examples.n_classes + 12 * self._member.k
        for block in blocks_of(len(points), width):
            shares = self._decide(points[block]).values
            winners[block], values[block] = shares.argmax(axis=1), shares.max(axis=1)
        return winners.reshape(grid.shape[:-1]), values.reshape(grid.shape[:-1])

    def _axis(self, column: Column, index: int) -> Axis:
        basis, cells = self._member.space.view.basis, self._ensemble.examples.cells[:, index]
        if column.kind != "category":
            return Axis(column, index, cells, None, float(basis.fills[basis.numbers == index][0]))
        (lookup,) = (e for e in basis.encodings if isinstance(e, Lookup) and e.column == index)
        return Axis(column, index, cells, lookup.table[:, 0], np.nan)

    def _query(self, cells: Floats) -> PanelQuery:
        points = self._member.space.view.points(cells[None, :])
        decision = self._decide(points, blank=bool(np.isnan(cells).all()))
        weights = self._ensemble.indexes.row_weights(decision.site_weights(slice(0, 1)), 1)
        return PanelQuery(cells, decision.values[0], weights.indices)

    def _decide(self, points: Floats, blank: bool = False) -> Decision:
        """The space's own vote, before class weights."""
        ensemble, space = self._ensemble, self._member.space
        index = cast(SpaceIndex, cast(Indexes, ensemble.indexes)[space])
        found = index.search(points, self._member.k, self._n_jobs)
        neutral = None if self.classes is None else np.ones(len(self.classes))
        background = Background(ensemble.prior(), np.full(len(points), blank), 0.0, neutral)
        return decide([self._member], {space: found}, background)


def panels(model: FittedSpaces, cells: Floats | None, count: int) -> list[Panel]:
    """The `count` heaviest spaces, with the query whose cells are given."""
    positions = range(min(count, len(model.members_)))
    rows = draw_rows(model.ensemble_.examples.nameless(), np.random.default_rng(0))
    return [Panel(model, position, rows, cells) for position in positions]
