"""The rows most like a given one, and a table's near-duplicates."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import paired_cosine_distances

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.indexes import Queries
from nearkin.core.members import Space
from nearkin.errors import check_choice, check_whole
from nearkin.estimators.kneighbors import KNeighbors
from nearkin.estimators.unsupervised.base import UnsupervisedModel
from nearkin.estimators.unsupervised.duplicates import linked_rows
from nearkin.estimators.unsupervised.links import clusters
from nearkin.search.threads import blocks_of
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
        """The training rows that stand for the same thing as an earlier one.

        A line has the later `row`, its `cluster` (that thing's first row), the earlier row that it
        is most surely a `duplicate_of`, the `probability` of its match, the columns that it
        `agrees_in`, and the rest as `similar`. A row that matches only later ones is given as a
        duplicate of its cluster's first, with the probability of its best match.
        """
        space, cells = self.members_[0].space, self._rows(None).cells
        links, chances = linked_rows(self.ensemble_.examples, space.view, self.n_jobs)
        links = self.row_names_.positions[links]
        first = clusters(links, len(cells))
        (rows, others), chances = np.hstack([links, links[::-1]]), np.tile(chances, 2)
        order = np.lexsort((others, -chances.round(9), others > rows, rows))
        best = order[np.unique(rows[order], return_index=True)[1]]
        best = best[first[rows[best]] != rows[best]]
        rows, earlier = rows[best], np.where(others < rows, others, first[rows])[best]
        found = {"duplicate_of": earlier, "cluster": first[rows], "probability": chances[best]}
        agrees_in = self._columns(cells[rows] == cells[earlier], self.schema_.positions)
        return self._pairs(Queries(cells[earlier]), rows, None, **found, agrees_in=agrees_in)

    def _recast(self, training: Training) -> Training:
        return training.recast(
            {
                j: TextColumn(column.name, column.kind, column.levels)
                for j, column in enumerate(training.schema.used)
                if column.shown_kind == "category" and len(column.levels) >= FEWEST_TEXTS
            }
        )

    def _space(self, training: Training) -> Space:
        check_choice("metric", self.metric, ("minkowski", "chebyshev", "cosine"))
        view = View(yardstick_basis(training.examples, self.scale, _spelt_or_one_hot))
        return Space(view, self.metric, float(self.p), name="all columns")

    def _pairs(
        self, asked: Queries, positions: Ints, distances: Floats | None, **first: Any
    ) -> pd.DataFrame:
        rows = np.argsort(self.row_names_.positions)[positions]
        found, space = self.ensemble_.examples.cells[rows], self.members_[0].space
        measured, parts = np.empty(len(rows)), np.empty(found.shape)
        for block in blocks_of(len(rows), space.view.basis.width):
            measured[block], parts[block] = _apart(asked[block], found[block], space)
        differ = (asked.cells != found) & ~(np.isnan(asked.cells) & np.isnan(found))
        first["distance"] = measured if distances is None else distances
        return self._named(rows, **first, differs_in=self._columns(differ, -parts.round(9)))

    def _columns(self, marked: Bools, ranks: Floats | Ints) -> pd.Series:
        """For each row, the names of the marked columns by rank."""
        names = np.array([column.name for column in self.schema_.used], dtype=object)
        ranked = names[np.argsort(np.where(marked, ranks, np.inf), axis=1, kind="stable")].tolist()
        counts = marked.sum(axis=1).tolist()
        return pd.Series([own[:n] for own, n in zip(ranked, counts, strict=True)], dtype=object)


def _apart(asked: Queries, others: Floats, space: Space) -> tuple[Floats, Floats]:
    """Each pair's distance, and its squared differences by column."""
    these, those = space.view.points(asked.cells, asked.new), space.view.points(others)
    parts = by_column((these - those) ** 2, space.view.basis.sources, others.shape[1])
    if space.metric == "cosine":
        return paired_cosine_distances(these, those), parts
    order = np.inf if space.metric == "chebyshev" else space.p
    return np.linalg.norm(these - those, order, axis=1), parts


def _spelt_or_one_hot(examples: Examples, column: int) -> Encoding:
    return (fit_spelling if examples.kind(column) == "text" else fit_one_hot)(examples, column)
