"""The scores of each k, the tests between them, and a recommendation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from nearkin.arrays import Bools, Floats
from nearkin.errors import InputError, check_choice
from nearkin.evaluate import statistics
from nearkin.evaluate.k_choice.constraint import Constraint

# Below this, the nearest row settles every vote by itself.
_FIRST_SHARED_VOTE = 3


@dataclass(frozen=True, repr=False, eq=False)
class KScores:
    """The scores chose `best_k`, so its own is an optimistic estimate; `compare` gives a fair one.

    Attributes
    ----------
    scores : splits × k. Under leave-one-out a row for each row of the table, or one row in all
        for a score such as F1, which a single row does not have.
    sign : 1 if a higher score is better, -1 if a lower one is.
    constraint_scores : the constrained score of each k, averaged over the splits.
    confusions : for each k, a flattened predicted × true table of counts over all splits.
    question : the rows for which the scores hold, such as "for new patients".
    shuffled : where groups or time were found, each k's mean score on shuffled folds. Its name
        is the question that it answers.
    """

    scores: pd.DataFrame
    scoring: str
    sign: int
    method: str
    overlap: float
    test: str
    alpha: float
    constraint: Constraint | None
    constraint_scores: pd.Series | None
    classes: np.ndarray | None
    confusions: csr_array | None
    question: str
    shuffled: pd.Series | None

    @property
    def ks(self) -> list[int]:
        return self.scores.columns.tolist()

    @property
    def constraint_met(self) -> bool:
        """False if no k meets the constraint; `best_k` is then the one that comes nearest."""
        return bool(self._shortfall.min() == 0)

    @cached_property
    def top_k(self) -> int:
        """The k with the best mean score, among those that the constraint allows."""
        means = np.where(self._allowed, self._merits.mean(axis=0), np.nan)
        return self.ks[statistics.winners(means).argmax()]

    @cached_property
    def close_ks(self) -> list[int]:
        """The allowed k whose mean is within one standard error of `top_k`'s, split for split.

        That is stricter than passing the pairwise test, which on a small table lets through
        values that are plainly worse.
        """
        behind = self._merits[:, [self.ks.index(self.top_k)]] - self._merits
        margins = np.nan_to_num(statistics.standard_errors(behind, self._correction))
        close = self._allowed & (behind.mean(axis=0) <= margins)
        return self.scores.columns[close].tolist()

    @cached_property
    def best_k(self) -> int:
        """The steadiest of `close_ks`: at least 3 if possible, and varying least between splits."""
        shared = [k for k in self.close_ks if k >= _FIRST_SHARED_VOTE] or self.close_ks
        spreads = self.scores.dropna()[shared].std(ddof=0).to_numpy()
        means = self._merits.mean(axis=0)[self.scores.columns.get_indexer(shared)]
        steadiest = np.where(statistics.winners(-spreads), means, np.nan)
        return shared[statistics.winners(steadiest).argmax()]

    @property
    def wins(self) -> pd.Series:
        """On how many splits each k scored best. A tie shares the win."""
        return pd.Series(statistics.shared_wins(self._merits), self.scores.columns, name="wins")

    @property
    def winners(self) -> pd.Series:
        """For each split, the list of k that scored best."""
        won = statistics.winners(self.sign * self.scores.to_numpy())
        ks = np.array(self.ks)
        return pd.Series([ks[row].tolist() for row in won], self.scores.index, name="winners")

    @cached_property
    def p_values(self) -> pd.DataFrame:
        """k × k: the test of each pair, Holm-adjusted over all pairs."""
        adjusted = statistics.pairwise_tests(self._merits, self._correction)
        return pd.DataFrame(adjusted, self.scores.columns, self.ks)

    def summary(self) -> pd.DataFrame:
        """A row for each k: mean, standard deviation, wins, and the test against `best_k`."""
        complete = self.scores.dropna()
        columns = {"mean": complete.mean(), "std": complete.std(), "wins": self.wins}
        columns["p_value"] = self.p_values[self.best_k]
        if self.constraint is not None:
            columns[self.constraint.subject] = self.constraint_scores
        if self.shuffled is not None:
            columns["shuffled"] = self.shuffled
        return pd.DataFrame(columns)

    def cross_table(self, k: int | None = None, shares: str | None = None) -> pd.DataFrame:
        """Predicted (rows) against true classes over all splits, by default at `best_k`.

        Counts, or shares of each "row", each "column" or the "total".
        """
        k = self.best_k if k is None else k
        if self.confusions is None or self.classes is None:
            raise InputError("A cross table needs classes, and this target is numeric.")
        if k not in self.ks:
            raise InputError(f"k = {k} was not scored. Use one of the values in `ks`.")
        axes = {None: None, "row": 1, "column": 0, "total": None}
        check_choice("shares", shares, axes)
        counts = self.confusions[[self.ks.index(k)]].toarray().reshape(len(self.classes), -1)
        if shares is not None:
            counts = counts / np.maximum(counts.sum(axis=axes[shares], keepdims=True), 1)
        names = (pd.Index(self.classes, name=name) for name in ("predicted", "true"))
        return pd.DataFrame(counts, *names)

    @cached_property
    def _merits(self) -> Floats:
        """Higher is better. Splits on which the score is undefined are left out."""
        return self.sign * self.scores.dropna().to_numpy()

    @property
    def _correction(self) -> float:
        return self.overlap if self.test == "corrected" else 0.0

    @property
    def _shortfall(self) -> Floats:
        if self.constraint is None or self.constraint_scores is None:
            return np.zeros(len(self.ks))
        return self.constraint.shortfall(self.constraint_scores.to_numpy())

    @property
    def _allowed(self) -> Bools:
        return statistics.winners(-self._shortfall)
