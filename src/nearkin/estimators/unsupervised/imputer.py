"""Missing cells filled from the rows most like theirs."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Space
from nearkin.core.ranking import likeliest
from nearkin.errors import InputError, notify
from nearkin.estimators.unsupervised.base import UnsupervisedModel
from nearkin.estimators.unsupervised.donors import Donors, holds_names, with_gaps
from nearkin.limits import MAX_IMPUTED_COORDINATES
from nearkin.render.text import quoted_list
from nearkin.tables.chance import chance_level
from nearkin.tables.columns import Values
from nearkin.tables.copies import row_keys
from nearkin.tables.examples import Examples
from nearkin.tables.filling import Fills, as_values, typed_levels, with_fills
from nearkin.tables.frames import as_table
from nearkin.tables.identifiers import identifier_reason
from nearkin.tables.schema import Categorical, categorical_positions
from nearkin.tables.training import Training
from nearkin.tables.wild import tame
from nearkin.views.covariance import COVARIANCE_ROWS, Covariance, fit_covariance
from nearkin.views.view import View
from nearkin.views.yardstick import yardstick_basis

_NEARLY_ALL_EMPTY, _CODE_DIGITS = 0.8, 7
_donors: WeakKeyDictionary[Ensemble, Donors] = WeakKeyDictionary()


@dataclass(eq=False, repr=False)
class NeighborImputer(OneToOneFeatureMixin, TransformerMixin, UnsupervisedModel):
    """Fills the missing cells of a mixed table, each from a vote of rows that have that cell.

    A number becomes the donors' weighted mean, and a category their commonest. Dates and whole
    numbers, which may be codes, get a value that the column has. For each column, leave-one-out
    error picks the distance and the number of donors. Names, identifiers, columns that are
    nearly all empty, and categories that apply to some kinds of row only keep their gaps.

    Parameters
    ----------
    n_neighbors : int
        The most donors that a cell has.
    fill : names, positions or a mask; or True for all
        Columns to fill though they are nearly all empty, apply to some rows only, or look like
        numeric identifiers.
    categorical, n_jobs, random_state :
        As for the models with a target.

    Examples
    --------
    >>> table = pd.DataFrame({"size": [1, 2, 8, 9, 8.5], "kind": [*"aabb", None]})
    >>> NeighborImputer().fit_transform(table)["kind"].tolist()
    ['a', 'a', 'b', 'b', 'b']
    """

    n_neighbors: int = 32
    _: KW_ONLY
    fill: Categorical | bool = None
    left_: list[int] = field(init=False)
    """The positions of the columns that only `fill` would have had filled."""
    covariance_: Covariance = field(init=False)
    typed_levels_: dict[int, list[Any]] = field(init=False)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a table as it is, gaps and all. `y` is ignored."""
        ensemble = super().fit(X).ensemble_
        sample = ensemble.examples.take(ensemble.examples.sample(COVARIANCE_ROWS, self._rng()))
        cells = tame(sample).cells
        self.covariance_ = fit_covariance(*with_gaps(ensemble.members[0].space.view, cells))
        table, names = as_table(X), self.schema_.names
        self.typed_levels_ = typed_levels(table, self.schema_)
        mask = [self.fill] * len(names) if isinstance(self.fill, bool) else self.fill
        asked, cells = categorical_positions(mask, names, "fill"), ensemble.examples.cells
        n_distinct = cache(lambda: len(np.unique(row_keys(cells))))
        self.left_ = [
            at
            for j, at in enumerate(self.schema_.positions.tolist())
            if at not in asked
            and (
                np.isnan(cells[:, j]).mean() > _NEARLY_ALL_EMPTY
                or _applies_to_some(ensemble.examples, j)
                or (self._is_whole(at) and _identifies(names[at], table.column(at), n_distinct))
            )
        ]
        return self

    def transform(self, X: Any) -> Any:
        """The columns given to `fit`, in a frame or array like X. No other cell changes."""
        self._fitted()
        return with_fills(X, self.schema_, self._fills(X))

    def donors(self, X: Any) -> pd.DataFrame:
        """A line for each donor to each missing cell, heaviest first: the donor's `row`, the cell's
        `query` row and `column`, the donor's `weight`, and its names and values.

        A cell's weights add up to 1. Where the other columns say nothing of it they add up to 0.1,
        and the rest is spread evenly over all rows that have the column.
        """
        parts = [(np.arange(0), np.arange(0), np.arange(0), np.empty(0))]
        for column, gaps, rows, ensemble, queries in self._ballots(self._rows(X)):
            done = 0
            for run in ensemble.row_weights(queries, self.n_jobs):
                voters = run.neighbors.tocoo()
                places = np.full(voters.nnz, self.schema_.positions[column])
                parts.append((gaps[done + voters.row], places, rows[voters.col], voters.data))
                done += len(run.values)
        query, places, rows, weights = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((self.row_names_.positions[rows], -weights, places, query))
        order = order[weights[order] > 0]
        names = np.array(self.schema_.names, dtype=object)[places[order]]
        return self._named(rows[order], query=query[order], column=names, weight=weights[order])

    def _space(self, training: Training) -> Space:
        basis = replace(yardstick_basis(training.examples), flagged=np.arange(0))
        if basis.width > MAX_IMPUTED_COORDINATES:
            raise InputError(
                f"The table has {basis.width:,} coordinates; the limit for filling cells is "
                f"{MAX_IMPUTED_COORDINATES:,}. Leave some columns out."
            )
        return Space(View(basis), name="all columns")

    def _fills(self, X: Any) -> Fills:
        """By the position of each column, the rows that lack it and their values."""
        schema, table, voted = self.schema_, as_table(X), {}
        for j, gaps, _, ensemble, queries in self._ballots(self._queries(X)):
            if ensemble.examples.n_classes:
                cells = likeliest(ensemble, queries, 1, self.n_jobs)[0, :, 0]
            elif self._is_whole(int(schema.positions[j])):
                cells = _majority_or_mean(ensemble, queries, self.n_jobs)
            else:
                cells = ensemble.predict(queries, self.n_jobs)[:, 0]
            voted[int(schema.positions[j])] = gaps, cells, ensemble.examples.targets
        fills, unfilled = {}, []
        for at, source in enumerate(schema.locate(table).tolist()):
            column, given = schema.columns[at], table.column(source)
            typed = None if given.dtype.kind in "mM" else self.typed_levels_.get(at)
            if at in voted:
                gaps, cells, known = voted[at]
                fills[at] = gaps, as_values(column, typed, cells, known)
            elif len(gaps := np.flatnonzero(np.isnan(column.cells(given)))):
                if pd.isna(constant := schema.constants.get(at, np.nan)):
                    unfilled.append(column.name)
                else:
                    fills[at] = gaps, np.full(len(gaps), (typed or [constant])[0], dtype=object)
        if left := [name for name in unfilled if schema.names.index(name) in self.left_]:
            notify(
                f"The gaps in {quoted_list(left)} stay, as an identifier, or a column that is "
                "nearly all empty or that some kinds of row never have, would get made-up values. "
                "To fill one, use `fill` (--fill)."
            )
        if untold := [name for name in unfilled if name not in left]:
            notify(f"Other rows cannot tell {quoted_list(untold)}, so the gaps there stay.")
        return fills

    def _is_whole(self, position: int) -> bool:
        first = self.typed_levels_.get(position, [])[:1]
        return self.schema_.columns[position].kind == "number" and list(map(type, first)) == [int]

    def _ballots(self, asked: Queries) -> Iterator[tuple[int, Ints, Ints, Ensemble, Queries]]:
        """For each column with gaps: those rows, the rows that may fill them, and how they vote."""
        ensemble, cells, missing = self.ensemble_, asked.cells, np.isnan(asked.cells)
        if ensemble not in _donors:
            view, k = ensemble.members[0].space.view, ensemble.members[0].k
            _donors[ensemble] = Donors(ensemble.examples, view, self.covariance_, k)
        donors = _donors[ensemble]
        points = donors.completed(cells, asked.new)
        for column in np.flatnonzero(missing.any(axis=0)).tolist():
            left = self.schema_.positions[column] in self.left_
            if not left and _can_be_filled(ensemble.examples, column):
                gaps = np.flatnonzero(missing[:, column])
                yield column, gaps, *donors.ballot(column, cells[gaps], points[gaps], self.n_jobs)


