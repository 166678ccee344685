"""The imputer against KNNImputer, and the outlier score against LOF and an isolation forest."""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.impute import KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

from benchmarks.common import argument_parser, at_least, at_most, load_suite, print_table
from nearkin import NeighborImputer, NeighborOutliers

MOST_ROWS = 2000
HIDDEN_SHARE, PLANTED_SHARE = 0.1, 0.02


def tables(data):
    for suite in ("uci20", "arena"):
        for table in load_suite(data, suite):
            X = table.X.sample(min(len(table.X), MOST_ROWS), random_state=0)
            yield table.name, X.loc[:, X.nunique() > 1].reset_index(drop=True)


def standardised(X):
    return ((X - X.mean()) / X.std()).to_numpy(float)


def hidden_in(X):
    return (np.random.default_rng(0).random(X.shape) < HIDDEN_SHARE) & pd.notna(np.asarray(X))


def number_rows(numeric):
    ratios = []
    for name, X in numeric:
        hidden = hidden_in(X)
        filled = (
            m.fit_transform(np.where(hidden, np.nan, X)) for m in (NeighborImputer(), KNNImputer())
        )
        ours, theirs = (np.sqrt(np.mean((values - X)[hidden] ** 2)) for values in filled)
        ratios.append(ours / theirs)
        yield [name, *at_most(ratios[-1], 1)]
    yield ["geometric mean", *at_most(np.exp(np.log(ratios).mean()), 1)]


def category_rows(mixed):
    for name, X in mixed:
        hidden, is_category = hidden_in(X), ~X.columns.isin(X.select_dtypes("number").columns)
        gappy, scored = X.mask(hidden), hidden & is_category
        imputer = NeighborImputer(categorical=is_category)
        ours = (imputer.fit_transform(gappy) == X).to_numpy()[scored].mean()
        commonest = (gappy.mode().iloc[0] == X).to_numpy()[scored].mean()
        yield [name, *at_least(ours, commonest, "{:.1%}")]


def speed_rows(n_rows=20_000, n_columns=20):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 8)) @ rng.normal(size=(8, n_columns))
    X += rng.normal(size=X.shape)
    X[hidden_in(X)] = np.nan
    NeighborImputer().fit_transform(X[:3000])  # loads the kernels
    seconds = []
    for imputer in (KNNImputer(), NeighborImputer()):
        start = time.perf_counter()
        imputer.fit_transform(X)
        seconds.append(time.perf_counter() - start)
    yield [f"{n_rows:,} × {n_columns}", *at_least(seconds[0] / seconds[1], 10)]


def planted(kind, X, count, rng):
    rows, width = X[rng.choice(len(X), count)], X.shape[1]
    if kind == "one far cell":
        rows[np.arange(count), rng.integers(width, size=count)] += rng.choice([-5, 5], count)
    elif kind == "columns from different rows":
        rows = np.column_stack([rng.choice(column, count) for column in X.T])
    elif kind == "anywhere in range":
        rows = rng.uniform(X.min(axis=0), X.max(axis=0), rows.shape)
    elif kind == "noisy rows":
        rows += rng.normal(0, 0.7, rows.shape)
    else:
        rows = rows[0] + rng.choice([-2.0, 2.0], width) + rng.normal(0, 0.2, rows.shape)
    return rows


def outlier_rows(numeric):
    kinds = (
        "one far cell",
        "columns from different rows",
        "anywhere in range",
        "noisy rows",
        "a far cluster",
    )
    means = []
    for kind in kinds:
        areas = []
        for _, X in numeric:
            X, count = np.nan_to_num(X), round(PLANTED_SHARE * len(X))
            table = np.vstack([X, planted(kind, X, count, np.random.default_rng(0))])
            scores = (
                NeighborOutliers().fit(table).score_samples(),
                LocalOutlierFactor().fit(table).negative_outlier_factor_,
                IsolationForest(random_state=0).fit(table).score_samples(table),
            )
            areas.append([roc_auc_score(np.arange(len(table)) < len(X), s) for s in scores])
        means.append(np.mean(areas, axis=0))
        yield [kind, *(f"{area:.3f}" for area in means[-1])]
    yield ["mean", *(f"{area:.3f}" for area in np.mean(means, axis=0))]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["numbers", "categories", "speed", "outliers"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    every = list(tables(arguments.data))
    mixed = [(name, X) for name, X in every if X.select_dtypes(exclude="number").size]
    numeric = [(name, standardised(X)) for name, X in every if name not in dict(mixed)]
    judged = ["Table", "Figure", "Target", "Met"]
    parts = {
        "numbers": ("RMSE over KNNImputer's", judged, number_rows(numeric)),
        "categories": ("Categories right, against the commonest", judged, category_rows(mixed)),
        "speed": ("Times faster than KNNImputer", judged, speed_rows()),
        "outliers": (
            "Mean AUC",
            ["Planted", "nearkin", "LOF", "Isolation forest"],
            outlier_rows(numeric),
        ),
    }
    for name, part in parts.items():
        if arguments.only in (None, name):
            print_table(*part)


if __name__ == "__main__":
    main()
