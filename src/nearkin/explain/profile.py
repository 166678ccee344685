"""What explanations learn about a model's training rows: on first use, and outside the model."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.members import Member, Space
from nearkin.explain.familiarity import INDEXED_ROWS, Familiarity
from nearkin.explain.relevance import relevance_shares
from nearkin.explain.usual_cells import with_calendar_numbers
from nearkin.search import PointIndex, collapse
from nearkin.search.sphere import angle_of, on_sphere
from nearkin.tables.examples import Examples
from nearkin.tables.new_values import NewValues
from nearkin.tables.schema import Schema
from nearkin.tables.texts import TextColumn
from nearkin.tables.vectors import VECTOR, VectorColumn
from nearkin.views.calendar import Cycle
from nearkin.views.content import Content
from nearkin.views.encodings import Encoding
from nearkin.views.view import Select, View
from nearkin.views.yardstick import fit_yardstick, stretch_factors

_TYPICAL_ROWS, _COMPARED_ROWS = 128, 5000
# Two numbers this many standard deviations apart differ as much as two categories do.
FULL_DIFFERENCE = 2.0
ALIKE, UNALIKE = 0.25, 0.65
_SLIGHT = 0.01


class TrainingProfile:
    def __init__(
        self, ensemble: Ensemble, schema: Schema, time_name: str | None, n_jobs: int | None
    ) -> None:
        self._ensemble, self._examples, self._n_jobs = ensemble, ensemble.examples, n_jobs
        self._columns, self._time_name = schema.used, time_name
        self._spaces = list(space_weights(ensemble.members))
        self._branches: dict[tuple[int, int], tuple[Ints, PointIndex]] = {}

    @cached_property
    def yardstick(self) -> View:
        return fit_yardstick(self.sample(INDEXED_ROWS), self.influence, self._derived)

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity(self._examples, self.relevance, self.consulted, self.dates)

    @cached_property
    def dates(self) -> Bools:
        dates = [c.kind == "date" or c.name == self._time_name for c in self._columns]
        return with_calendar_numbers(self.compared, np.array(dates, bool))

    @cached_property
    def typical(self) -> Examples:
        """A small sample, against which a similarity counts as remarkable or not."""
        return self.sample(_TYPICAL_ROWS)

    @cached_property
    def compared(self) -> Examples:
        """A larger one, which stands for all the rows where a column's values are counted."""
        return self.sample(_COMPARED_ROWS)

    @cached_property
    def spreads(self) -> Floats:
        """Each column's standard deviation; 0 for categories, which match or do not."""
        basis = self.yardstick.basis
        spreads = np.zeros(len(self._examples.levels))
        spreads[basis.numbers] = basis.scaling.spreads  # type: ignore[union-attr]
        return np.nan_to_num(spreads, posinf=0.0)

    @cached_property
    def consulted(self) -> Bools:
        """The columns that at least one member looks at."""
        consulted = np.zeros(len(self._examples.levels), dtype=bool)
        for space in self._spaces:
            consulted[columns_of(space.view)] = True
        return consulted

    @cached_property
    def relevance(self) -> Floats:
        """Each column's share of what the model relies on."""
        return relevance_shares(self._ensemble, np.flatnonzero(self.consulted), self._n_jobs)

    @cached_property
    def influence(self) -> Floats:
        """Relevance as a factor on differences: up to 1, and 0 only for an unused column."""
        return stretch_factors(self.relevance) * self.consulted

    def nearest_of_other_classes(
        self, cells: Floats, code: int, count: int, new: NewValues
    ) -> Ints:
        """The `count` nearest distinct rows that are not of class `code`, nearest first.

        Classes are the leaves of a binary tree. All but one lie in a branch beside the path to
        that one, so a few indexes serve however many classes there are.
        """
        point = self._rival_space.view.points(cells[None, :], new)
        rows, distances = [np.arange(0)], [np.empty(0)]
        for level in range((self._examples.n_classes - 1).bit_length()):
            branch_rows, index = self._branch(level, (code >> level) ^ 1)
            found = index.search(point, count)
            rows.append(branch_rows[found.points])
            distances.append(found.distances)
        candidates = np.concatenate(rows)
        return candidates[np.lexsort((candidates, np.concatenate(distances)))[:count]]

    def distances(self, cells: Floats, examples: Examples, rows: Ints, new: NewValues) -> Floats:
        """From one query to a few training rows, as `nearest_of_other_classes` measures them."""
        space = self._rival_space
        points = space.view.points(np.concatenate([cells[None, :], examples.cells[rows]]), new)
        options = {"p": space.p} if space.metric == "minkowski" else {}
        if space.metric == "haversine":
            distances = angle_of(cdist(on_sphere(points[:1]), on_sphere(points[1:]))[0])
        else:
            distances = cdist(points[:1], points[1:], space.metric, **options)[0]
        return distances if space.radii is None else distances / space.radii[rows]

    def differences(self, query: Floats, cells: Floats, new: NewValues) -> Floats:
        """Rows × columns, from 0 to 1. A missing cell is like only another missing cell. Dates
        differ by the mean of how far apart they are in time and on each cycle that is read."""
        with np.errstate(all="ignore"):
            apart = np.fmin(np.abs(cells - query) / (FULL_DIFFERENCE * self.spreads), 1.0)
        cycles = [encoding for encoding in self._derived if isinstance(encoding, Cycle)]
        for j in {cycle.column for cycle in cycles if not np.isnan(query[cycle.column])}:
            present = ~np.isnan(cells[:, j])
            around = [c.differences(query[j], cells[present, j]) for c in cycles if c.column == j]
            apart[present, j] = np.mean([apart[present, j], *around], axis=0)
        for j, column in enumerate(self._columns):
            if isinstance(column, TextColumn | VectorColumn) and not np.isnan(query[j]):
                present = ~np.isnan(cells[:, j])
                measured = column.differences(query[j], cells[present, j], new)
                apart[present, j] = np.maximum(measured, _SLIGHT)
        same = (cells == query) | (np.isnan(cells) & np.isnan(query))
        return np.where(same, 0.0, np.fmin(apart, 1.0))

    def sample(self, most: int) -> Examples:
        examples = self._examples
        if len(examples) <= most:
            return examples
        return examples.take(examples.sample(most, np.random.default_rng(0)))

    @cached_property
    def _derived(self) -> list[Encoding]:
        """The cycles of dates and the coordinates of texts that the members read."""
        encodings = dict.fromkeys(e for space in self._spaces for e in space.view.basis.encodings)
        return [
            e
            for e in encodings
            if isinstance(e, Cycle | Content) and self._examples.kind(e.column) != VECTOR
        ]

    @cached_property
    def _rival_space(self) -> Space:
        """Where members measure distance in several ways, none of them is the model's."""
        first, *others = self._spaces
        return first if first.view.is_a_distance and not others else Space(self.yardstick)

    def _branch(self, level: int, node: int) -> tuple[Ints, PointIndex]:
        if (level, node) not in self._branches:
            space, examples = self._rival_space, self._examples
            empty = np.isnan(examples.cells).all(axis=1)  # such a row is near nothing
            rows = np.flatnonzero((examples.targets >> level == node) & ~empty)
            points = space.view.points(examples.cells[rows])
            first, _ = collapse(points, examples.targets[rows])
            radii = None if space.radii is None else space.radii[rows[first]]
            index = PointIndex(points[first], metric=space.metric, p=space.p, radii=radii)
            self._branches[level, node] = rows[first], index
        return self._branches[level, node]


def space_weights(members: tuple[Member, ...]) -> dict[Space, float]:
    weights = {member.space: 0.0 for member in members}
    for member in members:
        weights[member.space] += member.weight
    return weights


def columns_of(view: View) -> Ints:
    """The columns of cells that a view is made from."""
    sources = view.basis.sources
    for step in view.steps:
        if not isinstance(step, Select):
            break
        sources = sources[step.coordinates]
    return np.unique(sources)
