"""What few comparables, limits on who may vote, and monotonic columns cost the automatic model."""

import time
import warnings

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.common import argument_parser, at_least, at_most, best_time, load_table, print_table
from nearkin import AutoKNNClassifier, AutoKNNRegressor, Notice

NUMERIC = [
    *(("arena", name) for name in ("airfoil_self_noise", "diamonds", "houses", "wine_quality")),
    ("arena", "healthcare_insurance_expenses"),
    ("everyday", "king_county"),
    ("future", "seattle_sales"),
]
HEADER = ["Measure", "Figure", "Target", "Met"]


def split(table):
    """The suite's own, or else three rows in ten at random."""
    test = table.is_test
    test = np.random.default_rng(0).random(len(table.X)) < 0.3 if test is None else test
    X = table.X.astype(dict.fromkeys(table.categorical, "category"))
    return X[~test], table.y[~test], X[test], table.y[test]


def few_voters(data):
    ratios = {}
    for suite, name in NUMERIC:
        X, y, X_test, y_test = split(load_table(data, suite, name))
        models = (AutoKNNRegressor(voters=n, n_jobs=1).fit(X, y) for n in (None, 10, 5))
        default, *few = (root_mean_squared_error(y_test, m.predict(X_test)) for m in models)
        ratios[name] = np.divide(few, default)
        yield name, *(f"{ratio:.3f}" for ratio in ratios[name])
    yield "Geometric mean", *(f"{ratio:.3f}" for ratio in gmean(list(ratios.values())))


def limits(data):
    X, y, X_test, _ = split(load_table(data, "future", "seattle_sales"))
    asked = pd.concat([X_test, X_test], ignore_index=True)[:10_000]
    within = {("latitude", "longitude"): "1 km", "sale_date": "365 days"}
    default, near = (
        AutoKNNRegressor(n_jobs=1, **more).fit(X, y, time="sale_date")
        for more in ({}, {"voters": 5, "within": within})
    )
    seconds = [
        best_time(lambda m=m: m.predict(asked), clock=time.process_time) for m in (near, default)
    ]
    yield "Time for 10,000 houses, over the default's", *at_most(seconds[0] / seconds[1], 10)

    sample, obeyed = asked.sample(500, random_state=0), []
    places, dates = (
        np.radians(X[["latitude", "longitude"]].to_numpy()),
        pd.to_datetime(X["sale_date"]),
    )
    for (_, house), why in zip(sample.iterrows(), near.explain(sample), strict=True):
        own = np.radians([house["latitude"], house["longitude"]])
        squares = np.sin((places - own) / 2) ** 2
        angles = 2 * np.arcsin(
            np.sqrt(squares[:, 0] + np.cos(own[0]) * np.cos(places[:, 0]) * squares[:, 1])
        )
        days = (dates - pd.Timestamp(house["sale_date"])).dt.days.abs().to_numpy()
        eligible = (6371.0088 * angles <= 1) & (days <= 365)
        if eligible.sum() >= 5:
            obeyed.append(eligible[why.rows].all())
    yield (
        f"Of {len(obeyed)} with five eligible, those that obey",
        *at_least(np.mean(obeyed), 1, "{:.0%}"),
    )


def monotonic(data):
    """The directions are those of the rank correlations in training."""
    X, y, X_test, y_test = split(load_table(data, "arena", "heloc"))
    y, y_test = y == y.max(), y_test == y.max()
    relevance = pd.Series(AutoKNNClassifier(0.3, n_jobs=1).fit(X, y).column_relevance_)
    leading = relevance.nlargest(10).index
    signs = np.sign(X[leading].corrwith(y, method="spearman")).astype(int).to_dict()
    ours = AutoKNNClassifier(monotonic_cst=signs, n_jobs=1)
    constraints = [signs.get(name, 0) for name in X]
    peer = lightgbm.LGBMClassifier(monotone_constraints=constraints, n_jobs=1, verbose=-1)
    areas = [roc_auc_score(y_test, m.fit(X, y).predict_proba(X_test)[:, 1]) for m in (ours, peer)]
    yield (
        "ROC AUC on heloc, beside LightGBM's less 0.005",
        *at_least(areas[0], areas[1] - 0.005, "{:.4f}"),
    )


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["voters", "limits", "monotonic"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    if options.only in (None, "voters"):
        print_table(
            "RMSE over the default's", ["Table", "10 voters", "5"], few_voters(options.data)
        )
    if options.only in (None, "limits"):
        print_table("Five sales within 1 km and 365 days", HEADER, limits(options.data))
    if options.only in (None, "monotonic"):
        print_table("Ten monotonic columns", HEADER, monotonic(options.data))


if __name__ == "__main__":
    main()
