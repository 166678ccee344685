"""Reasons for a whole file and the changes that turn a decision: their speed and their quality."""

import math
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import nearkin as nk
from benchmarks.common import argument_parser, at_least, at_most, best_time, load_table, print_table

THRESHOLDS = {"lending_club": 0.1, "telco": 0.5}
NARROW = [("uci20", "diabetes"), ("arena", "maternal_health_risk"), ("regression", "autoMpg")]
TIMED_ROWS, FLAGGED_ROWS, EXACT_ROWS = 5000, 100, 12

cpu_time = partial(best_time, clock=time.process_time)


def speed_and_changes(data):
    for name, threshold in THRESHOLDS.items():
        table = load_table(data, "everyday", name)
        rows = table.X.drop(columns="customerID", errors="ignore").replace(" ", np.nan)
        rows = rows.astype({"TotalCharges": float} if name == "telco" else {})
        X, new, y, _ = train_test_split(rows, table.y, random_state=0)
        model = nk.AutoKNNClassifier(n_jobs=1, threshold=threshold).fit(X, y)
        batch = pd.concat([new, X])[:TIMED_ROWS]
        predicting = cpu_time(partial(model.predict, batch))
        explaining = cpu_time(partial(model.reasons, batch), repeats=1)  # with the stand-in's fit
        label = f"Reasons, {1000 * explaining / TIMED_ROWS:.2f} ms a row, over predicting"
        yield [name, label, *at_most(explaining / predicting, 100, "{:.0f}×")]

        flagged = new[model.predict(new) == y.value_counts().idxmin()][:FLAGGED_ROWS]
        turned, sizes, seconds = [], [], []
        for at, why in enumerate(model.explain(flagged)):
            start, changes = time.process_time(), why.changes()
            seconds.append(time.process_time() - start)
            cells = dict(zip(changes["column"], changes["to"], strict=True))
            turned.append(model.predict(flagged.iloc[[at]].assign(**cells))[0] != why.prediction)
            sizes.append(len(changes))
        yield [name, "Flagged rows turned", *at_least(np.mean(turned), 0.95, "{:.0%}")]
        yield [name, "Median columns changed", *at_most(np.median(sizes), 3, "{:.0f}")]
        yield [name, "The slowest row", *at_most(max(seconds), 1, "{:.2f} s")]


def exact_shapley(answer, row, background):
    """From the mean answer for every subset of the row's cells."""
    width = row.shape[1]
    subsets = (np.arange(2**width)[:, None] >> np.arange(width)) % 2 == 1
    mixed = pd.concat([background] * len(subsets), ignore_index=True)
    for column, taken in zip(row, subsets.repeat(len(background), axis=0).T, strict=True):
        mixed.loc[taken, column] = row[column].iloc[0]
    means = answer(mixed).reshape(len(subsets), -1).mean(axis=1)
    weights = np.array([1 / (width * math.comb(width - 1, size)) for size in range(width)])
    without = [np.flatnonzero(~taken) for taken in subsets.T]
    return [
        weights[subsets[s].sum(axis=1)] @ (means[s + 2**j] - means[s])
        for j, s in enumerate(without)
    ]


def explained_output(model, row):
    if not hasattr(model, "classes_"):
        return model.predict
    (why,) = model.explain(row)
    subject = why.training.policy.sought if len(model.classes_) == 2 else why.winner
    return lambda X: model.predict_proba(X)[:, subject]


def agreement(data):
    for suite, name in NARROW:
        table = load_table(data, suite, name)
        X, new, y, _ = train_test_split(table.X, table.y, test_size=EXACT_ROWS, random_state=0)
        kind = "Classifier" if table.task == "classification" else "Regressor"
        for family in "AutoKNN", "KNN":
            model = getattr(nk, family + kind)().fit(X, y)
            rows = (new.iloc[[at]] for at in range(EXACT_ROWS))
            exact = [exact_shapley(explained_output(model, row), row, X[:200]) for row in rows]
            found = np.corrcoef(np.ravel(exact), model.reasons(new).to_numpy().ravel())[0, 1]
            label = f"{family}: correlation with exact Shapley values"
            yield [name, label, *at_least(found, 0.95, "{:.3f}")]


def main():
    parts = {"speed": speed_and_changes, "exact": agreement}
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=parts, help="run one part")
    options = parser.parse_args()
    warnings.simplefilter("ignore", nk.Notice)
    for name in [options.only] if options.only else parts:
        header = ["Table", "Measure", "Result", "Target", "Met"]
        print_table(name.capitalize(), header, parts[name](options.data))


if __name__ == "__main__":
    main()
