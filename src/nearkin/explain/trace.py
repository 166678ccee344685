"""One prediction, traced to the training rows that made it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Queries
from nearkin.explain.familiarity import Unfamiliarity
from nearkin.explain.reasons import Reasons, find_reasons
from nearkin.explain.similarity import ColumnSimilarity
from nearkin.explain.training_rows import TrainingRows
from nearkin.explain.vote_parts import VotePart, vote_parts

_RIVALS = 3
_SUPPORTERS = 10
_MOST_TIED = 1000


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
    def unfamiliar(self) -> bool:
        return bool(self.unfamiliarity.unfamiliar[0])

    @property
    def changed_by_class_weight(self) -> bool:
        """Whether the rows alone would not have given this class."""
        factors = self.training.ensemble.class_weights
        if factors is None:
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
        return int(self.values.argmax())

    @property
    def vote(self) -> RowVote:
        if self.kept_vote is not None:
            return self.kept_vote
        asked = Queries(self.query.cells[None, :], new=self.training.new)
        (run,) = self.training.ensemble.row_weights(asked, 1)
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
    def column_reasons(self) -> Reasons:
        cells, values = self.query.cells[None, :], self.values[None, :]
        return find_reasons(self.training, cells, values, values.argmax(axis=1))

    @cached_property
    def parts(self) -> list[VotePart]:
        return vote_parts(self.training, self.query.cells)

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

    @property
    def supporters(self) -> Ints:
        """The heaviest voters of the predicted class; for regression, the heaviest voters."""
        return self._heaviest[0]

    @cached_property
    def rivals(self) -> Ints:
        """The heaviest voters of other classes and then, to make up their number, the nearest."""
        opposed = self._heaviest[1]
        if len(opposed) == _RIVALS or len(self.values) == 1 or np.isnan(self.query.cells).all():
            return opposed
        profile, new = self.training.profile, self.training.new
        nearest = profile.nearest_of_other_classes(self.query.cells, self.winner, _RIVALS, new)
        return np.array(list(dict.fromkeys([*opposed, *nearest]))[:_RIVALS], dtype=np.int64)

    @cached_property
    def similarity(self) -> ColumnSimilarity:
        profile, supporters = self.training.profile, self.supporters
        typical = profile.typical
        others = self._opposed(typical.targets)
        others |= not others.any()
        rows = np.concatenate([self.training.examples.cells[supporters], typical.cells[others]])
        apart = profile.differences(self.query.cells, rows, self.training.new)
        near, far, mass = apart[: len(supporters)], apart[len(supporters) :], typical.mass[others]
        # Each supporter counts alike, so that a reader can check this against the rows shown.
        to_supporters = near.mean(axis=0) if len(near) else np.full(apart.shape[1], np.nan)
        return ColumnSimilarity(to_supporters, (mass / mass.sum()) @ far, profile.influence)

    @cached_property
    def _heaviest(self) -> tuple[Ints, Ints]:
        """Voters for the prediction and against it; of those with equal weights, the nearest.

        Of a vote in parts, they are those that the parts list."""
        if self.parts:
            rows = pd.unique(np.concatenate([part.listed for part in self.parts]))
            opposed = self._opposed(self.training.examples.targets[rows])
            return rows[~opposed], rows[opposed][:_RIVALS]
        (rows, weights), examples = self.voters(), self.training.examples
        opposed = self._opposed(examples.targets[rows])
        kept = np.where(opposed, opposed.cumsum(), (~opposed).cumsum()) <= _MOST_TIED
        rows, weights, opposed = rows[kept], weights[kept].round(12), opposed[kept]
        if (weights[1:] == weights[:-1]).any():
            profile, new = self.training.profile, self.training.new
            distances = profile.distances(self.query.cells, examples, rows, new)
            order = np.lexsort((distances, -weights))
            rows, opposed = rows[order], opposed[order]
        return rows[~opposed][:_SUPPORTERS], rows[opposed][:_RIVALS]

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
