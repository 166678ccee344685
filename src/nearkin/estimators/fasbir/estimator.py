"""FASBIR: an ensemble of kNN members that differ in columns, rows, distance and k."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.core.members import Choice, Member, Space
from nearkin.errors import InputError, check_choice, check_number, check_whole, is_whole
from nearkin.estimators.base import NeighborClassifier
from nearkin.estimators.fasbir.votes import Vote, tally
from nearkin.rules import Closeness, Rank, Rule, Uniform
from nearkin.tables.examples import Examples
from nearkin.views.basis import Basis, fit_basis
from nearkin.views.gain import CRITERIA, information_gains
from nearkin.views.view import Select, View

NeighborCount = int | tuple[int, int]

# In the published order: votes 1 to 6.
VOTES: dict[str, tuple[Rule, str]] = {
    "majority": (Uniform(), "winner"),
    "majority_rank": (Rank(), "winner"),
    "majority_distance": (Closeness(), "winner"),
    "sum": (Uniform(), "sums"),
    "sum_rank": (Rank(), "sums"),
    "sum_distance": (Closeness(), "sums"),
}


@dataclass(eq=False, repr=False)
class FASBIRClassifier(NeighborClassifier):
    """Filtered attribute subspaces, bagging and injected randomness (Zhou and Yu, 2005).

    Parameters
    ----------
    n_estimators : int
    n_neighbors : int or (low, high)
        With a range, each member draws its own k: odd for an even number of classes and even for
        an odd number, where the range allows.
    voting : str
        "majority", "majority_rank", "majority_distance", "sum", "sum_rank" or "sum_distance".
    gain_threshold : float
        Keep the columns whose gain is at least this times the mean gain. 0 keeps all.
    criterion : "entropy" or "gini"
    max_features : float
        The share of the kept columns that each member gets. 1 gives all.
    bootstrap : bool
    p : float or several
        The Minkowski order, or the orders from which each member draws one.

    See `NeighborModel` for the other parameters.

    Attributes
    ----------
    gains_ : dict
        Each column's information gain.
    kept_columns_ : list
        The columns that passed the filter.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = FASBIRClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.93
    True
    """

    n_estimators: int = 100
    _: KW_ONLY
    n_neighbors: NeighborCount = 5
    voting: str = "sum_rank"
    gain_threshold: float = 0.33
    criterion: str = "entropy"
    max_features: float = 0.5
    bootstrap: bool = True
    p: float | Sequence[float] = (1, 2, 3)
    scale: str | None = "minmax"
    encode: str = "vdm"

    def describe_members(self) -> pd.DataFrame:
        """A row for each member: its columns, Minkowski order, k and distinct training rows."""
        n_rows = len(self._fitted().examples)
        return pd.DataFrame(
            {
                "columns": self._names(columns),
                "p": member.space.p,
                "k": member.k,
                "rows": n_rows if (n := member.space.counts) is None else np.count_nonzero(n),
            }
            for member, columns in zip(self.members_, self.member_columns_, strict=True)
        )

    def predict_proba_each(self, X: Any, settings: Sequence[tuple[str, NeighborCount]]) -> Floats:
        """Settings × rows × classes: what each (voting, n_neighbors) would give, had it been
        set before `fit`. One search of each member serves them all."""
        queries = self._queries(X)
        for voting, n_neighbors in settings:
            _check_vote(voting, n_neighbors)
        votes = [Vote(*VOTES[voting], self._ks(self.k_draws_, k)) for voting, k in settings]
        largest = np.max([vote.ks for vote in votes], axis=0).tolist()
        widest = [Member(m.space, m.rule, k) for m, k in zip(self.members_, largest, strict=True)]
        blocks = [
            tally(votes, [found[member.space] for member in widest], background)
            for _, found, background in self.ensemble_.blocks(widest, queries, self.n_jobs)
        ]
        return np.concatenate(blocks, axis=1)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_whole("n_estimators", self.n_estimators)
        _check_vote(self.voting, self.n_neighbors)
        check_number("gain_threshold", self.gain_threshold, 0)
        check_choice("criterion", self.criterion, CRITERIA)
        check_number("max_features", self.max_features, 0, 1)
        check_choice("bootstrap", self.bootstrap, (True, False))
        for order in self._orders() or [self.p]:
            check_number("p", order, 1)

    def _orders(self) -> list[Any]:
        return np.ravel(self.p).tolist()

    def _pick_members(self, examples: Examples) -> Choice:
        gains = information_gains(examples, self.criterion)
        kept = self._filter(gains)
        basis = fit_basis(examples, scale=self.scale, encode=self.encode, columns=kept)
        # Each kind of draw has its own stream, so that switching one off leaves the others alone.
        column_rng, row_rng, order_rng, k_rng = self._rng().spawn(4)
        size = max(int(self.max_features * len(kept) + 0.5), 1)
        subspaces = column_rng.permuted(np.tile(kept, (self.n_estimators, 1)), axis=1)[:, :size]
        orders = order_rng.choice(self._orders(), self.n_estimators).astype(float).tolist()
        spaces = [
            Space(view, p=p, counts=self._draw_rows(len(examples), row_rng))
            for view, p in zip(_views(basis, subspaces), orders, strict=True)
        ]
        k_draws = k_rng.random(self.n_estimators)
        gain_of = dict(zip(self.schema_.positions.tolist(), gains.tolist(), strict=True))
        attributes = {
            "gains_": {name: gain_of.get(j, 0.0) for j, name in enumerate(self.schema_.names)},
            "kept_columns_": self._names(kept),
            "member_columns_": subspaces.copy(),
            "k_draws_": k_draws,
        }
        rule, combine = VOTES[self.voting]
        ks = self._ks(k_draws, self.n_neighbors).tolist()
        members = tuple(
            Member(s, rule, k, combine=combine) for s, k in zip(spaces, ks, strict=True)
        )
        return Choice(members, attributes=attributes)

    def _filter(self, gains: Floats) -> Ints:
        """The best column always passes."""
        if not len(gains):
            return np.arange(0)
        bar = min(self.gain_threshold * gains.mean(), gains.max())
        return np.flatnonzero(gains >= bar * (1 - 1e-9))

    def _draw_rows(self, n_rows: int, rng: np.random.Generator) -> np.ndarray | None:
        if not self.bootstrap:
            return None
        return np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows).astype(np.uint8)

    def _ks(self, k_draws: Floats, n_neighbors: NeighborCount) -> Ints:
        low, high = _k_range(n_neighbors)
        wanted_parity = 1 - len(self.classes_) % 2
        choices = range(low + (low % 2 != wanted_parity), high + 1, 2) or range(low, high + 1)
        return choices.start + choices.step * (k_draws * len(choices)).astype(np.int64)

    def _names(self, columns: Ints) -> list[str]:
        return [self.schema_.names[j] for j in np.sort(self.schema_.positions[columns])]


def _views(basis: Basis, subspaces: Ints) -> list[View]:
    """A view for each row of columns. A column comes or goes with all of its coordinates."""
    if not subspaces.size:
        return [View(basis)] * len(subspaces)
    chosen = np.zeros((len(subspaces), basis.sources.max() + 1), dtype=bool)
    np.put_along_axis(chosen, subspaces, True, axis=1)
    return [View(basis, (Select(row.nonzero()[0]),)) for row in chosen[:, basis.sources]]


def _k_range(n_neighbors: Any) -> tuple[int, int]:
    ends = tuple(n_neighbors) if isinstance(n_neighbors, tuple | list) else (n_neighbors,) * 2
    if len(ends) != 2 or not all(map(is_whole, ends)) or ends[0] > ends[1]:
        raise InputError(
            f"n_neighbors={n_neighbors!r} is not valid. Use a whole number of at least 1, or a "
            "range such as (1, 9)."
        )
    return int(ends[0]), int(ends[1])


def _check_vote(voting: str, n_neighbors: NeighborCount) -> None:
    check_choice("voting", voting, VOTES)
    _k_range(n_neighbors)
