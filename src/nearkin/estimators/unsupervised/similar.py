"""The rows most like a given one, and a table's near-duplicates."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Queries
from nearkin.core.members import Space
from nearkin.errors import check_whole
from nearkin.estimators.kneighbors import KNeighbors
from nearkin.estimators.unsupervised.base import UnsupervisedModel
from nearkin.estimators.unsupervised.duplicates import near_duplicates
from nearkin.tables.examples import Examples
from nearkin.tables.frames import as_rows
from nearkin.tables.texts import FEWEST_TEXTS, TextColumn
from nearkin.tables.training import Training
from nearkin.views.encodings import Encoding, fit_one_hot
from nearkin.views.spelling import fit_spelling
from nearkin.views.view import View
from nearkin.views.yardstick import by_column, yardstick_basis


@dataclass(eq=False, repr=False)
class SimilarRows(KNeighbors, UnsupervisedModel):
    """Finds the rows of a mixed table that are most like a given one.

    Numbers and dates are scaled, and categories are the same or not. Columns of many values, such
    as names and addresses, are compared by their spelling.

    Parameters
    ----------
    n_neighbors : int
    metric : "minkowski", "chebyshev" or "cosine"
    p : float
        The Minkowski order, at least 1.
    scale : "standard", "minmax", "rank" or None
    categorical, n_jobs :
        As for the models with a target.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [30, 31, 64], "town": ["Ely", "Ely", "Rye"]})
    >>> SimilarRows(1).fit(table).similar({"age": 60, "town": "Rye"})[["row", "differs_in"]]
       row differs_in
    0    2      [age]
    """

    n_neighbors: int = 5
    _: KW_ONLY
    metric: str = "minkowski"
    p: float = 2
    scale: str | None = "standard"

    def similar(self, X: Any = None, n_neighbors: int | None = None) -> pd.DataFrame:
        """For each row of X, its nearest training rows; for X=None, each training row's.

        A line has the `row` found, its `query`, their `distance`, the columns that it `differs_in`
        (most first), and then its names and values.
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_whole("n_neighbors", k)
        k = min(k, max(len(self._fitted().examples) - (X is None), 1))
        distances, found = self.kneighbors(None if X is None else as_rows(X), k)
        queries = np.repeat(np.arange(len(found)), k)
        return self._pairs(self._rows(X)[queries], found.ravel(), distances.ravel(), query=queries)

    def duplicates(self) -> pd.DataFrame:
        """The training rows that repeat an earlier one, exactly or more nearly than chance would.

        A line has the later `row`, the row that it is a `duplicate_of`, and the rest as `similar`.
        """
        cells, space = self._rows(None).cells, self.members_[0].space
        later, earlier, gaps = near_duplicates(cells, self.row_names_.positions, space, self.n_jobs)
        return self._pairs(Queries(cells[earlier]), later, gaps, duplicate_of=earlier)

    def _recast(self, training: Training) -> Training:
        return training.recast(
            {
                j: TextColumn(column.name, column.kind, column.levels)
                for j, column in enumerate(training.schema.used)
                if column.shown_kind == "category" and len(column.levels) >= FEWEST_TEXTS
            }
        )

    def _space(self, training: Training) -> Space:
        view = View(yardstick_basis(training.examples, self.scale, _spelt_or_one_hot))
        return Space(view, self.metric, float(self.p), name="all columns")

    def _pairs(
        self, asked: Queries, positions: Ints, distances: Floats, **first: Ints
    ) -> pd.DataFrame:
        rows, used = np.argsort(self.row_names_.positions)[positions], self.schema_.used
        view, found = self.members_[0].space.view, self.ensemble_.examples.cells[rows]
        offsets = view.points(asked.cells, asked.new) - view.points(found)
        parts = by_column(offsets**2, view.basis.sources, len(used))
        apart = (asked.cells != found) & ~(np.isnan(asked.cells) & np.isnan(found))
        order = np.lexsort((-parts.round(9), ~apart))
        differs_in = pd.Series(
            [
                [used[j].name for j in ranked[:count]]
                for ranked, count in zip(order, np.count_nonzero(apart, axis=1), strict=True)
            ],
            dtype=object,
        )
        return self._named(rows, **first, distance=distances, differs_in=differs_in)


def _spelt_or_one_hot(examples: Examples, column: int) -> Encoding:
    return (fit_spelling if examples.kind(column) == "text" else fit_one_hot)(examples, column)
