"""What the learners of a guide predict, and how they are judged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.examples import Examples
from nearkin.views.guides.skew import LogScale
from nearkin.views.guides.view import Scorer, link


@dataclass(frozen=True, eq=False)
class Task:
    examples: Examples
    folds: Ints
    """Numbered from 0, none empty."""
    log_scale: LogScale | None = None
    """What turns sums into scores, where a number is learned on the scale of its logarithm."""
    usual_error: float | None = None
    """If given, errors far beyond it count by their size, and not by its square."""

    @property
    def classify(self) -> bool:
        return self.examples.n_classes > 0

    @cached_property
    def splits(self) -> list[tuple[Ints, Ints]]:
        """The training rows and the held-out rows of each fold."""
        numbers = range(self.folds.max() + 1)
        return [(np.flatnonzero(self.folds != n), np.flatnonzero(self.folds == n)) for n in numbers]

    @cached_property
    def weights(self) -> Floats:
        return self.examples.mass / self.examples.mass.mean()

    @cached_property
    def outcomes(self) -> Floats:
        """Rows × outputs: the target, the second of two classes, or each of more."""
        targets, n_classes = self.examples.targets[:, None], self.examples.n_classes
        if not n_classes:
            return targets
        return (targets == (np.arange(n_classes) if n_classes > 2 else 1)).astype(np.float64)

    @cached_property
    def mean(self) -> Floats:
        return np.average(self.outcomes, axis=0, weights=self.weights)

    @cached_property
    def baseline(self) -> Floats:
        """The sums that give the mean outcome. Every learner adds to them."""
        if not self.classify:
            return self.log_scale.sums(self.mean, 1e-6) if self.log_scale else self.mean
        shares = self.mean.clip(1e-6, 1 - 1e-6)
        return np.log(shares / (1 - shares) if len(shares) == 1 else shares)

    def scores(self, sums: np.ndarray) -> Floats:
        scores = link(sums + self.baseline, self.classify)
        return self.log_scale.apply(scores) if self.log_scale else scores

    def errors(self, sums: np.ndarray, rows: Ints) -> Floats:
        """The slope of each row's weighted loss along its sums."""
        errors = self.misses(sums, rows)
        if self.usual_error:
            errors = errors / np.hypot(1, errors / self.usual_error)
        return errors * self.weights[rows, None]

    def misses(self, sums: np.ndarray, rows: Ints | slice = slice(None)) -> Floats:
        """Scores less outcomes, on the scale on which they are learned."""
        scores, outcomes = self.scores(sums), self.outcomes[rows]
        return self.log_scale.errors(scores, outcomes) if self.log_scale else scores - outcomes

    def loss(self, sums: np.ndarray, rows: Ints | slice = slice(None)) -> float:
        """The mean log loss, deviance or squared error of a learner's sums on `rows`."""
        scores, outcomes = self.scores(sums), self.outcomes[rows]
        if self.usual_error:
            losses = np.hypot(1, self.misses(sums, rows)[:, 0] / self.usual_error) - 1
        elif self.log_scale:
            losses = self.log_scale.deviances(scores, outcomes)[:, 0]
        elif not self.classify:
            losses = (scores - outcomes)[:, 0] ** 2
        elif scores.shape[1] == 1:
            losses = -np.log(np.abs(1 - outcomes - scores)[:, 0] + 1e-9)
        else:
            losses = -np.log((scores * outcomes).sum(axis=1) + 1e-9)
        return float(losses @ self.weights[rows] / self.weights[rows].sum())


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """One learner, fitted without each fold."""

    scorer: Scorer
    """The mean of the fits."""
    held_out: Floats
    """Rows × outputs: each row's sums from the fit that did not see it."""
    steps: int
    """How many each fit took."""
    ran_out: bool
    """Whether it was still gaining late in its steps."""
    gains: Floats | None = None
    """Folds × features: how much trees gained by each."""
    offset: float = 0.0
    """What is added to the scorer's sums."""

    def skipping(self, at: int, count: int) -> "CrossFitted":
        """For features among which `count` more were inserted. Those get the mean gain."""
        gains = self.gains
        if gains is not None:
            gains = np.insert(gains, [at] * count, gains.mean(axis=1, keepdims=True), axis=1)
        return replace(self, scorer=self.scorer.skipping(at, count), gains=gains)
