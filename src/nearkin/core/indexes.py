"""Training rows made searchable in each space."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.crowds import discounted
from nearkin.core.eligibility import Electorate
from nearkin.core.members import Space
from nearkin.rules import Neighbors
from nearkin.search import PointIndex, collapse
from nearkin.tables.examples import Examples
from nearkin.tables.frames import as_table
from nearkin.tables.new_values import NONE_NEW, NewValues
from nearkin.tables.schema import Schema
from nearkin.views.view import points_in_each, training_points_in_each


class SiteWeights(NamedTuple):
    """An entry for each site that voted on each query."""

    queries: Ints
    sites: Ints
    weights: Floats


@dataclass(frozen=True, eq=False)
class Queries:
    cells: Floats
    own: Ints | None = None
    """For leave-one-out, the training row that each query is."""
    new: NewValues = NONE_NEW
    """What the cells of new texts and vectors stand for."""

    @classmethod
    def of(cls, schema: Schema, X: Any, owner: str, expected: Bools | None = None) -> "Queries":
        table = as_table(X)
        cells = schema.cells(table, owner, expected)
        return cls(cells, new=schema.new_values(table, cells))

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def blank(self) -> Bools:
        return np.asarray(np.isnan(self.cells).all(axis=1))

    def __getitem__(self, block: slice | Ints) -> "Queries":
        return Queries(self.cells[block], None if self.own is None else self.own[block], self.new)


class SpaceIndex:
    """One space. Rows at one point in one class are collapsed into a site with their total mass."""

    def __init__(
        self, space: Space, examples: Examples, points: Floats | None = None, n_jobs: int | None = 1
    ) -> None:
        points = space.view.training_points(examples.cells) if points is None else points
        self._space, self._examples, self._counts = space, examples, space.counts
        targets, mass, radii = examples.targets, examples.mass, space.radii
        self._drawn = None if space.counts is None else space.counts.nonzero()[0]
        if space.counts is not None and self._drawn is not None:
            points, targets = points.take(self._drawn, axis=0), targets[self._drawn]
            mass = (mass * space.counts)[self._drawn]
            radii = None if radii is None else radii[self._drawn]
        labels = targets if examples.n_classes else None
        first, self._sites = collapse(points, labels, n_jobs=n_jobs)
        if len(first) < len(points):
            points, radii = points.take(first, axis=0), None if radii is None else radii[first]
            mass, row_mass = np.bincount(self._sites, mass).astype(np.float64, copy=False), mass
            if examples.n_classes:
                targets = targets[first]
            else:
                targets = np.bincount(self._sites, targets * (row_mass / mass[self._sites]))
        self._points, self._targets, self._mass = points, targets, mass
        self._index = PointIndex(
            points, mass, metric=space.metric, p=space.p, radii=radii, n_jobs=n_jobs
        )

    def search(
        self, queries: Floats, k: int, n_jobs: int | None = 1, most: int | None = None
    ) -> Neighbors:
        found = self._index.search(queries, k, n_jobs=n_jobs, most_entries=most)
        targets = self._targets[found.points]
        return Neighbors(found, targets, self._examples.n_classes, queries, self._points)

    def neighbors(
        self, queries: Queries, points: Floats, k: int, n_jobs: int | None, most: int | None
    ) -> Neighbors:
        if queries.own is not None:
            return self.search_left_out(queries.own, k, n_jobs, most)
        neighbors = self.search(points, k, n_jobs, most)
        found = neighbors.found
        distances = self._space.with_absences(found.distances, queries.cells, found.queries)
        if distances is found.distances:
            return neighbors
        return replace(neighbors, found=replace(found, distances=distances))

    def search_left_out(
        self, rows: Ints, k: int, n_jobs: int | None = 1, most: int | None = None
    ) -> Neighbors:
        """The neighbours of training rows, each without itself. Not for a bootstrapped space."""
        examples, own = self._examples, self._sites[rows]
        queries, own_mass = self._points[own], examples.mass[rows]
        found = self._index.search(
            queries, k, own=own, own_mass=own_mass, n_jobs=n_jobs, most_entries=most
        )
        targets = self._targets[found.points]
        if not examples.n_classes:
            shared = np.flatnonzero(found.points == own[found.queries])
            query = found.queries[shared]
            excess = targets[shared] - examples.targets[rows[query]]
            targets[shared] += excess * own_mass[query] / found.mass[shared]
        return Neighbors(found, targets, examples.n_classes, queries, self._points)

    def rows_at(self, queries: Ints, sites: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
        """Site weights as row weights: a site's rows divide its weight by mass."""
        by_site, starts = self._rows_by_site
        sizes = starts[sites + 1] - starts[sites]
        offsets = np.repeat(starts[sites] + sizes - np.cumsum(sizes), sizes)
        rows = by_site[np.arange(len(offsets)) + offsets]
        mass = self._examples.mass[rows] * (1 if self._counts is None else self._counts[rows])
        return queries.repeat(sizes), rows, mass * np.repeat(weights / self._mass[sites], sizes)

    @cached_property
    def _rows_by_site(self) -> tuple[Ints, Ints]:
        order = np.argsort(self._sites, kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(self._sites)))
        return order if self._drawn is None else self._drawn[order], starts


