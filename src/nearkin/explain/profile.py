"""What explanations learn about a model's training rows: on first use, and outside the model."""

from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary, proxy

import numpy as np
from scipy.spatial.distance import cdist

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.members import Member, Space
from nearkin.explain.familiarity import INDEXED_ROWS, Familiarity
from nearkin.explain.relevance import relevance_shares
from nearkin.explain.similarity import differences
from nearkin.explain.usual_cells import with_calendar_numbers
from nearkin.search import PointIndex, collapse
from nearkin.search.sphere import angle_of, on_sphere
from nearkin.tables.columns import Column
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

_TYPICAL_ROWS, _DATED_ROWS = 128, 5000

_CONTENT = TextColumn, VectorColumn

_profiles: WeakKeyDictionary[Ensemble, "TrainingProfile"] = WeakKeyDictionary()


def profile_of(
    ensemble: Ensemble, schema: Schema, time_name: str | None, n_jobs: int | None
) -> "TrainingProfile":
    if (profile := _profiles.get(ensemble)) is None:
        profile = TrainingProfile(proxy(ensemble), schema.used, time_name, n_jobs)
        _profiles[ensemble] = profile
    return profile


class TrainingProfile:
    def __init__(
        self,
        ensemble: Ensemble,
        columns: Sequence[Column],
        time_name: str | None,
        n_jobs: int | None,
    ) -> None:
        self._ensemble, self._examples, self._n_jobs = ensemble, ensemble.examples, n_jobs
        self._dates = np.array([c.kind == "date" or c.name == time_name for c in columns], bool)
        self._contents = [(j, c) for j, c in enumerate(columns) if isinstance(c, _CONTENT)]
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
        return with_calendar_numbers(self.sample(_DATED_ROWS), self._dates)

    @cached_property
    def typical(self) -> Examples:
        """A small sample, against which a similarity counts as remarkable or not."""
        return self.sample(_TYPICAL_ROWS)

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
        cycles = [encoding for encoding in self._derived if isinstance(encoding, Cycle)]
        return differences(query, cells, self.spreads, self._contents, cycles, new)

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
