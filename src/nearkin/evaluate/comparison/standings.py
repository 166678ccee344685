"""Every run of a comparison, and the tables that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats
from nearkin.errors import check_choice
from nearkin.evaluate import statistics

_LABELS = ["dataset", "model", "fold", "failure"]
_TIMES = ("fit_time", "predict_time")


@dataclass(frozen=True, repr=False, eq=False)
class Standings:
    """Tables have a row for each dataset and a column for each model.

    A model that failed on any fold of a dataset has no figure for it, and no average either.

    Attributes
    ----------
    scores : one row for each dataset, model and fold, with a column for each metric. `failure`
        holds the error that stopped a run.
    datasets : each one's task, rows and folds; the `metric` that decides, with `sign` 1 if
        higher is better; `overlap`, its test rows over its training rows; and the `question`
        that its folds answer, such as "for new patients".
    curves : by (dataset, model), true positive rates at false positive rates 0, 0.01, … 1.
    shuffled : the same comparison on shuffled folds, of the datasets in which groups or time were
        found; None if there are none.
    """

    scores: pd.DataFrame
    datasets: pd.DataFrame
    curves: Mapping[tuple[str, str], Floats]
    baseline: str
    test: str
    alpha: float
    shuffled: Self | None = None

    @cached_property
    def models(self) -> list[str]:
        return list(self.scores["model"].unique())

    @property
    def metrics(self) -> list[str]:
        return [column for column in self.scores if column not in _LABELS]

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The first error of each model on each dataset where it failed."""
        failed = self.scores.dropna(subset="failure").drop_duplicates(["dataset", "model"])
        return failed[_LABELS].reset_index(drop=True)

    def select(
        self, models: Sequence[str] | Mapping[str, str], baseline: str | None = None
    ) -> Self:
        """The same runs, for some of the models. A mapping also gives them new names."""
        names = dict(models) if isinstance(models, Mapping) else {name: name for name in models}
        for model in names:
            check_choice("model", model, self.models)
        baseline = baseline or names.get(self.baseline) or next(iter(names.values()))
        check_choice("baseline", baseline, list(names.values()))
        runs = [self.scores[self.scores["model"] == old].assign(model=names[old]) for old in names]
        curves = {(table, names[old]): c for (table, old), c in self.curves.items() if old in names}
        scores = pd.concat(runs, ignore_index=True)
        shuffled = self.shuffled and self.shuffled.select(models, baseline)
        return replace(self, scores=scores, curves=curves, baseline=baseline, shuffled=shuffled)

    def with_test(self, test: str, alpha: float | None = None) -> Self:
        """The same runs, judged by another test."""
        alpha = self.alpha if alpha is None else alpha
        statistics.check_test(test, alpha)
        shuffled = self.shuffled and self.shuffled.with_test(test, alpha)
        return replace(self, test=test, alpha=alpha, shuffled=shuffled)

    def means(self, metric: str | None = None) -> pd.DataFrame:
        """Means over the folds where `metric` is defined; by default, of the one that decides.

        Times are medians, since a process's first fit also loads or compiles code.
        """
        if metric is not None:
            check_choice("metric", metric, self.metrics)
        return self._table([self._mean(name, metric) for name in self.datasets.index])

    def error_reduction(self) -> pd.DataFrame:
        """1 - error / the baseline's error, with RMSE as the error of regression.

        Where the baseline makes no error it is 0 for a model that makes none, and otherwise -1.
        """
        tasks = self.datasets["task"].items()
        errors = self._table(
            [self._mean(name, "rmse" if task == "regression" else "error") for name, task in tasks]
        )
        baseline = errors[[self.baseline]].to_numpy()
        return self._table(statistics.error_reduction(errors.to_numpy(), baseline))

    def p_values(self) -> pd.DataFrame:
        """The test of each model against the dataset's best."""
        rows = []
        for name, won in zip(self.datasets.index, statistics.winners(self._merits), strict=True):
            folds = self._folds(name, None)
            ran = ~np.isnan(folds).all(axis=0)
            folds = folds[~np.isnan(folds[:, ran]).any(axis=1)]
            overlap = self.datasets.at[name, "overlap"] if self.test == "corrected" else 0.0
            behind = folds - folds[:, [won.argmax()]]
            rows.append(statistics.t_test(behind, overlap))
        return self._table(rows)

    def verdicts(self) -> pd.DataFrame:
        """Each cell is "best", significantly "worse" than the best, or else "close".

        Where there is no score it is "failed", or "n/a" if the model ran but cannot give that one.
        """
        cases = {
            "failed": np.array([self._failed(name) for name in self.datasets.index]),
            "n/a": np.isnan(self._merits),
            "best": statistics.winners(self._merits),
            "worse": self.p_values().to_numpy() < self.alpha,
        }
        return self._table(np.select(list(cases.values()), list(cases), "close"))

    def ranks(self) -> pd.DataFrame:
        """From 1 for the best, among the models that ran; ties share their ranks."""
        return self._table(statistics.ranks(self._merits))

    def mean_ranks(self) -> pd.Series:
        return self.ranks().mean(skipna=False).rename("mean_rank")

    def wins(self) -> pd.Series:
        """On how many datasets each model was best. A tie shares the win."""
        return pd.Series(statistics.shared_wins(self._merits), self.models, name="wins")

    def head_to_head(self) -> pd.DataFrame:
        """On how many datasets the row's model beat the column's. A tie counts a half."""
        beaten = np.nansum(statistics.head_to_head(self._merits), axis=0)
        np.fill_diagonal(beaten, np.nan)
        return pd.DataFrame(beaten, pd.Index(self.models, name="model"), self.models)

    def summary(self) -> pd.DataFrame:
        """A row for each model: its metrics averaged over the datasets that have them."""
        failed = self.failures["model"].value_counts().reindex(self.models, fill_value=0)
        # Where different metrics decide, these two would mix an error with an RMSE.
        mixed = ("train_score", "gap") if self.datasets["metric"].nunique() > 1 else ()
        averages = {
            metric: self.means(metric).dropna(how="all").mean(skipna=False)
            for metric in self.metrics
            if metric not in mixed
        }
        averages["error_reduction"] = self.error_reduction().mean(skipna=False)
        averages["mean_rank"] = self.mean_ranks()
        summary = pd.DataFrame(averages).mask(failed > 0, axis=0)
        return summary.assign(wins=self.wins(), failed=failed).rename_axis("model")

    @cached_property
    def _merits(self) -> Floats:
        return self.means().to_numpy() * self.datasets[["sign"]].to_numpy()

    @cached_property
    def _runs(self) -> dict[str, pd.DataFrame]:
        """Each dataset's runs, model by model."""
        position = self.scores["model"].map({model: i for i, model in enumerate(self.models)})
        ordered = self.scores.iloc[np.lexsort((self.scores["fold"], position))]
        return dict(iter(ordered.groupby("dataset")))

    def _folds(self, dataset: str, metric: str | None) -> Floats:
        """Folds × models, with nothing for a model that failed on any fold."""
        runs = self._runs[dataset]
        metric = metric or self.datasets.at[dataset, "metric"]
        values = runs[metric].to_numpy() if metric in runs else np.full(len(runs), np.nan)
        return np.where(self._failed(dataset), np.nan, values.reshape(len(self.models), -1).T)

    def _failed(self, dataset: str) -> Bools:
        failed = self._runs[dataset]["failure"].notna().to_numpy()
        return failed.reshape(len(self.models), -1).any(axis=1)

    def _mean(self, dataset: str, metric: str | None) -> Floats:
        folds = self._folds(dataset, metric)
        defined = folds[~np.isnan(folds).all(axis=1)]
        average = np.median if metric in _TIMES else np.mean
        return average(defined, axis=0) if len(defined) else folds[0]

    def _table(self, rows: Sequence | np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(np.asarray(rows), self.datasets.index, self.models)
