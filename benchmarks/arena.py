"""The automatic model's Elo rating among TabArena's published results, and its time to fit.

Each table has TabArena's first test split. The loss is 1 − AUC for two classes, log loss for more,
and RMSE for numbers.
"""

import json
import time
import warnings

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import gmean
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from benchmarks.common import argument_parser, at_least, at_most, print_table
from benchmarks.evidence import half_and_unlike
from nearkin import AutoKNNClassifier, AutoKNNRegressor, Notice

FOREST, CATBOOST = "RF (default)", "CAT (default)"


def read_split(folder, name, entry):
    """Training columns and targets, then the test ones."""
    path = folder / f"{name}.csv.gz"
    X = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    test, y = X.pop("is_test").astype(bool), X.pop(entry["target"])
    categorical = [*entry["categorical"], *X.select_dtypes(exclude="number")]
    X = X.astype(dict.fromkeys(categorical, "category"))
    return X[~test], y[~test], X[test], y[test]


def loss_of(model, metric, X, y):
    if metric == "rmse":
        return root_mean_squared_error(y, model.predict(X))
    shares = model.predict_proba(X)
    if metric == "roc_auc":
        return 1 - roc_auc_score(y == model.classes_[1], shares[:, 1])
    return log_loss(y, shares, labels=model.classes_)


def seconds_to_fit(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def catboost_seconds(metric, X, y):
    import catboost

    names = list(X.select_dtypes("category"))
    kind = catboost.CatBoostRegressor if metric == "rmse" else catboost.CatBoostClassifier
    model = kind(cat_features=names, thread_count=1, verbose=0, allow_writing_files=False)
    return seconds_to_fit(model, X.assign(**{n: X[n].astype(str).fillna("") for n in names}), y)


def ratings(losses):
    """Bradley-Terry strengths on the Elo scale, from a frame of tables × methods."""
    margins = losses.to_numpy()[:, None, :] - losses.to_numpy()[:, :, None]
    wins = np.nansum((np.sign(margins) + 1) / 2, axis=0) + 1e-3

    def surprise(strengths):
        chances = expit(strengths[:, None] - strengths)
        upsets = wins * (1 - chances)
        return -(wins * np.log(chances)).sum(), upsets.sum(axis=0) - upsets.sum(axis=1)

    strengths = minimize(surprise, np.zeros(len(wins)), jac=True).x
    elo = pd.Series(strengths * 400 / np.log(10), losses.columns)
    return elo - elo[FOREST] + 1000


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("tables", nargs="*", help="all by default")
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-guides", action="store_true")
    parser.add_argument("--catboost", action="store_true", help="also time a default CatBoost")
    options = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    folder = options.data / "arena"
    catalog = json.loads((folder / "catalog.json").read_text(encoding="utf-8"))
    published = pd.read_csv(folder / "published.csv").pivot_table("loss", "table", "method")
    losses, ours, theirs, evidence = {}, [], [], []

    def rows():
        for name in options.tables or catalog:
            X, y, *test = read_split(folder, name, catalog[name])
            metric = catalog[name]["metric"]
            kind = AutoKNNRegressor if metric == "rmse" else AutoKNNClassifier
            model = kind(options.effort, guides=not options.no_guides, n_jobs=1)
            ours.append(seconds_to_fit(model.set_params(random_state=options.seed), X, y))
            theirs.append(catboost_seconds(metric, X, y) if options.catboost else 0)
            losses[name] = loss_of(model, metric, *test)
            evidence.append(half_and_unlike(model, X, y, test[0]))
            ratio, share = (
                losses[name] / published[CATBOOST][name],
                model.view_weights_.get("guide", 0),
            )
            yield name, f"{losses[name]:.5g}", f"{ratio:.3f}", f"{share:.0%}", f"{ours[-1]:.1f}"

    print_table("Tables", ["Table", "Loss", "Over CatBoost's", "Guide", "CPU seconds"], rows())
    table = published.loc[list(losses)].assign(nearkin=pd.Series(losses))
    ratios = table["nearkin"] / table[CATBOOST]
    halves, unlike = zip(*evidence, strict=True)
    figures = [
        ["Elo", *at_least(ratings(table)["nearkin"], 1640, "{:.0f}")],
        ["Loss over CatBoost's, at worst", *at_most(ratios.max(), 1.15, "{:.3f}")],
        ["The same, geometric mean", f"{gmean(ratios):.3f}", "", ""],
        ["The same, median", f"{ratios.median():.3f}", "", ""],
        ["Rows that hold half a vote, geometric mean", f"{gmean(halves):.0f}", "", ""],
        ["Voters' difference from the query, over all rows'", *at_most(np.mean(unlike), 0.48)],
        ["CPU seconds to fit", f"{sum(ours):.0f}", "", ""],
    ]
    if options.catboost:
        figures.append(["The same, over CatBoost's", *at_most(sum(ours) / sum(theirs), 0.6)])
    print_table("Over all tables", ["Measure", "Figure", "Target", "Met"], figures)


if __name__ == "__main__":
    main()
