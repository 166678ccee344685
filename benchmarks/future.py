"""The automatic model on the future of dated tables, on random walks, and where a date only
describes its row.

The peers are three LightGBMs with the calendar as features: on the target, on what a straight trend
leaves of it, and on what each series' latest level leaves. The best is chosen afterwards.
"""

import json
import time
import warnings

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.common import argument_parser, at_least, at_most, load_table, print_table
from nearkin import AutoKNNClassifier, AutoKNNRegressor, Notice

HEADER = ["Measure", "Figure", "Target", "Met"]
TREES = {"learning_rate": 0.04, "colsample_bytree": 0.7, "n_jobs": 1, "verbose": -1}


def peer_losses(X, y, test, column, numeric):
    for name in X.select_dtypes("datetime"):
        for part in ("hour", "day_of_week", "day", "day_of_year"):
            X = X.assign(**{f"{name}_{part}": getattr(X[name].dt, part)})
        X = X.assign(**{name: (X[name] - X[name].min()).dt.total_seconds()})
    categories = X.select_dtypes(exclude="number").astype("category")
    X = X.assign(**categories)
    if not numeric:
        peer = lightgbm.LGBMClassifier(**TREES).fit(X[~test], y[~test])
        return [log_loss(y[test], peer.predict_proba(X[test]))]
    logarithms = y[~test].min() > 0
    scaled, when = np.log(y.clip(1e-300)) if logarithms else y, X[column]
    series = X[categories.nunique().idxmax()].cat.codes if categories.shape[1] else 0 * when
    recent = ~test & (when >= when[~test].quantile(0.85))
    levels = series.map(scaled[recent].groupby(series[recent]).mean()).fillna(scaled[recent].mean())
    line = np.polynomial.Polynomial.fit(when[~test], scaled[~test], 1)(when)
    losses = []
    for target, base in ((y, 0 * y), (scaled, pd.Series(line, y.index)), (scaled, levels)):
        peer = lightgbm.LGBMRegressor(n_estimators=400, **TREES).fit(
            X[~test], (target - base)[~test]
        )
        answers = peer.predict(X[test]) + base[test]
        losses.append(root_mean_squared_error(y[test], answers if target is y else np.exp(answers)))
    return losses


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return (low <= y) & (y <= high), high - low


def tables(data, figures):
    for name, entry in json.loads((data / "future" / "catalog.json").read_text()).items():
        table = load_table(data, "future", name)
        X = table.X.assign(**{column: pd.to_datetime(table.X[column]) for column in entry["dates"]})
        y, test, numeric = table.y, table.is_test, table.task == "regression"
        model, start = (
            (AutoKNNRegressor if numeric else AutoKNNClassifier)(n_jobs=1),
            time.process_time(),
        )
        model.fit(X[~test], y[~test], time=entry["time"])
        row = {"seconds": time.process_time() - start, "coverage": np.nan, "width": np.nan}
        if numeric:
            loss = root_mean_squared_error(y[test], model.predict(X[test]))
            hits, widths = covered(model, X[test], y[test])
            row |= {"coverage": hits.mean(), "width": widths.mean() / loss}
        else:
            loss = log_loss(y[test], model.predict_proba(X[test]))
        figures.append(row | {"loss": loss / min(peer_losses(X, y, test, entry["time"], numeric))})
        trend = "no" if model.trend_ is None else model.trend_.name
        yield (
            name,
            trend,
            *(f"{figures[-1][key]:.2f}" for key in ("loss", "coverage", "width", "seconds")),
        )


def overall(figures):
    yield "Loss over the best peer's, geometric mean", *at_most(gmean(figures["loss"]), 1, "{:.3f}")
    yield "The same, at worst", *at_most(figures["loss"].max(), 1.25, "{:.2f}")
    yield "Coverage of 90% intervals", *at_least(figures["coverage"].mean(), 0.87, "{:.1%}")
    yield "The same, at worst", *at_least(figures["coverage"].min(), 0.8, "{:.1%}")
    yield "Their median width in RMSEs", *at_most(figures["width"].median(), 4, "{:.1f}")


def walks():
    """400 days to learn from, and 100 to forecast."""
    days, hits, errors = pd.DataFrame({"day": pd.date_range("2020", periods=500)}), [], []
    for seed in range(50):
        level = np.random.default_rng(seed).normal(size=500).cumsum() + 100 * (seed % 2)
        model = AutoKNNRegressor(0.3, n_jobs=1).fit(days[:400], level[:400], time="day")
        hits.append(covered(model, days[400:], level[400:])[0])
        errors.append([model.predict(days[400:]) - level[400:], level[399] - level[400:]])
    ours, last_value = np.sqrt(np.square(errors).mean(axis=(0, 2)))
    yield (
        "Coverage 1 to 10 days ahead",
        *at_least(np.mean(hits, axis=0)[:10].mean(), 0.85, "{:.1%}"),
    )
    yield "71 to 100 days ahead", *at_least(np.mean(hits, axis=0)[70:].mean(), 0.85, "{:.1%}")
    yield "RMSE over that of the last value", *at_most(ours / last_value, 1.05, "{:.3f}")


def descriptive():
    """New rows come from the whole period, as used cars do by their first registration."""
    shapes = {
        "A straight line": lambda t, grade: 30 * t,
        "A late rise": lambda t, grade: 60 * np.exp(7 * (t - 1)),
        "A hump": lambda t, grade: 40 * t * (1 - t),
        "A slope by grade": lambda t, grade: 10 * t * (grade - 2),
    }
    for name, shape in shapes.items():
        rng = np.random.default_rng(0)
        t, grade = rng.random(6000), rng.integers(6, size=6000)
        X = pd.DataFrame(
            {"registered": pd.to_datetime((11_000 * t).round(), unit="D"), "grade": grade}
        )
        y = 20 + 5 * grade + shape(t, grade) + rng.normal(0, 3, 6000)
        fits = (
            AutoKNNRegressor(n_jobs=1).fit(X[:1500], y[:1500], time=t) for t in ("registered", None)
        )
        dated, undated = (root_mean_squared_error(y[1500:], m.predict(X[1500:])) for m in fits)
        yield name, *at_most(dated / undated, 1.03, "{:.3f}")


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["tables", "walks", "descriptive"])
    options, figures = parser.parse_args(), []
    warnings.simplefilter("ignore", Notice)
    if options.only in (None, "tables"):
        header = ["Table", "Trend", "Loss over the best peer's", "Coverage", "Width", "CPU seconds"]
        print_table("Dated tables", header, tables(options.data, figures))
        print_table("Over all of them", HEADER, overall(pd.DataFrame(figures)))
    if options.only in (None, "walks"):
        print_table("50 random walks", HEADER, walks())
    if options.only in (None, "descriptive"):
        print_table("RMSE with the date as `time`, over that without", HEADER, descriptive())


if __name__ == "__main__":
    main()
