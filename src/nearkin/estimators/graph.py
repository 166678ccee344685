"""The graph of nearest neighbours that t-SNE, DBSCAN, Isomap and UMAP begin with."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.dense import dense
from nearkin.errors import check_choice, check_whole
from nearkin.search import NeighborIndex
from nearkin.tables.dataclass_estimator import DataclassEstimator

_MODES = "distance", "connectivity"


@dataclass(eq=False, repr=False)
class NeighborGraph(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DataclassEstimator):
    """scikit-learn's `KNeighborsTransformer`, on the exact search of `NeighborIndex`.

    Parameters
    ----------
    n_neighbors : int
        A training row is its own nearest neighbour, so "distance" mode gives one more than this.
    mode : "distance" or "connectivity"
        Whether an edge holds its length, or 1.
    metric, p, n_jobs
        As in `NeighborIndex`.
    algorithm, leaf_size
        Without effect. In scikit-learn they change only the speed.

    Examples
    --------
    >>> NeighborGraph(1).fit_transform([[0], [1], [3]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 2., 0.]])
    """

    n_neighbors: int = 5
    _: KW_ONLY
    mode: str = "distance"
    metric: str = "minkowski"
    p: float = 2
    n_jobs: int | None = None
    algorithm: str = "auto"
    leaf_size: int = 30

    def fit(self, X: Any, y: Any = None) -> Self:
        check_whole("n_neighbors", self.n_neighbors)
        check_choice("mode", self.mode, _MODES)
        rows = validate_data(self, dense(X))
        self.index_ = NeighborIndex(rows, metric=self.metric, p=self.p, n_jobs=self.n_jobs)
        self.n_samples_fit_ = self._n_features_out = len(rows)
        return self

    def transform(self, X: Any) -> Any:
        """A CSR matrix of X's rows × the training rows. In each row the nearest comes first."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Distances and indices. X=None leaves each training row out of its own search."""
        check_is_fitted(self)
        queries = None if X is None else validate_data(self, dense(X), reset=False)
        found = self.index_.query(queries, self.n_neighbors if n_neighbors is None else n_neighbors)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        check_choice("mode", mode, _MODES)
        values, indices = self.kneighbors(X, n_neighbors)
        if mode == "connectivity":
            values.fill(1)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        return kind((values.ravel(), indices.ravel(), starts), (len(indices), self.n_samples_fit_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags
