"""Plain k-nearest neighbours."""

from dataclasses import KW_ONLY, dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.members import METRICS, Member, Space
from nearkin.errors import InputError, check_choice, check_number, check_whole
from nearkin.estimators.base import NeighborClassifier, NeighborRegressor
from nearkin.estimators.single import SingleMemberModel
from nearkin.limits import MAX_CLASSES, MAX_KNN_CLASSES
from nearkin.rules import WEIGHTS
from nearkin.search import NeighborIndex
from nearkin.tables.examples import Examples
from nearkin.views.basis import fit_basis, sees_labels
from nearkin.views.view import View

# Voting searches collapsed rows in canonical order; `kneighbors` needs them as they were given.
_indexes_as_given: WeakKeyDictionary[Ensemble, tuple[NeighborIndex, Ints]] = WeakKeyDictionary()


@dataclass(eq=False, repr=False)
class _KNN(SingleMemberModel):
    n_neighbors: int | str = 5
    _: KW_ONLY
    weights: str = "uniform"
    metric: str = "minkowski"
    p: float = 2
    scale: str | None = "standard"
    encode: str = "vdm"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("weights", self.weights, WEIGHTS)
        check_choice("metric", self.metric, METRICS)
        check_number("p", self.p, 1)

    def _member(self, examples: Examples, k: int) -> Member:
        view = View(fit_basis(examples, scale=self.scale, encode=self.encode))
        space = Space(view, self.metric, float(self.p), name="all columns")
        return Member(space, WEIGHTS[self.weights], k)

    def _has_views_to_keep(self) -> bool:
        return self.scale is not None or self.n_neighbors == "auto"

    def _member_sees_labels(self, examples: Examples) -> bool:
        return sees_labels(examples, self.encode)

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
            cells = self._queries(X).cells
            distances, found = index.query(member.space.view.points(cells), k)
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


@dataclass(eq=False, repr=False)
class KNNClassifier(NeighborClassifier, _KNN):
    """A vote of the k nearest training rows. Rows tied for the last places share them.

    Parameters
    ----------
    n_neighbors : int or "auto"
        "auto" picks k by leave-one-out, and shows it as `n_neighbors_`.
    weights : "uniform", "distance" (1 / d) or "rank" (k, k − 1, … 1)
    metric : "minkowski", "chebyshev" or "cosine"
    p : float
        The Minkowski order, at least 1.

    See `NeighborModel` for the other parameters.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> left_out = KNNClassifier().fit(X, y).predict(None)
    >>> print(f"{(left_out == y).mean():.2f}")
    0.97
    """

    def _most_classes(self) -> int:
        return MAX_CLASSES if self.n_neighbors == "auto" else MAX_KNN_CLASSES


class KNNRegressor(NeighborRegressor, _KNN):
    """The weighted mean target of the k nearest training rows.

    It takes the parameters of `KNNClassifier`, but for `class_weight`.
    """
