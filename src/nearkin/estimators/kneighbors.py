"""scikit-learn's `kneighbors`, for an estimator with one member."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.members import Space
from nearkin.errors import InputError, check_whole
from nearkin.estimators.table_estimator import TableEstimator
from nearkin.search import NeighborIndex

# Voting searches collapsed rows in canonical order; `kneighbors` needs them as they were given.
_indexes_as_given: WeakKeyDictionary[Ensemble, tuple[NeighborIndex, Ints]] = WeakKeyDictionary()


class KNeighbors(TableEstimator):
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """Distances in the model's view, and positions in the training data, nearest first.

        Equal distances come by position. X=None leaves each training row out of its own search.
        """
        ensemble = self._fitted()
        (member,) = ensemble.members
        k = member.k if n_neighbors is None else n_neighbors
        check_whole("n_neighbors", k)
        available = len(ensemble.examples) - (X is None)
        if k > available:
            raise InputError(
                f"n_neighbors={k} is more than the {available} training rows that can be "
                "neighbours. Ask for fewer."
            )
        index, positions = self._index_as_given(member.space)
        if X is None:
            distances, found = index.query(None, k)
        else:
            queries = self._queries(X)
            cells = queries.cells
            distances, found = index.query(member.space.view.points(cells, queries.new), k)
            distances = member.space.with_absences(distances, cells, np.arange(len(cells))[:, None])
        return (distances, positions[found]) if return_distance else positions[found]

    def _index_as_given(self, space: Space) -> tuple[NeighborIndex, Ints]:
        ensemble, positions = self.ensemble_, self.row_names_.positions
        if ensemble not in _indexes_as_given:
            order = np.argsort(positions)
            points = space.view.points(ensemble.examples.cells[order])
            index = NeighborIndex(points, metric=space.metric, p=space.p, n_jobs=self.n_jobs)
            _indexes_as_given[ensemble] = index, positions[order]
        return _indexes_as_given[ensemble]
