"""For each column, a small model whose target is that column: its voters are the donors.

The other cells of a row may be missing too. They are first put at their Gaussian expectations, so
that every row is a whole point and one exact search serves every pattern of gaps.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Member, Space
from nearkin.rules import InverseDistance, Rank, Rule
from nearkin.search import project
from nearkin.tables.examples import Examples
from nearkin.views.basis import Basis
from nearkin.views.covariance import Covariance
from nearkin.views.scaling import Unscaled, softened, tame_targets
from nearkin.views.view import Select, Stretch, View

_MOST_COORDINATES = 20
_LEAST_RELEVANCE = 0.1
_SCORE_WEIGHT = 2.0
_SCORED_ROWS, _FEWEST_SCORED_ROWS = 400, 20
_MOST_SCORED_CLASSES = 200
_LEAST_SHARE = 0.05
_SMOOTHING = 0.9
"""The share of the column's mean, where that beats every vote of near rows."""


def with_gaps(view: View, cells: Floats) -> tuple[Floats, Bools]:
    """Points, and which of their coordinates come from missing cells."""
    sources = view.basis.sources
    missing = np.isnan(cells[:, sources]) if len(sources) else np.zeros((len(cells), 1), bool)
    return softened(view.points(cells)), missing


class Donors:
    def __init__(self, examples: Examples, view: View, covariance: Covariance, k: int) -> None:
        self._examples, self._view, self._covariance, self._k = examples, view, covariance, k
        self._chosen: dict[int, tuple[tuple[Member, ...], float]] = {}

    def completed(self, cells: Floats) -> Floats:
        return self._covariance.completed(*with_gaps(self._view, cells))

    def ballot(
        self, column: int, points: Floats, n_jobs: int | None
    ) -> tuple[Ints, Ensemble, Queries]:
        """The rows that have the column, their model of it, and `completed` points as queries."""
        table, own = self._examples, np.flatnonzero(self._view.basis.sources == column)
        rows, n_levels = np.flatnonzero(~np.isnan(table.cells[:, column])), table.levels[column]
        slopes = self._covariance.coefficients(own)
        relevance = self._relevance(own, slopes)
        best = np.argsort(-relevance.round(9), kind="stable")[: len(relevance) - len(own)]
        best = best[:_MOST_COORDINATES]

        def cells(points: Floats) -> Floats:
            return np.hstack([points[:, best], project(points, slopes)])

        targets = table.cells[rows, column].astype(np.int64 if n_levels else np.float64)
        levels = np.zeros(len(best) + len(own), dtype=np.int64)
        examples = Examples(cells(self._points)[rows], levels, targets, n_levels, table.mass[rows])
        members = _candidates(relevance[best], len(own), self._k)
        ensemble = Ensemble(members, examples, np.ones(n_levels) if n_levels else None)
        if column not in self._chosen:
            self._chosen[column] = _choose(ensemble, n_jobs)
        return rows, ensemble.with_members(*self._chosen[column]), Queries(cells(points))

    @cached_property
    def _points(self) -> Floats:
        return self.completed(self._examples.cells)

    def _relevance(self, own: Ints, slopes: Floats) -> Floats:
        """What a coordinate says of the column alone, plus what it says beside the others."""
        matrix = self._covariance.matrix
        spreads, unit = np.sqrt(matrix.diagonal()), np.sqrt(matrix.diagonal()[own].sum())
        alone = np.linalg.norm(matrix[:, own], axis=1) / spreads
        relevance = (alone + np.linalg.norm(slopes, axis=1) * spreads) / unit + _LEAST_RELEVANCE
        relevance[own] = 0.0
        return relevance


def _candidates(relevance: Floats, n_scores: int, k: int) -> tuple[Member, ...]:
    """Votes of several sizes among rows that are near in the columns as they are, and among rows
    that are near in what bears on this column and in its linear prediction."""
    width = len(relevance) + n_scores
    plain = Basis(np.arange(width), np.zeros(width), Unscaled(np.ones(width)), np.arange(0), ())
    factors = np.append(relevance / (np.linalg.norm(relevance) or 1.0), [_SCORE_WEIGHT] * n_scores)
    steps = Stretch(factors), Select(np.arange(len(relevance) or width))
    sizes = sorted({max(k // part, 1) for part in (1, 2, 4, 8, 16)}, reverse=True)
    votes: list[tuple[Rule, int]] = [*((Rank(), size) for size in sizes), (InverseDistance(2.0), k)]
    spaces = [Space(View(plain, (step,))) for step in steps]
    return tuple(Member(space, rule, size) for space in spaces for rule, size in votes)


def _choose(ensemble: Ensemble, n_jobs: int | None) -> tuple[tuple[Member, ...], float]:
    """The mix of members with the least leave-one-out squared error, and its smoothing."""
    examples, members = ensemble.examples, ensemble.members
    if len(examples) < _FEWEST_SCORED_ROWS or examples.n_classes > _MOST_SCORED_CLASSES:
        return (replace(members[-1], k=min(members[-1].k, 5)),), 0.0
    rows = examples.sample(_SCORED_ROWS, np.random.default_rng(0))
    votes = ensemble.predict_each(
        [[m] for m in members], Queries(examples.cells[rows], rows), n_jobs
    )
    votes = np.concatenate([votes, ensemble.prior(rows)[None]])
    if examples.n_classes:
        errors = votes - (examples.targets[rows, None] == np.arange(examples.n_classes))
    else:
        errors = votes / 2 - tame_targets(examples).targets[rows, None] / 2
    errors = errors.reshape(len(votes), -1) / (np.abs(errors).max() or 1.0)
    errors, of_the_mean = np.split(errors / (np.linalg.norm(errors) or 1.0), [-1])
    # The last equation asks for shares that add up to 1; any shortfall is only a common factor.
    system = np.vstack([errors.T, np.ones(len(members))])
    shares = nnls(system, np.arange(len(system)) == len(system) - 1)[0]
    shares[shares < _LEAST_SHARE * shares.sum()] = 0.0
    chosen = [replace(m, weight=float(w)) for m, w in zip(members, shares, strict=True) if w]
    useless = np.linalg.norm(of_the_mean) < np.linalg.norm(shares @ errors) / shares.sum()
    return tuple(chosen), _SMOOTHING * bool(useless)
