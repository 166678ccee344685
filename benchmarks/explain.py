"""The time to explain one row beside the time to predict it, and the quality of the warnings."""

import statistics
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import nearkin as nk
from benchmarks.common import argument_parser, at_least, at_most, best_time, load_table, print_table
from nearkin.evaluate.estimate.estimating import estimate_error

CLASSIFIERS = {
    "knn": nk.KNNClassifier(),
    "adaptive": nk.AdaptiveKNNClassifier(),
    "fasbir": nk.FASBIRClassifier(),
    "iknn": nk.ikNNClassifier(),
    "auto": nk.AutoKNNClassifier(),
}
PLAIN = {"knn": CLASSIFIERS["knn"]}
REGRESSORS = {"knn": nk.KNNRegressor(), "auto": nk.AutoKNNRegressor()}
TIMED = [
    ("uci20", "creditApproval", CLASSIFIERS),
    ("more", "arrhythmia", PLAIN),
    ("large", "letter", PLAIN),
    ("regression", "autoMpg", REGRESSORS),
]
TIMED_ROWS = 9

cpu_time = partial(best_time, repeats=2, clock=time.process_time)


def explain(model, row):
    """All but the reasons, of what `explain` itself leaves until it is asked for."""
    (why,) = model.explain(row)
    return why.prediction, why.rows, why.weights, why.unfamiliar, why.rivals, why.similarity.like


def explain_as_text(model, row):
    return str(model.explain(row)[0])


def timed_tables(data: Path) -> Iterator[tuple]:
    # A small array has the quickest prediction of all, and so the hardest ratio.
    yield "breast cancer, as an array", *load_breast_cancer(return_X_y=True), PLAIN
    for suite, name, models in TIMED:
        table = load_table(data, suite, name)
        yield name, table.X, table.y, models


def timings(data: Path) -> Iterator[list[str]]:
    for name, all_X, all_y, models in timed_tables(data):
        X, new, y, _ = train_test_split(all_X, all_y, test_size=TIMED_ROWS, random_state=0)
        rows = [new[at : at + 1] for at in range(TIMED_ROWS)]
        for model_name, model in models.items():
            model = clone(model).fit(X, y)
            model.predict(rows[0])
            first = cpu_time(partial(explain, model, rows[0]), repeats=1)
            predicting, explaining, printing = (
                statistics.median(cpu_time(partial(run, model, row)) for row in rows)
                for run in (type(model).predict, explain, explain_as_text)
            )
            times = (f"{1000 * seconds:.2f}" for seconds in (predicting, explaining))
            ratio = at_most(explaining / predicting, 5, "{:.1f}×")
            also = f"{printing / predicting:.1f}×", f"{first:.2f}"
            yield [name, model_name, *times, *ratio, *also]


def warnings_quality(data: Path) -> Iterator[list[str]]:
    share = "{:.1%}"
    table = load_table(data, "uci20", "imageSegmentation")
    X, new, y, _ = train_test_split(table.X, table.y, random_state=0)
    model, rng = nk.KNNClassifier().fit(X, y), np.random.default_rng(0)
    moved = new + 5 * X.std().to_numpy() * rng.choice([-1, 1], new.shape)
    yield ["Held-out rows marked unfamiliar", *at_most(model.unfamiliar(new).mean(), 0.03, share)]
    yield ["Moved rows marked unfamiliar", *at_least(model.unfamiliar(moved).mean(), 0.95, share)]

    classes, codes = np.unique(table.y, return_inverse=True)
    flipped = rng.choice(len(codes), len(codes) // 20, replace=False)
    codes[flipped] = (codes[flipped] + rng.integers(1, len(classes), len(flipped))) % len(classes)
    for name, model in CLASSIFIERS.items():
        disputed = clone(model).fit(table.X, classes[codes]).disputed(len(flipped))
        found = disputed["row"].isin(flipped).mean()
        yield [f"Flipped labels among the most disputed, {name}", *at_least(found, 0.8, share)]

    table = load_table(data, "uci20", "hepatitis")
    for name, model in CLASSIFIERS.items():
        plain, weighted = (
            estimate_error(clone(model).set_params(class_weight=weights), table.X, table.y)
            .per_class()
            .loc["DIE"]
            for weights in (None, {"DIE": 10})
        )
        missed = f"{plain.missed:.0f} to {weighted.missed:.0f}"
        alarms = f"{plain.false_alarms:.0f} to {weighted.false_alarms:.0f}"
        label = f"Missed deaths with DIE=10, {name}: {missed} (false alarms {alarms})"
        yield [label, *at_most(weighted.missed / plain.missed, 0.5)]


def reasons_quality() -> Iterator[list[str]]:
    """On a made-up additive target, whose true terms are known."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3100, 8))
    terms = np.column_stack(
        [2 * X[:, 0], 2 * np.sin(1.5 * X[:, 1]), X[:, 2] ** 2, 2.0 * (X[:, 3] > 0), -X[:, 4]]
    )
    model = nk.AutoKNNRegressor().fit(X[100:], terms[100:].sum(axis=1) + rng.normal(0, 0.3, 3000))
    explanations = model.explain(X[:100])
    found = np.array([why.reasons().sort_values("column")["contribution"] for why in explanations])
    true = (terms - terms.mean(axis=0))[:100]
    least = min(np.corrcoef(found[:, j], true[:, j])[0, 1] for j in range(true.shape[1]))
    pooled = np.corrcoef(found[:, :5].ravel(), true.ravel())[0, 1]
    useless = np.abs(found[:, 5:]).mean() / np.abs(found[:, :5]).mean()
    gap = max(
        abs(w.baseline + f.sum() - w.prediction) for w, f in zip(explanations, found, strict=True)
    )
    yield ["Correlation with the true terms", *at_least(pooled, 0.95, "{:.3f}")]
    yield ["The same, in the worst column", *at_least(least, 0.95, "{:.3f}")]
    yield ["A useless column's size, over a useful one's", *at_most(useless, 0.05, "{:.1%}")]
    yield ["Largest gap between their sum and the prediction", *at_most(gap, 1e-8, "{:.0e}")]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["time", "reasons", "quality"], help="run one part")
    options = parser.parse_args()
    warnings.simplefilter("ignore", nk.Notice)
    if options.only in (None, "time"):
        header = ["Table", "Model", "Predict, ms", "Explain, ms", "Ratio", "Target", "Met"]
        header += ["With reasons and text", "First call, s"]
        print_table(f"One row, CPU time (median of {TIMED_ROWS})", header, timings(options.data))
    header = ["Measure", "Result", "Target", "Met"]
    if options.only in (None, "reasons"):
        print_table("Reasons", header, reasons_quality())
    if options.only in (None, "quality"):
        print_table("imageSegmentation and hepatitis", header, warnings_quality(options.data))


if __name__ == "__main__":
    main()
