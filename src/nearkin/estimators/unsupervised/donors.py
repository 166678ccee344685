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
from nearkin.core.ranking import likeliest
from nearkin.numerics.projection import project
from nearkin.rules import InverseDistance, Rank, Rule
from nearkin.tables.examples import Examples, category_codes
from nearkin.tables.new_values import NONE_NEW, NewValues
from nearkin.tables.texts import FEWEST_TEXTS
from nearkin.tables.wild import tame_targets
from nearkin.views.basis import Basis
from nearkin.views.covariance import Covariance
from nearkin.views.scaling import Unscaled, softened
from nearkin.views.view import Select, Stretch, View

_MOST_COORDINATES = 20
_LEAST_RELEVANCE = 0.1
_SCORE_WEIGHT = 2.0
_SCORED_ROWS, _FEWEST_SCORED_ROWS = 400, 20
_MOST_MIXED_CLASSES = 200
"""With more, the one member that is most often right is taken."""
_MOST_KEYS, _MARK_WIDTH, _MARK_LENGTH = 4, 8, 20.0
_LEAST_SHARE = 0.05
_SMOOTHING = 0.9
"""The share of the column's mean, where that beats every vote of near rows."""


def with_gaps(view: View, cells: Floats, new: NewValues = NONE_NEW) -> tuple[Floats, Bools]:
    """Points, and which of their coordinates come from missing cells."""
    sources = view.basis.sources
    missing = np.isnan(cells[:, sources]) if len(sources) else np.zeros((len(cells), 1), bool)
    return softened(view.points(cells, new)), missing


def holds_names(examples: Examples, column: int) -> bool:
    """Whether most rows have a value of their own, so that a gap's is likely no other row's."""
    counts = examples.level_mass(column)[: examples.levels[column]]
    return len(counts) >= FEWEST_TEXTS and 2 * np.count_nonzero(counts == 1) > counts.sum()


class Donors:
    def __init__(self, examples: Examples, view: View, covariance: Covariance, k: int) -> None:
        self._examples, self._view, self._covariance, self._k = examples, view, covariance, k
        self._chosen: dict[int, tuple[tuple[Member, ...], float]] = {}

    def completed(self, cells: Floats, new: NewValues = NONE_NEW) -> Floats:
        return self._covariance.completed(*with_gaps(self._view, cells, new))

    def ballot(
        self, column: int, asked: Floats, points: Floats, n_jobs: int | None
    ) -> tuple[Ints, Ensemble, Queries]:
        """The rows that have the column, their model of it, and the queries: `asked` cells,
        whose `completed` form is `points`."""
        table, own = self._examples, np.flatnonzero(self._view.basis.sources == column)
        rows, n_levels = np.flatnonzero(~np.isnan(table.cells[:, column])), table.levels[column]
        slopes = self._covariance.coefficients(own)
        relevance = self._relevance(own, slopes)
        best = np.argsort(-relevance.round(9), kind="stable")[: len(relevance) - len(own)]
        best = best[:_MOST_COORDINATES]

        keys = [j for j in self._keys if j != column][:_MOST_KEYS]
        marks = [_marks(table.codes(j)[rows], table.levels[j]) for j in keys]

        def cells(given: Floats, points: Floats) -> Floats:
            marked = (
                own[category_codes(given[:, j], table.levels[j])]
                for j, own in zip(keys, marks, strict=True)
            )
            return np.hstack([points[:, best], project(points, slopes), *marked])

        targets = table.cells[rows, column].astype(np.int64 if n_levels else np.float64)
        known = cells(table.cells, self._points)[rows]
        levels = np.zeros(known.shape[1], dtype=np.int64)
        examples = Examples(known, levels, targets, n_levels, table.mass[rows])
        members = _candidates(relevance[best], len(own), len(keys), self._k)
        ensemble = Ensemble(members, examples, np.ones(n_levels) if n_levels else None)
        if column not in self._chosen:
            self._chosen[column] = _choose(ensemble, n_jobs)
        return rows, ensemble.with_members(*self._chosen[column]), Queries(cells(asked, points))

    @cached_property
    def _keys(self) -> list[int]:
        """Columns such as postcodes, whose many levels the view cannot tell apart. Those in which
        fewest rows stand alone come first."""
        table, encodings = self._examples, self._view.basis.encodings
        pooled = [e.column for e in encodings if e.width < table.levels[e.column]]
        keys = [j for j in pooled if table.kind(j) == "category" and not holds_names(table, j)]
        return sorted(keys, key=lambda j: np.count_nonzero(table.level_mass(j) == 1))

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


def _marks(codes: Ints, n_levels: int) -> Floats:
    """A far point at random for each level that donors have. Any other lies equally far from all,
    so that the other columns decide."""
    marks = np.random.default_rng(0).normal(size=(n_levels + 2, _MARK_WIDTH))
    marks *= _MARK_LENGTH / np.linalg.norm(marks, axis=1, keepdims=True)
    return marks * (np.bincount(codes, minlength=len(marks)) > 0)[:, None]


def _candidates(relevance: Floats, n_scores: int, n_keys: int, k: int) -> tuple[Member, ...]:
    """Votes of several sizes among rows that are near in what bears on this column and in its
    linear prediction, among such rows with the same key, and among rows near as they are."""
    usual, n_marks = len(relevance) + n_scores, n_keys * _MARK_WIDTH
    width = usual + n_marks
    plain = Basis(np.arange(width), np.zeros(width), Unscaled(np.ones(width)), np.arange(0), ())
    shares = relevance / (np.linalg.norm(relevance) or 1.0)
    weighted = Stretch(np.concatenate([shares, [_SCORE_WEIGHT] * n_scores, np.ones(n_marks)]))
    marks = np.arange(usual, width).reshape(n_keys, _MARK_WIDTH)
    keyed = [View(plain, (weighted, Select(np.append(np.arange(usual), own)))) for own in marks]
    views = (
        View(plain, (weighted, Select(np.arange(usual)))),
        View(plain, (Select(np.arange(len(relevance) or usual)),)),
    )
    sizes = sorted({max(k // part, 1) for part in (1, 2, 4, 8, 16)}, reverse=True)
    votes: list[tuple[Rule, int]] = [*((Rank(), size) for size in sizes), (InverseDistance(2.0), k)]
    return (
        *(Member(Space(view), *votes[-1]) for view in keyed),
        *(Member(space, *vote) for space in map(Space, views) for vote in votes),
    )


def _choose(ensemble: Ensemble, n_jobs: int | None) -> tuple[tuple[Member, ...], float]:
    """The mix of members with the least leave-one-out squared error, and its smoothing."""
    examples, members = ensemble.examples, ensemble.members
    if len(examples) < _FEWEST_SCORED_ROWS:
        return (replace(members[-1], k=min(members[-1].k, 5)),), 0.0
    rows = examples.sample(_SCORED_ROWS, np.random.default_rng(0))
    queries = Queries(examples.cells[rows], rows)
    if examples.n_classes > _MOST_MIXED_CLASSES:
        guesses = (likeliest(ensemble.with_members((m,)), queries, 1, n_jobs) for m in members)
        hits = [np.count_nonzero(guess[0, :, 0] == examples.targets[rows]) for guess in guesses]
        return (members[np.argmax(hits)],), 0.0
    votes = ensemble.predict_each([[m] for m in members], queries, n_jobs)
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
