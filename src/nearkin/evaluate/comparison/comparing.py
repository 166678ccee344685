"""Run several models on identical folds of several tables."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from nearkin.errors import notify
from nearkin.evaluate.comparison.arguments import Entrant, as_datasets, as_entrants, as_metrics
from nearkin.evaluate.comparison.checkpoint import Checkpoint, fingerprint, open_checkpoint
from nearkin.evaluate.comparison.result import Comparison
from nearkin.evaluate.comparison.runs import Run, Scoring, Tried, Variants, record_fold
from nearkin.evaluate.problem import DefaultFolds, Problem, Split, as_problem, check_shuffle
from nearkin.evaluate.statistics import check_test, overlap_of
from nearkin.evaluate.tasks import run_tasks
from nearkin.io.datasets import Dataset, speaking_of

if TYPE_CHECKING:
    from distributed import Client

Place = tuple[int, int, int]  # table, fold and model
Outcomes = dict[Place, list[Run] | str]  # the runs, or the error that stopped them


class SplitTable(NamedTuple):
    """A table, its splits, and the models as built for its task."""

    name: str
    problem: Problem
    splits: list[Split]
    models: list[Any]
    shuffled: bool = False
    """Whether this is the second run of a table in which groups or time were found."""


def compare(
    models: Any,
    datasets: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    time: Any = None,
    shuffle: bool = False,
    scoring: Any = None,
    baseline: Any = None,
    test: str = "corrected",
    alpha: float = 0.01,
    details: bool = True,
    resume: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Comparison:
    """Cross-validate every model on the same folds of every table.

    Each model, searches included, is cloned and fitted on a fold's training rows alone.

    Parameters
    ----------
    models : dict or list
        scikit-learn estimators, or names such as "auto" and "random-forest".
    datasets : dict, list or one table
        A table is `(X, y)`, `(X, y, groups)`, a file, a suite folder, the name of a table that
        scikit-learn bundles, or "openml:ID".
    cv : scikit-learn `cv` argument or DefaultFolds, optional
        Used as given. The default is ten stratified folds that keep copied rows together.
    groups, time : the name of a column of every table, or a value for each row, optional
        Without either, the default folds look for them in each frame, unless `shuffle` is set.
    scoring : str, scorer, or a list or dict of them, optional
        Recorded beside the standard metrics. The first decides which model is best; by default
        error or RMSE does.
    baseline : str or estimator, optional
        What error reduction is measured against; by default the first model.
    test : {"corrected", "paired"}
        The t-test of each model against a table's best, two-tailed at level `alpha`.
    details : bool
        False saves the time of ROC curves, ROC AUC, log loss and the train-test gap.
    resume : path, optional
        A file that keeps each finished fold. A later call reuses a fold only if its data, split,
        model and scoring are all unchanged, and none of them holds code of your own.
    n_jobs, client
        joblib's workers, or else a Dask client, over which the folds are spread.

    Examples
    --------
    >>> result = compare(["baseline", "knn"], ["iris", "wine"])
    >>> result.means("error").shape
    (2, 2)
    """
    check_test(test, alpha)
    recorded = Scoring(as_metrics(scoring), details)
    entrants, baseline = as_entrants(models, baseline)
    check_shuffle(shuffle, groups, time)
    related = {name: v for name, v in (("groups", groups), ("time", time)) if v is not None}
    given = [replace(dataset, **related) for dataset in as_datasets(datasets)]
    tables = _tables(given, entrants, cv, shuffle, recorded)
    with open_checkpoint(resume) as checkpoint:
        keys = {} if resume is None else _keys(tables, recorded)
        outcomes = _run_all(tables, recorded, checkpoint, keys, n_jobs=n_jobs, client=client)

    def gathered(shuffled: bool) -> Comparison:
        chosen = {t: table for t, table in enumerate(tables) if table.shuffled == shuffled}
        scores, curves = _collect(chosen, entrants, outcomes)
        return Comparison(scores, _facts(chosen.values(), recorded), curves, baseline, test, alpha)

    result = gathered(shuffled=False)
    if any(table.shuffled for table in tables):
        result = replace(result, shuffled=gathered(shuffled=True))
    for failure in result.failures.itertuples():
        notify(f"{failure.model} failed on {failure.dataset}: {failure.failure}")
    return result


def _tables(
    datasets: list[Dataset], entrants: list[Entrant], cv: Any, shuffle: bool, scoring: Scoring
) -> list[SplitTable]:
    cv = DefaultFolds() if cv is None else list(cv) if isinstance(cv, Iterator) else cv
    estimators = [each.estimator for each in entrants if each.estimator is not None]
    # Times are comparable only if every model reads the table as it was given.
    read = partial(as_problem, estimators=estimators, read_once=not scoring.details)
    tables = []
    for given in datasets:
        with speaking_of(given.name):
            problem = read(given.X, given.y, task=given.task, groups=given.groups, time=given.time)
            problem = problem if shuffle else problem.with_related_rows(cv)
            for metric in scoring.wanted:
                metric.check_task(problem.task)
            splits = problem.splits(cv)
            second = problem.shuffled().splits(replace(cv, n_repeats=1)) if problem.found else None
        models = [each.build(problem.task) for each in entrants]
        tables.append(SplitTable(given.name, problem, splits, models))
        if second is not None:
            tables.append(SplitTable(given.name, problem, second, models, shuffled=True))
    return tables


def _facts(tables: Iterable[SplitTable], scoring: Scoring) -> pd.DataFrame:
    rows = [
        {
            "dataset": name,
            "task": problem.task,
            "rows": len(problem.y),
            "folds": len(splits),
            "overlap": overlap_of(splits),
            "metric": scoring.lead(problem.task).name,
            "sign": scoring.lead(problem.task).sign,
            "question": problem.question(shuffled),
        }
        for name, problem, splits, _, shuffled in tables
    ]
    return pd.DataFrame(rows).set_index("dataset")


def _run_all(
    tables: list[SplitTable], scoring: Scoring, kept: Checkpoint, keys: dict[Place, str], **on: Any
) -> Outcomes:
    outcomes: Outcomes = {}
    tasks, places = [], []
    for t, table in enumerate(tables):
        for f, (train, test) in enumerate(table.splits):
            for m, model in enumerate(table.models):
                if isinstance(model, str):
                    outcomes[t, f, m] = model
                elif runs := kept.get(keys.get((t, f, m))):
                    outcomes[t, f, m] = runs
                else:
                    tasks.append((t, (model, train, test, scoring)))
                    places.append((t, f, m))
    if reused := sum(isinstance(outcome, list) for outcome in outcomes.values()):
        notify(f"Resuming: {reused:,} of {reused + len(tasks):,} fits were already done.")

    problems = [table.problem for table in tables]
    for i, outcome in run_tasks(record_fold, problems, tasks, "Fitting", **on):
        outcomes[places[i]] = outcome
        if places[i] in keys and isinstance(outcome, list):
            kept.put(keys[places[i]], outcome)
    return outcomes


def _keys(tables: list[SplitTable], scoring: Scoring) -> dict[Place, str]:
    """A key for each fit whose identity is certain, made of all that its result depends on."""
    keys: dict[Place, str] = {}
    for t, (_, problem, splits, models, _) in enumerate(tables):
        data = joblib.hash((problem.X, problem.y, problem.groups, problem.time, problem.task))
        known = [fingerprint((_unfitted(model), scoring)) for model in models]
        for f, (train, test) in enumerate(splits):
            rows = joblib.hash((data, train.tobytes(), test.tobytes()))
            keys |= {(t, f, m): model + rows for m, model in enumerate(known) if model}
    return keys


def _unfitted(model: Tried) -> Any:
    if isinstance(model, Variants):
        return clone(model.estimator), list(model.settings.values())
    return clone(model, safe=False)


def _collect(
    tables: dict[int, SplitTable], entrants: list[Entrant], outcomes: Outcomes
) -> tuple[pd.DataFrame, dict[tuple[str, str], np.ndarray]]:
    """The frame of runs, and each model's mean ROC curve on each table where it never failed."""
    records, curves = [], defaultdict(list)
    for t, f, m in sorted(place for place in outcomes if place[0] in tables):
        outcome, dataset = outcomes[t, f, m], tables[t].name
        for i, model in enumerate(entrants[m].names):
            run: Run = {"failure": outcome} if isinstance(outcome, str) else dict(outcome[i])
            if "roc" in run:
                curves[dataset, model].append(run.pop("roc"))
            records.append({"dataset": dataset, "model": model, "fold": f, "failure": None, **run})
    scores = pd.DataFrame(records)
    failures = scores.pop("failure")
    scores["failure"] = failures.astype(str).mask(failures.isna())
    for key in scores.loc[failures.notna(), ["dataset", "model"]].itertuples(index=False):
        curves.pop(key, None)
    return scores, {key: np.mean(folds, axis=0) for key, folds in curves.items()}
