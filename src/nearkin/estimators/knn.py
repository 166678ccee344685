"""Plain k-nearest neighbours."""

from dataclasses import KW_ONLY, dataclass

from nearkin.core.members import METRICS, Member, Space
from nearkin.errors import check_choice, check_number
from nearkin.estimators.base import NeighborClassifier, NeighborRegressor
from nearkin.estimators.several_targets import SeveralTargets, predict_labels, predict_numbers
from nearkin.limits import MAX_CLASSES, MAX_KNN_CLASSES
from nearkin.rules import WEIGHTS
from nearkin.search.boundary import NAMED_ORDERS
from nearkin.tables.examples import Examples
from nearkin.tables.training import Training
from nearkin.views.basis import fit_basis
from nearkin.views.places import view_of_places
from nearkin.views.view import View


@dataclass(eq=False, repr=False)
class _KNN(SeveralTargets):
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
        check_choice("metric", self.metric, (*METRICS, *NAMED_ORDERS))
        check_number("p", self.p, 1)

    def _recast(self, training: Training) -> Training:
        return training.with_constants((0, 1) if self.metric == "haversine" else ())

    def _member(self, examples: Examples) -> Member:
        if self.metric == "haversine":
            view = view_of_places(examples, self.schema_)
        else:
            view = View(fit_basis(examples, scale=self.scale, encode=self.encode))
        metric = "minkowski" if self.metric in NAMED_ORDERS else self.metric
        space = Space(
            view, metric, float(NAMED_ORDERS.get(self.metric, self.p)), name="all columns"
        )
        return Member(space, WEIGHTS[self.weights], 1)

    def _has_views_to_keep(self) -> bool:
        return self.scale is not None or self.n_neighbors == "auto"


@dataclass(eq=False, repr=False)
class KNNClassifier(NeighborClassifier, _KNN):
    """A vote of the k nearest training rows. Rows tied for the last places share them.

    Parameters
    ----------
    n_neighbors : int or "auto"
        "auto" picks k by leave-one-out, and shows it as `n_neighbors_`.
    weights : "uniform", "distance" (1 / d) or "rank" (k, k − 1, … 1)
    metric : "minkowski", "euclidean", "manhattan", "chebyshev", "cosine" or "haversine"
        The last takes two columns, latitude and longitude in radians, and scales neither.
    p : float
        The Minkowski order, at least 1.

    See `NeighborModel` for the other parameters. `y` may hold several targets.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> left_out = KNNClassifier().fit(X, y).predict(None)
    >>> print(f"{(left_out == y).mean():.2f}")
    0.97
    """

    predict = predict_labels

    def _most_classes(self) -> int:
        return MAX_CLASSES if self.n_neighbors == "auto" else MAX_KNN_CLASSES


class KNNRegressor(NeighborRegressor, _KNN):
    """The weighted mean target of the k nearest training rows.

    It takes the parameters of `KNNClassifier`, but for `class_weight`.
    """

    predict = predict_numbers
