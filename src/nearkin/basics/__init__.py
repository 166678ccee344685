"""Textbook k-nearest neighbours in plain NumPy, written to be read.

The rules are the plain ones: Euclidean distance without scaling, equal distances in row order,
and a tied vote to the class listed first. A function over a set of points is leave-one-out: it
predicts each point from all the others.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Array = NDArray[Any]


# Data


def load_iris() -> tuple[Array, Array, list[int]]:
    """Four measurements of 150 flowers, each flower's class, and the list of classes."""
    from sklearn import datasets

    d, t = datasets.load_iris(return_X_y=True)
    return d, t, [0, 1, 2]


def split_train_test(
    d: ArrayLike, t: ArrayLike, train_ratio: float = 0.8, random_state: int | None = 123
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Shuffle the rows and cut them in two: `(d_train, t_train), (d_test, t_test)`."""
    if not 0 <= train_ratio <= 1:
        raise ValueError(f"train_ratio is {train_ratio}, but must be between 0 and 1.")
    d, t = _paired(d, t)
    order = np.random.RandomState(random_state).permutation(len(d))
    train, test = np.split(order, [round(len(d) * train_ratio)])
    return (d[train], t[train]), (d[test], t[test])


def remove_one(points: ArrayLike, i: int) -> Array:
    """A copy of `points` without row `i`."""
    return np.delete(points, i, axis=0)


# One point


def euclidian_distance(x: ArrayLike, y: ArrayLike) -> float:
    """The length of the straight line from `x` to `y`."""
    return float(euclidian_distances(x, np.asarray([y]))[0])


def euclidian_distances(x: ArrayLike, points: ArrayLike) -> Array:
    """The distance from `x` to each row of `points`."""
    x, points = np.asarray(x, dtype=np.float64), np.asarray(points, dtype=np.float64)
    if points.ndim != 2 or x.shape != points.shape[1:]:
        raise ValueError(
            f"x has shape {x.shape} and points {points.shape}. "
            "Give one row of numbers, and a table of rows of the same length."
        )
    distances = np.sqrt(np.sum((points - x) ** 2, axis=1))
    if not np.isfinite(distances).all():
        raise ValueError("A value is missing or infinite. Fill it in, or remove its row.")
    return distances


def k_nearest(x: ArrayLike, points: ArrayLike, k: int) -> Array:
    """The positions of the `k` points nearest to `x`, nearest first; all, if there are fewer."""
    if not isinstance(k, int | np.integer) or k < 1:
        raise ValueError(f"k is {k!r}, but must be a whole number of at least 1.")
    return np.argsort(euclidian_distances(x, points), kind="stable")[:k]


def vote(targets: ArrayLike, classes: ArrayLike) -> Any:
    """The most common class among `targets`."""
    counts = _ballots(targets, classes).sum(axis=0)
    return np.asarray(classes).item(counts.argmax())


def weighted_vote(targets: ArrayLike, distances: ArrayLike, classes: ArrayLike) -> Any:
    """The class with the most weight, where a target at distance d weighs 1/d."""
    distances, targets = _paired(distances, targets)
    totals = (_ballots(targets, classes) * _closeness(distances)[:, None]).sum(axis=0)
    return np.asarray(classes).item(totals.argmax())


def knn(
    x: ArrayLike, points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike, k: int
) -> Any:
    """The class of `x`, by a vote of its `k` nearest points."""
    points, targets = _paired(points, point_targets)
    return vote(targets[k_nearest(x, points, k)], classes)


def wknn(
    x: ArrayLike, points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike, k: int
) -> Any:
    """The class of `x`, by a weighted vote of its `k` nearest points."""
    points, targets = _paired(points, point_targets)
    nearest = k_nearest(x, points, k)
    return weighted_vote(targets[nearest], euclidian_distances(x, points[nearest]), classes)


# Every point, predicted from the others


def knn_predict(points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike, k: int) -> Array:
    """The class that `knn` gives each point."""
    return _leave_one_out(knn, points, point_targets, classes, k)


def wknn_predict(points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike, k: int) -> Array:
    """The class that `wknn` gives each point."""
    return _leave_one_out(wknn, points, point_targets, classes, k)


def knn_accuracy(points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike, k: int) -> float:
    """The share of the points that `knn_predict` gets right."""
    return float(np.mean(knn_predict(points, point_targets, classes, k) == point_targets))


def knn_confusion_matrix(
    points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike, k: int
) -> Array:
    """Counts of points, with a row per predicted class and a column per true class."""
    predicted = knn_predict(points, point_targets, classes, k)
    return _ballots(predicted, classes).T @ _ballots(point_targets, classes)


def accuracy_by_k(
    points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike, weighted: bool = False
) -> Array:
    """The accuracy at k = 1, 2, … N − 1. Running totals give every k from one sort a point."""
    points, targets = _paired(points, point_targets, at_least=2)
    ballots = _ballots(targets, classes)
    right = np.zeros(len(points) - 1)
    for i, x in enumerate(points):
        distances = euclidian_distances(x, remove_one(points, i))
        weights = _closeness(distances) if weighted else np.ones_like(distances)
        votes = remove_one(ballots, i) * weights[:, None]
        totals = votes[np.argsort(distances, kind="stable")].cumsum(axis=0)
        right += totals.argmax(axis=1) == ballots[i].argmax()
    return right / len(points)


def best_k(points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike) -> int:
    """The most accurate k from 1 to N − 1; the smallest, if several are as good."""
    return int(accuracy_by_k(points, point_targets, classes).argmax()) + 1


# Plots. Each returns its figure.


def plot_points(points: ArrayLike, point_targets: ArrayLike) -> "Figure":
    """The first two columns, coloured by class."""
    from nearkin.basics.plots import draw_points

    return draw_points(*_paired(points, point_targets))


def knn_plot_points(
    points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike, k: int
) -> "Figure":
    """As `plot_points`, with a green edge where `knn_predict` is right and a red one where not."""
    from nearkin.basics.plots import draw_points

    points, targets = _paired(points, point_targets)
    right = knn_predict(points, targets, classes, k) == targets
    figure = draw_points(points, targets, right)
    figure.axes[0].set_title(f"k = {k}: {right.sum():,} of {len(right):,} right", loc="left")
    return figure


def compare_knns(points: ArrayLike, point_targets: ArrayLike, classes: ArrayLike) -> "Figure":
    """The accuracy of the plain and the weighted vote, against k."""
    from nearkin.basics.plots import draw_accuracies

    plain = accuracy_by_k(points, point_targets, classes)
    weighted = accuracy_by_k(points, point_targets, classes, weighted=True)
    return draw_accuracies(plain, weighted)


# Helpers


def _leave_one_out(
    predict: Callable[..., Any], points: ArrayLike, targets: ArrayLike, classes: ArrayLike, k: int
) -> Array:
    points, targets = _paired(points, targets, at_least=2)
    return np.array(
        [
            predict(x, remove_one(points, i), remove_one(targets, i), classes, k)
            for i, x in enumerate(points)
        ]
    )


def _ballots(targets: ArrayLike, classes: ArrayLike) -> Array:
    """A row per target and a column per class: 1 under the target's class, and 0 elsewhere."""
    targets, classes = np.asarray(targets), np.asarray(classes)
    if targets.ndim != 1 or targets.size == 0:
        raise ValueError(f"The targets have shape {targets.shape}. Give a flat list of classes.")
    marks = targets[:, None] == classes
    strays = targets[~marks.any(axis=1)]
    if strays.size:
        raise ValueError(f"The target {strays.item(0)!r} is not in classes, {classes.tolist()}.")
    return marks.astype(int)


def _closeness(distances: Array) -> Array:
    """1/d. As that has no value at d = 0, exact matches share the whole vote."""
    exact = distances == 0
    return exact.astype(float) if exact.any() else 1 / distances


def _paired(rows: ArrayLike, targets: ArrayLike, at_least: int = 1) -> tuple[Array, Array]:
    rows, targets = np.asarray(rows), np.asarray(targets)
    if len(rows) != len(targets):
        raise ValueError(f"There are {len(rows)} rows but {len(targets)} targets. Give one a row.")
    if len(rows) < at_least:
        raise ValueError(f"There are {len(rows)} rows, but this needs at least {at_least}.")
    return rows, targets