@dataclass(frozen=True, eq=False)
class _CountedRows(Neighbors):
    """Each takes one place, and has its sample weight only in the vote."""

    row_mass: Floats

    def shares(self, k: int) -> Floats:
        return super().shares(k) * self.row_mass


class RowIndex:
    """A space with `limits`, in which each row is a site."""

    def __init__(
        self, space: Space, examples: Examples, points: Floats, n_jobs: int | None = 1
    ) -> None:
        self._examples, self._points = examples, points
        self._index = PointIndex(points, metric=space.metric, p=space.p, n_jobs=n_jobs)
        self._electorate = space.limits and Electorate(space.limits, examples.cells, points)

    def neighbors(
        self,
        queries: Queries,
        points: Floats,
        k: int,
        n_jobs: int | None = 1,
        most: int | None = None,
    ) -> Neighbors:
        examples, own, wanted = self._examples, queries.own, 4 * k if self._electorate else k
        points = points if own is None else self._points[own]
        found = self._index.search(points, wanted, own=own, n_jobs=n_jobs, most_entries=most)
        if self._electorate:
            found = self._electorate.nearest(found, queries.cells, points, own, k)
        targets, mass = examples.targets[found.points], examples.mass[found.points]
        return _CountedRows(found, targets, examples.n_classes, points, self._points, mass)

    def rows_at(self, queries: Ints, sites: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
        return queries, sites, weights


class Searcher(Protocol):
    """Training rows that can be searched, whether they lie here or in shards on a cluster."""

    def search(
        self, ks: Mapping[Space, int], queries: Queries, n_jobs: int | None, most: int | None = None
    ) -> dict[Space, Neighbors]:
        """It may raise `TooManyTies` once it has found over `most` entries in all."""
        ...

    def row_weights(self, voted: Mapping[Space, SiteWeights], n_queries: int) -> csr_array: ...


class Indexes:
    """The index of each space, built on first use.

    There is no lock, which a fork could inherit while held: racing threads build equal indexes.
    """

    def __init__(self, examples: Examples, new: NewValues = NONE_NEW) -> None:
        self._examples, self._new = examples, new
        self._built: dict[Space, SpaceIndex | RowIndex] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Indexes, (self._examples, self._new)

    def __getitem__(self, space: Space) -> SpaceIndex | RowIndex:
        self.build([space], 1)
        return self._built[space]

    def search(
        self, ks: Mapping[Space, int], queries: Queries, n_jobs: int | None, most: int | None = None
    ) -> dict[Space, Neighbors]:
        self.build(list(ks), n_jobs)
        points, found = points_in_each([space.view for space in ks], queries.cells, queries.new), {}
        for space, k in ks.items():
            asked = next(points) if queries.own is None else queries.cells  # Rows have theirs.
            found[space] = self._built[space].neighbors(queries, asked, k, n_jobs, most)
            most = None if most is None else max(most - len(found[space].targets), 1)
        return found

    def row_weights(self, voted: Mapping[Space, SiteWeights], n_queries: int) -> csr_array:
        """Queries × rows, summed over the spaces."""
        parts = [self[space].rows_at(*sites) for space, sites in voted.items()]
        queries, rows, weights = map(np.concatenate, zip(*parts, strict=True))
        n_rows = len(self._examples)
        # SciPy would add up repeated entries too, but in no fixed order.
        slots, inverse = np.unique(queries * n_rows + rows, return_inverse=True)
        starts = np.searchsorted(slots, np.arange(n_queries + 1) * n_rows)
        entries = np.bincount(inverse, weights), slots % n_rows, starts
        return csr_array(entries, shape=(n_queries, n_rows), dtype=np.float64)

    def build(self, spaces: list[Space], n_jobs: int | None) -> None:
        absent = [space for space in spaces if space not in self._built]
        views = [space.view for space in absent]
        placed = training_points_in_each(views, self._examples.cells, self._new)
        voters = cache(partial(discounted, self._examples))
        for space, points in zip(absent, placed, strict=True):
            index = SpaceIndex if space.limits is None else RowIndex
            self._built[space] = index(space, voters(space.crowds), points, n_jobs)
