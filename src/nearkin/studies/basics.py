"""The course exercise on iris: textbook kNN, checked against its answers and scikit-learn's."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

from nearkin import basics
from nearkin.render.document import Document, ResultTable, formatted
from nearkin.render.parts import Note, Part, Plot
from nearkin.render.text import percent
from nearkin.studies.claims import Claim, claims_table, exceeds
from nearkin.studies.setting import Setting

CHECKED_KS = (1, 3, 5, 10, 20)
PREDICTIONS = {10: "22220101101212201021111120111", 5: "22220101101212201022112120112"}
CONFUSIONS = {10: [[6, 0, 0], [0, 10, 4], [0, 1, 8]], 20: [[0, 0, 0], [6, 8, 1], [0, 3, 11]]}
WHY_WEIGHTS_HOLD_UP = (
    "As k nears the number of rows, every row votes, and the plain vote only counts the classes: "
    "it ignores where the point is. Leaving the point out even costs its own class a vote.",
    "With weights of 1/d the distant rows that a larger k adds count for little, so the nearest "
    "rows still decide.",
)

Points = tuple[np.ndarray, np.ndarray, list[int]]
Answers = dict[str, tuple[object, object]]
"""By call: the published answer, and ours."""


def run(setting: Setting) -> Document:
    """The exercise is small already, so a quick run is the same."""
    d, t, classes = basics.load_iris()
    learned, (d_test, t_test) = basics.split_train_test(d, t)
    # The course drops the last row.
    train, test = (*learned, classes), (d_test[:-1], t_test[:-1], classes)
    pairs = _single_answers(d, t, classes) | _set_answers(train, test)
    texts = [list(map(str, pair)) for pair in pairs.values()]
    answers = pd.DataFrame(texts, pd.Index(pairs, name="call"), ["published", "ours"])
    agreement = _agreement(train)
    curves = pd.DataFrame(
        {name: basics.accuracy_by_k(*train, weighted=name == "weighted") for name in agreement},
        index=pd.RangeIndex(1, len(train[0]), name="k"),
    )
    agreeing = "Share of the training points on which our leave-one-out prediction is its own."
    edges = "Edges are green where the prediction is right and red where it is wrong."
    parts: list[Part] = [
        claims_table(_claims(answers, agreement, curves)),
        ResultTable("The course's answers", "published", "", answers, prose=True),
        ResultTable(
            "Agreement with scikit-learn",
            "scikit-learn",
            agreeing,
            agreement,
            formatted(percent, 1),
        ),
        *(_confusion(test, k) for k in CONFUSIONS),
        Plot("Iris", "points", "The first two columns.", partial(basics.plot_points, d, t)),
        Plot("Test points", "predictions", edges, partial(basics.knn_plot_points, *test, 10)),
        Plot("Accuracy against k", "accuracy", "", partial(basics.compare_knns, *train)),
        ResultTable("Accuracy at each k", "accuracy", "", curves, reach="file"),
        Note("Why the weighted curve holds up", WHY_WEIGHTS_HOLD_UP),
    ]
    return Document("Textbook kNN study", "Leave-one-out kNN on iris, in plain NumPy.", parts)


def _single_answers(d: np.ndarray, t: np.ndarray, classes: list[int]) -> Answers:
    x, points = d[0], d[1:]
    distances = basics.euclidian_distances(x, points)[[0, 1, 2, 3, -1]].round(8).tolist()
    return {
        "euclidian_distance to points 0 and 50": (
            [0.538516480713, 3.616628264005],
            [round(basics.euclidian_distance(x, points[i]), 12) for i in (0, 50)],
        ),
        "euclidian_distances, first four and last": (
            [0.53851648, 0.50990195, 0.64807407, 0.14142136, 4.14004831],
            distances,
        ),
        "k_nearest, k = 1 and 3": (
            [[16], [16, 3, 38]],
            [basics.k_nearest(x, points, k).tolist() for k in (1, 3)],
        ),
        "vote": ([0, 1], [basics.vote([0, 0, 1, 2], classes), basics.vote([1] * 4, [0, 1])]),
        "knn, k = 1, 5 and 150": (
            [0, 0, 1],
            [basics.knn(x, points, t[1:], classes, k) for k in (1, 5, 150)],
        ),
    }


def _set_answers(train: Points, test: Points) -> Answers:
    answers: Answers = {}
    for k, digits in PREDICTIONS.items():
        ours = "".join(map(str, basics.knn_predict(*test, k)))
        answers[f"knn_predict, k = {k}"] = digits, ours
    for k, right in {10: 24, 5: 27}.items():
        ours = f"{basics.knn_accuracy(*test, k):.4f}"
        answers[f"knn_accuracy, k = {k}"] = f"{right / 29:.4f}", ours
    for k, matrix in CONFUSIONS.items():
        counts = basics.knn_confusion_matrix(*test, k).tolist()
        answers[f"knn_confusion_matrix, k = {k}"] = matrix, counts
    return answers | {"best_k": (9, basics.best_k(*train))}


def _agreement(train: Points) -> pd.DataFrame:
    points, targets, _ = train

    def share(ours: np.ndarray, k: int, weights: str) -> float:
        theirs = KNeighborsClassifier(k, weights=weights).fit(points, targets).predict(None)
        return float(np.mean(ours == theirs))

    return pd.DataFrame(
        {
            "plain": [share(basics.knn_predict(*train, k), k, "uniform") for k in CHECKED_KS],
            "weighted": [share(basics.wknn_predict(*train, k), k, "distance") for k in CHECKED_KS],
        },
        index=pd.Index(CHECKED_KS, name="k"),
    )


def _confusion(test: Points, k: int) -> Part:
    counts = pd.DataFrame(basics.knn_confusion_matrix(*test, k)).rename_axis("predicted")
    note = "Rows are predicted classes and columns true ones."
    return ResultTable(f"Test points at k = {k}", f"confusion-{k}", note, counts, reach="page")


def _claims(answers: pd.DataFrame, agreement: pd.DataFrame, curves: pd.DataFrame) -> list[Claim]:
    same = answers["published"] == answers["ours"]
    last, least = curves.iloc[-1], agreement.to_numpy().min()
    return [
        Claim("The course's answers reproduce", bool(same.all()), f"{same.sum()} of {len(same)}."),
        Claim(
            "The predictions are scikit-learn's",
            bool(least == 1),
            f"At least {least:.1%} agree, for both votes at k = {', '.join(map(str, CHECKED_KS))}.",
        ),
        Claim(
            "The weighted vote holds up as k grows",
            exceeds([last["weighted"]], [last["plain"]]),
            f"At k = {last.name}: weighted {last['weighted']:.1%}, plain {last['plain']:.1%}.",
        ),
    ]
