"""Run several models on identical folds of several tables."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from nearkin.errors import notify
from nearkin.evaluate.comparison.arguments import Entry, as_datasets, as_entries
from nearkin.evaluate.comparison.checkpoint import Journal, fingerprint, open_journal
from nearkin.evaluate.comparison.result import Comparison
from nearkin.evaluate.measures import check_fits_task, measures_for
from nearkin.evaluate.problem import DefaultFolds, Problem, Split, as_problem, overlap_of, splits_of
from nearkin.evaluate.runs import Fold, Run, Scoring, Variants, run_fold
from nearkin.evaluate.statistics import check_test
from nearkin.evaluate.tasks import run_tasks
from nearkin.io.datasets import speaking_of
from nearkin.version import VERSION

if TYPE_CHECKING:
    from distributed import Client

# By (table, fold, entry): the runs, or the error that stopped them.
Outcomes = dict[tuple[int, int, int], list[Run] | str]


@dataclass(frozen=True)
class _Table:
    name: str
    problem: Problem
    splits: list[Split]
    models: list[Any]


def compare(
    models: Any,
    datasets: Any,
    *,
    cv: Any = None,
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
        model and scoring are all unchanged.
    n_jobs, client
        joblib's workers, or else a Dask client, over which the folds are spread.

    Examples
    --------
    >>> result = compare(["baseline", "knn"], ["iris", "wine"])
    >>> result.means("error").shape
    (2, 2)
    """
    check_test(test, alpha)
    recorded = Scoring(measures_for(scoring), details)
    entries, baseline = as_entries(models, baseline)
    tables = _tables(datasets, entries, cv, recorded)
    with open_journal(resume) as journal:
        outcomes = _run_all(tables, recorded, journal, n_jobs, client)
    scores, curves = _collect(tables, entries, outcomes)
    leads = {table.name: recorded.lead(table.problem.task) for table in tables}
    facts = pd.DataFrame(
        {
            "task": [table.problem.task for table in tables],
            "rows": [len(table.problem.y) for table in tables],
            "folds": [len(table.splits) for table in tables],
            "overlap": [overlap_of(table.splits) for table in tables],
            "metric": [lead.name for lead in leads.values()],
            "sign": [lead.sign for lead in leads.values()],
        },
        index=pd.Index(leads, name="dataset"),
    )
    result = Comparison(scores, facts, curves, baseline, test, alpha)
    for failure in result.failures.itertuples():
        notify(f"{failure.model} failed on {failure.dataset}: {failure.failure}")
    return result


def _tables(datasets: Any, entries: list[Entry], cv: Any, scoring: Scoring) -> list[_Table]:
    if isinstance(cv, Iterator):
        cv = list(cv)
    estimators = [entry.estimator for entry in entries if entry.estimator is not None]
    tables = []
    for dataset in as_datasets(datasets):
        problem = as_problem(dataset, estimators)
        for measure in scoring.wanted:
            check_fits_task(measure, problem.task, dataset.name)
        with speaking_of(dataset.name):
            splits = splits_of(problem, DefaultFolds() if cv is None else cv)
        models = [entry.build(problem.task) for entry in entries]
        tables.append(_Table(dataset.name, problem, splits, models))
    return tables


def _run_all(
    tables: list[_Table],
    scoring: Scoring,
    journal: Journal | None,
    n_jobs: int | None,
    client: "Client | None",
) -> Outcomes:
    keys = {} if journal is None else _keys(tables, scoring)
    outcomes: Outcomes = {}
    tasks, places = [], []
    for t, table in enumerate(tables):
        for f, (train, test) in enumerate(table.splits):
            for m, model in enumerate(table.models):
                if isinstance(model, str):
                    outcomes[t, f, m] = model
                elif journal is not None and (runs := journal.get(keys[t, f, m])) is not None:
                    outcomes[t, f, m] = runs
                else:
                    tasks.append((t, Fold(model, train, test, scoring)))
                    places.append((t, f, m))
    if reused := sum(isinstance(outcome, list) for outcome in outcomes.values()):
        notify(f"Resuming: {reused:,} of {reused + len(tasks):,} fits were already done.")

    problems = [table.problem for table in tables]
    for i, outcome in run_tasks(run_fold, problems, tasks, "Fitting", n_jobs=n_jobs, client=client):
        outcomes[places[i]] = outcome
        if journal is not None and isinstance(outcome, list):
            journal.put(keys[places[i]], outcome)
    return outcomes


def _keys(tables: list[_Table], scoring: Scoring) -> dict[tuple[int, int, int], str]:
    """A key for each fit, made of everything that its result depends on."""
    keys: dict[tuple[int, int, int], str] = {}
    for t, table in enumerate(tables):
        problem = table.problem
        data = joblib.hash((problem.X, problem.y, problem.groups, problem.task))
        models = [fingerprint((VERSION, data, _unfitted(model), scoring)) for model in table.models]
        for f, (train, test) in enumerate(table.splits):
            split = fingerprint((train.tobytes(), test.tobytes()))
            keys |= {(t, f, m): model + split for m, model in enumerate(models)}
    return keys


def _unfitted(model: Any) -> Any:
    if isinstance(model, Variants):
        return clone(model.estimator), list(model.settings.values())
    return clone(model, safe=False)


def _collect(
    tables: Sequence[_Table], entries: list[Entry], outcomes: Outcomes
) -> tuple[pd.DataFrame, dict[tuple[str, str], np.ndarray]]:
    """The frame of runs, and each model's mean ROC curve on each table."""
    records, curves = [], defaultdict(list)
    for t, f, m in sorted(outcomes):
        outcome, dataset = outcomes[t, f, m], tables[t].name
        for i, model in enumerate(entries[m].names):
            run: Run = {"failure": outcome} if isinstance(outcome, str) else dict(outcome[i])
            if "roc" in run:
                curves[dataset, model].append(run.pop("roc"))
            records.append({"dataset": dataset, "model": model, "fold": f, **run})
    scores = pd.DataFrame(records)
    scores["failure"] = pd.Series(
        scores.pop("failure") if "failure" in scores else None, index=scores.index, dtype="str"
    )
    return scores, {key: np.mean(folds, axis=0) for key, folds in curves.items()}
