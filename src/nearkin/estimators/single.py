"""Estimators with one member, whose k can be varied or chosen without another search."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Choice, Member
from nearkin.errors import InputError, check_whole
from nearkin.estimators.base import NeighborModel
from nearkin.estimators.left_out import left_out
from nearkin.tables.examples import Examples
from nearkin.tables.wild import tame_targets
from nearkin.views.vectors import vector_columns

_MOST_SCORED_ROWS = 4000
_LARGEST_AUTO_K = 100


class SingleMemberModel(NeighborModel):
    n_neighbors: int | str
    encode: str

    def _member(self, examples: Examples) -> Member:
        """With any k, which is set afterwards."""
        raise NotImplementedError

    def _member_sees_labels(self, examples: Examples) -> bool:
        n_categorical = int(np.count_nonzero(examples.levels)) - len(vector_columns(examples))
        return self.encode == "vdm" and n_categorical > 0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_whole("n_neighbors", self.n_neighbors, also=["auto"])

    def _learns_from_labels(self) -> bool:
        return self.n_neighbors == "auto" or self._member_sees_labels(self.ensemble_.examples)

    def _pick_members(self, examples: Examples) -> Choice:
        member = self._member(examples)
        k = self._best_k(examples, member) if self.n_neighbors == "auto" else int(self.n_neighbors)
        return Choice((replace(member, k=k),), attributes={"n_neighbors_": k})

    def predict_each_k(self, X: Any, ks: Iterable[int]) -> Floats:
        """What each k would give, from one search. X=None is leave-one-out.

        Returns ks × rows × classes probabilities or, for regression, ks × rows predictions.
        """
        listed = list(ks)
        if not listed:
            raise InputError("ks is empty. Give at least one value of k.")
        for k in listed:
            check_whole("k", k)
        wanted = np.array(listed, dtype=np.int64)
        values = self._answer(X, lambda e, queries: e.predict_each_k(wanted, queries, self.n_jobs))
        return values if is_classifier(self) else values[..., 0]

    def _best_k(self, examples: Examples, member: Member) -> int:
        """The k with the least leave-one-out error; among equals, the least squared error."""
        if len(examples) < 3:
            return 1
        largest = min(len(examples) - 1, max(30, int(len(examples) ** 0.5)), _LARGEST_AUTO_K)
        ks = np.arange(1, largest + 1)
        rows = examples.sample(_MOST_SCORED_ROWS, self._rng())

        def ask(ensemble: Ensemble, queries: Queries) -> Floats:
            return ensemble.predict_each_k(ks, queries, self.n_jobs)

        examples = tame_targets(examples)
        relearns = self._member_sees_labels(examples) or examples.rows_are_related
        pick = (lambda seen: Choice((self._member(seen),))) if relearns else None
        ensemble = Ensemble((member,), examples, self.class_weights_)
        values = left_out(ensemble, rows, pick, ask, self._rng())
        return int(ks[self._ranked(values, examples.targets[rows], examples.mass[rows])[0]])

    def _ranked(self, values: Floats, targets: np.ndarray, mass: Floats) -> Ints:
        if self.class_weights_ is None:
            errors = (values[..., 0] - targets) / (np.ptp(targets) or 1.0)
            return np.argsort(errors**2 @ mass, kind="stable")
        cost = mass * self.class_weights_[targets]
        right = values[:, np.arange(len(targets)), targets]
        top = values == values.max(axis=2, keepdims=True)
        # A vote that only a class's name could settle counts as a draw.
        credit = top[:, np.arange(len(targets)), targets] / top.sum(axis=2)
        brier = np.einsum("kqc,kqc->kq", values, values) - 2 * right
        return np.lexsort((brier @ cost, np.round((1 - credit) @ cost / (cost.sum() or 1.0), 12)))
