"""One prediction, traced to the training rows that made it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.adjustments import by_column, in_all
from nearkin.core.eligibility import eligible
from nearkin.core.indexes import Queries
from nearkin.explain.changes import Changes, find_changes
from nearkin.explain.familiarity import Unfamiliarity
from nearkin.explain.reasons import Reasons, find_reasons
from nearkin.explain.training_rows import TrainingRows

COVERAGE = 0.9

Intervals = Callable[[Queries, float], Floats | None]
"""For some queries, at a coverage; None if the model has too few rows to tell."""

_RIVALS = 3
_MOST_TIED = 1000
_MINOR = 0.1


@dataclass(frozen=True, eq=False)
class RowVote:
    """The weights behind one prediction, before class weights."""

    rows: Ints
    """Rows of `TrainingRows.examples`, in ascending order."""
    weights: Floats
    prior_weight: float
    """Spread over all rows by mass, on top of `weights`."""

    @classmethod
    def of(cls, weights: csr_array, query: int, prior_weight: float) -> "RowVote":
        own = slice(*weights.indptr[query : query + 2])
        return cls(weights.indices[own].astype(np.int64), weights.data[own].copy(), prior_weight)


@dataclass(frozen=True, eq=False)
class Query:
    name: str
    cells: Floats
    unseen: dict[int, str] = field(default_factory=dict)
    """The text of each cell that holds a new category."""
    origin: str = ""
    """Where the row is in its file, if it came from one."""


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """The figures behind an `Explanation`. Its methods take and give rows of `training`."""

    training: TrainingRows
    query: Query
    values: Floats
    """The class probabilities; for regression, the prediction alone."""
    kept_vote: RowVote | None
    """None for a vote too large to keep for every row of a batch. It is then taken again."""
    quantile: float
    intervals: Intervals
    fixed: Any = ()
    """The columns that `turning` must leave alone."""

    @property
    def prediction(self) -> Any:
        classes = self.training.classes
        return float(self.values[0]) if classes is None else classes[self.winner]

    @property
    def probabilities(self) -> pd.Series | None:
        """By class; None for regression."""
        classes = self.training.classes
        return None if classes is None else pd.Series(self.values, classes, name="probability")

    @property
    def rows(self) -> Ints:
        """Every row with a weight, heaviest first, as positions in what was given to `fit`."""
        return self.training.names.positions[self.weighted_rows()[0]]

    @property
    def weights(self) -> Floats:
        """The weight of each of `rows`. They sum to 1."""
        return self.weighted_rows()[1]

    @property
    def adjustments(self) -> Floats:
        """What each of `rows` adds to its target, for how it differs from the explained row."""
        return self.adjustments_of(self.weighted_rows()[0])

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """As `predict_interval` gives it; None for classes, or with too few training rows."""
        if self.training.classes is not None:
            return None
        ends = self.intervals(self._asked, COVERAGE)
        return None if ends is None else (float(ends[0, 0]), float(ends[0, 1]))

    @property
    def unfamiliar(self) -> bool:
        return bool(self.unfamiliarity.unfamiliar[0])

    @property
    def changed_by_class_weight(self) -> bool:
        """Whether the rows alone would not have given this class."""
        factors = self.training.ensemble.class_weights
        if factors is None or self.threshold is not None:
            return False
        shares = self.plain_shares
        level_or_ahead = shares >= shares[self.winner] - 1e-9
        return bool((factors[level_or_ahead] < factors[self.winner]).any())

    @property
    def baseline(self) -> float:
        """Where `reasons` start: the mean answer for a sample of training rows."""
        return float(self.column_reasons.baselines[0])

    @property
    def winner(self) -> int:
        policy = self.training.policy
        return int(policy.choose(self.values) if policy else self.values.argmax())

    @property
    def subject(self) -> int:
        """The class whose probability the reasons account for: a threshold's, or the predicted."""
        policy = self.training.policy
        return policy.sought if policy and policy.threshold is not None else self.winner

    @property
    def threshold(self) -> float | None:
        """The probability of `subject` from which it is predicted, if the model has one."""
        return self.training.policy.threshold if self.training.policy else None

    @property
    def vote(self) -> RowVote:
        if self.kept_vote is not None:
            return self.kept_vote
        (run,) = self.training.ensemble.row_weights(self._asked, 1)
        return RowVote.of(run.neighbors, 0, run.prior_weight[0])

    @cached_property
    def plain_shares(self) -> Floats:
        """Each class's share of the vote before class weights."""
        vote, examples = self.vote, self.training.examples
        voted = np.bincount(examples.targets[vote.rows], vote.weights, examples.n_classes)
        shares = voted + vote.prior_weight * self.training.ensemble.prior()[0]
        return shares / shares.sum()

    @cached_property
    def unfamiliarity(self) -> Unfamiliarity:
        familiarity = self.training.profile.familiarity
        return familiarity.assess(self.query.cells[None, :], self.quantile, None, self.training.new)

    @cached_property
    def turning(self) -> Changes:
        return find_changes(self.training, self.query.cells, self.values, self.fixed)

    @cached_property
    def column_reasons(self) -> Reasons:
        cells, values = self.query.cells[None, :], self.values[None, :]
        return find_reasons(self.training, cells, values, np.array([self.subject]))

    @cached_property
    def importance(self) -> Floats:
        """Each column's share of this row's reasons and of the model's relevance, averaged. A value
        that is typical is no reason, though the model may well choose voters by it."""
        profile, sizes = self.training.profile, np.abs(self.column_reasons.contributions[0] / 2)
        return (sizes / (sizes.sum() or 1.0) + profile.relevance + 1e-9) / 2 * profile.consulted

    @property
    def leading_columns(self) -> list[int]:
        """Those that the model uses, the most important first."""
        order = np.argsort(-self.importance, kind="stable")
        return order[: np.count_nonzero(self.importance)].tolist()

    @property
    def main_columns(self) -> list[int]:
        """The leading columns that are worth a reader's first minute."""
        least = _MINOR * self.importance.max(initial=0)
        return [j for j in self.leading_columns if self.importance[j] >= least]

    def given(self, j: int) -> Any:
        """The query's value in a column; a new category as it was typed."""
        return self.query.unseen.get(j, self.training.value(j, self.query.cells[j]))

    def adjustments_of(self, rows: Ints, measure: Callable[..., Floats] = in_all) -> Floats:
        """What each row adds to its target in the vote on the query."""
        training, voters = self.training, self.training.examples.take(rows)
        return measure(training.ensemble.adjustments, self.query.cells, voters, training.new)

    def adjustments_by_column(self, rows: Ints) -> Floats:
        return self.adjustments_of(rows, by_column)

    def eligible(self, rows: Ints) -> Bools:
        """False for a row that only filled in, because too few met the model's `within`."""
        return eligible(self.training.limits, self.query.cells, self.training.examples.cells[rows])

    def outcome_without(self, rows: Ints) -> Floats:
        """The part of `values` that is owed to all other rows."""
        weights, targets = self.weights_of(rows), self.training.examples.targets[rows]
        if self.training.classes is None:
            return self.values - weights @ (targets + self.adjustments_of(rows))
        return np.maximum(self.values - np.bincount(targets, weights, len(self.values)), 0.0)

    def voters(self) -> tuple[Ints, Floats]:
        """The rows that voted as neighbours, heaviest first, with their whole weights."""
        vote = self.vote
        return self._ranked(vote, vote.rows, vote.weights)

    def weighted_rows(self) -> tuple[Ints, Floats]:
        """Not cached: with smoothing it is as long as the training table."""
        vote, n_rows = self.vote, len(self.training.examples)
        if not vote.prior_weight:
            return self._ranked(vote, vote.rows, vote.weights)
        weights = np.zeros(n_rows)
        weights[vote.rows] = vote.weights
        return self._ranked(vote, np.arange(n_rows), weights)

    def weights_of(self, rows: Ints) -> Floats:
        vote = self.vote
        places = np.searchsorted(vote.rows, rows)
        voted = np.append(vote.rows, -1)[places] == rows
        return self._whole(vote, rows, np.append(vote.weights, 0)[places] * voted)

    @cached_property
    def rivals(self) -> Ints:
        """The heaviest voters of other classes and then, to make up their number, the nearest."""
        targets = self.training.examples.targets[self.heaviest]
        opposed = self.heaviest[self._opposed(targets)][:_RIVALS]
        if len(opposed) == _RIVALS or len(self.values) == 1 or np.isnan(self.query.cells).all():
            return opposed
        profile, new = self.training.profile, self.training.new
        nearest = profile.nearest_of_other_classes(self.query.cells, self.winner, _RIVALS, new)
        return np.array(list(dict.fromkeys([*opposed, *nearest]))[:_RIVALS], dtype=np.int64)

    @cached_property
    def heaviest(self) -> Ints:
        """The leading voters of either side, by weight; of equal weights, the nearest."""
        (rows, weights), examples = self.voters(), self.training.examples
        opposed = self._opposed(examples.targets[rows])
        kept = np.where(opposed, opposed.cumsum(), (~opposed).cumsum()) <= _MOST_TIED
        rows, weights = rows[kept], weights[kept].round(12)
        if (weights[1:] == weights[:-1]).any():
            profile, new = self.training.profile, self.training.new
            distances = profile.distances(self.query.cells, examples, rows, new)
            return rows[np.lexsort((distances, -weights))]
        return rows

    @property
    def _asked(self) -> Queries:
        return Queries(self.query.cells[None, :], new=self.training.new)

    def _whole(self, vote: RowVote, rows: Ints, as_neighbors: Floats) -> Floats:
        """These rows' weights as neighbours, with smoothing and class weights."""
        examples, factors = self.training.examples, self.training.ensemble.class_weights
        weights = as_neighbors + examples.mass[rows] * (vote.prior_weight / examples.total_mass)
        return weights if factors is None else weights * factors[examples.targets[rows]]

    def _ranked(self, vote: RowVote, rows: Ints, as_neighbors: Floats) -> tuple[Ints, Floats]:
        weights = self._whole(vote, rows, as_neighbors)
        order = np.lexsort((self.training.names.positions[rows], -weights))
        order = order[: np.count_nonzero(weights)]
        return rows[order], weights[order]

    def _opposed(self, targets: np.ndarray) -> np.ndarray:
        return (targets != self.winner) & (self.training.classes is not None)