def _can_be_filled(examples: Examples, column: int) -> bool:
    kind = examples.kind(column)
    return not (kind == "vector" or (kind == "category" and holds_names(examples, column)))


def _applies_to_some(examples: Examples, column: int) -> bool:
    """Whether most of a category's gaps are in kinds of row that never have it, beyond chance, as
    addresses abroad have no state."""
    gaps = np.isnan(examples.cells[:, column])
    if not (examples.levels[column] and gaps.any()):
        return False
    fewest = np.log(chance_level(examples.levels.sum())) / np.log(gaps.mean())
    for other in np.flatnonzero(examples.levels).tolist():
        codes, size = examples.codes(other), examples.levels[other]
        lacking, having = (np.bincount(codes[own], minlength=size)[:size] for own in (gaps, ~gaps))
        if 2 * lacking[(having == 0) & (lacking > fewest)].sum() > gaps.sum():
            return True
    return False


def _identifies(name: str, given: Values, n_distinct_rows: Callable[[], int]) -> bool:
    """Whole numbers that `fit` would leave out, or long ones of one length, like phone numbers."""
    values = pd.Series(given).dropna().sort_values()
    digits = {len(str(int(end))) for end in values.iloc[[0, -1]]}
    if len(digits) == 1 and min(digits) >= _CODE_DIGITS and values.duplicated(False).mean() < 0.5:
        return True
    return bool(identifier_reason(name, values.astype(np.float64), n_distinct_rows))


def _majority_or_mean(ensemble: Ensemble, queries: Queries, n_jobs: int | None) -> Floats:
    """A mean of codes means nothing, so the value of most of the donors goes before it."""
    values, codes = np.unique(ensemble.examples.targets, return_inverse=True)
    holders, found = csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes))), []
    for run in ensemble.row_weights(queries, n_jobs):
        votes, means = (run.neighbors @ holders).tocoo(), run.values[:, 0].copy()
        won = votes.data.round(9) > 0.5
        means[votes.row[won]] = values[votes.col[won]]
        found.append(means)
    return np.concatenate(found)
