"""The automatic model beside its peers, with default settings, on identical folds.

Scores are cached in benchmarks/.cache. A peer's are kept until its data or settings change, and
the automatic model's until nearkin's source does.
"""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import nearkin
from benchmarks.common import argument_parser, at_least, at_most, load_suite, print_table
from benchmarks.peers import BASELINE, CATBOOST, EXTRA_TREES, FOREST, PEERS, make_peer
from benchmarks.scores import cache_paths, score_into
from benchmarks.suites import N_FOLDS, SUITES, folds
from nearkin.estimators.catalog import make_model

AUTO = "AutoKNN"
REDUCTION_TARGETS = {"uci20": 0.36, "more": 0.35}
RMSE_TARGET = 0.75


def source_version():
    root = Path(nearkin.__file__).parent
    packages = ("estimators", "core", "tables", "views", "rules", "search")
    files = sorted(path for package in packages for path in (root / package).rglob("*.py"))
    return joblib.hash([path.read_bytes() for path in files])


def runs(data, suite, names, version):
    """Each model on each fold of each table: (labels, the arguments of `score_into`)."""
    for table in load_suite(data, suite):
        splits = folds(suite, table)
        for name in names:
            if name == AUTO:
                model = make_model("auto", table.task, n_jobs=1)
            else:
                model = make_peer(name, table.task == "regression")
            used = splits[:N_FOLDS] if name == CATBOOST else splits
            paths = cache_paths(table, model, used, version if name == AUTO else "")
            for number, (path, fold) in enumerate(zip(paths, used, strict=True)):
                labels = {"table": table.name, "model": name, "fold": number}
                yield labels, (path, model, table, fold)


def without_unfinished_catboost(listed):
    slow = [(labels["table"], job[0]) for labels, job in listed if labels["model"] == CATBOOST]
    skipped = {(table, CATBOOST) for table, path in slow if not path.exists()}
    return [run for run in listed if (run[0]["table"], run[0]["model"]) not in skipped]


def measure(listed, n_jobs):
    """A row of scores for each table, model and fold."""
    absent = [job for _, job in listed if not job[0].exists()]
    joblib.Parallel(n_jobs)(joblib.delayed(score_into)(*job) for job in absent)
    return pd.DataFrame(labels | json.loads(job[0].read_text()) for labels, job in listed)


def by_table(scores, measure):
    """Tables × models."""
    return scores.pivot_table(measure, "table", "model", sort=False)


def summarise(scores):
    """Models × figures. Each model meets the baseline on the folds that it ran."""
    main = "mse" if "mse" in scores else "error"
    baseline = scores[scores["model"] == BASELINE].set_index(["table", "fold"])[main]
    paired = scores.join(baseline.rename("baseline"), on=["table", "fold"])
    ratios = by_table(paired, main) / by_table(paired, "baseline")
    if main == "mse":
        return pd.DataFrame({"RMSE ratio": np.exp(np.log(ratios).mean() / 2)})
    means = {name: by_table(scores, name).mean() for name in ("error", "log loss", "brier")}
    summary = pd.DataFrame({"error reduction": 1 - ratios.mean(), **means})
    # A mean over fewer tables would not compare with the others.
    return summary.loc[ratios.dropna(axis=1).columns]


def verdicts(suite, scores):
    summary = summarise(scores)
    ours, peers = summary.loc[AUTO], summary.drop(AUTO)
    if suite == "regression":
        forest = peers.loc[FOREST, "RMSE ratio"]
        yield "RMSE over 5-NN's", *at_most(ours["RMSE ratio"], RMSE_TARGET, "{:.3f}")
        yield "the same, against random forest", *at_most(ours["RMSE ratio"], forest, "{:.3f}")
        return
    if suite == "large":
        trees = peers.loc[EXTRA_TREES, "error"]
        yield "mean error, against extra trees", *at_most(ours["error"], trees, "{:.4f}")
        return
    target = REDUCTION_TARGETS[suite]
    yield "error reduction", *at_least(ours["error reduction"], target, "{:.1%}")
    for peer, its in scores[scores["model"] != AUTO].groupby("model", sort=False):
        errors = by_table(scores.merge(its[["table", "fold"]]), "error").mean()
        tables = f"{its['table'].nunique()} of {scores['table'].nunique()} tables"
        label = f"mean error, against {peer} ({tables})"
        yield label, *at_most(errors[AUTO], errors[peer], "{:.4f}")
    for name in ("log loss", "brier"):
        forest = peers.loc[FOREST, name]
        yield f"mean {name}, against random forest", *at_most(ours[name], forest, "{:.4f}")


def print_frame(title, frame):
    cells = frame.map(lambda value: "" if np.isnan(value) else f"{value:.4f}")
    print_table(title, ["", *frame.columns], cells.itertuples())


def report(suite, scores):
    if suite == "regression":
        errors = by_table(scores, "mse")
        print_frame(f"{suite}: RMSE over 5-NN's", errors.div(errors[BASELINE], axis=0) ** 0.5)
    else:
        print_frame(f"{suite}: error", by_table(scores, "error"))
    print_frame(f"{suite}: over all tables", summarise(scores))
    if FOREST in set(scores["model"]):
        header = ["Measure", AUTO, "Target", "Met"]
        print_table(f"{suite}: targets", header, verdicts(suite, scores))


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument(
        "--cached-catboost",
        action="store_true",
        help="fit no CatBoost model: it takes most of the time",
    )
    parser.add_argument("--no-peers", action="store_true", help="only 5-NN, the baseline")
    parser.add_argument("--jobs", type=int, default=-1, help="processes, of one thread each")
    options = parser.parse_args()
    version = source_version()
    for suite in options.suites:
        names = [AUTO, *(peer for peer in PEERS if peer != CATBOOST or suite in REDUCTION_TARGETS)]
        names = [AUTO, BASELINE] if options.no_peers else names
        listed = list(runs(options.data, suite, names, version))
        if options.cached_catboost:
            listed = without_unfinished_catboost(listed)
        report(suite, measure(listed, options.jobs))


if __name__ == "__main__":
    main()
