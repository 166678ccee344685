"""What every estimator has, with a target or without: columns, named rows and members."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from nearkin.arrays import Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Member
from nearkin.errors import InputError, check_choice, check_whole, is_whole
from nearkin.explain.training_rows import TrainingRows
from nearkin.search import thread_count
from nearkin.tables.dataclass_estimator import DataclassEstimator
from nearkin.tables.provenance import Provenance
from nearkin.tables.schema import Categorical, Schema
from nearkin.tables.training import RowNames, Training
from nearkin.views.encodings import ENCODINGS
from nearkin.views.scaling import SCALES


@dataclass(eq=False, repr=False, kw_only=True)
class TableEstimator(DataclassEstimator):
    """Estimators are dataclasses, so that each parameter is written once, where it applies."""

    categorical: Categorical = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0

    schema_: Schema = field(init=False)
    ensemble_: Ensemble = field(init=False)
    row_names_: RowNames = field(init=False)
    provenance_: Provenance = field(init=False)

    def _check_parameters(self) -> None:
        """Refuse a bad parameter. Subclasses extend this."""
        for name, valid in (("scale", SCALES), ("encode", ENCODINGS)):
            if hasattr(self, name):
                check_choice(name, getattr(self, name), valid)
        thread_count(self.n_jobs)
        if not isinstance(self.random_state, np.random.RandomState):
            check_whole("random_state", self.random_state, at_least=0, also=[None])

    def _recast(self, training: Training) -> Training:
        """A family may read some columns in its own way."""
        return training

    @property
    def members_(self) -> tuple[Member, ...]:
        return self._fitted().members

    @property
    def column_kinds_(self) -> dict[str, str]:
        """Each column's kind ("number", "date", "category", "text" or "vector"), in the order given
        to `fit`."""
        self._fitted()
        return {column.name: column.shown_kind for column in self.schema_.columns}

    def name_rows(
        self,
        numbers: Sequence[int] | Ints | None = None,
        ids: Any = None,
        id_name: str | None = None,
        target_name: str | None = None,
    ) -> Self:
        """Attach source row numbers and identifiers, one for each row given to `fit`.

        They are for display, and never affect a prediction. A pandas index serves by default.
        """
        self._fitted()
        names = self.row_names_
        for given in (numbers, ids):
            if given is not None and len(given) != names.n_given:
                raise InputError(f"Got {len(given):,} names for {names.n_given:,} training rows.")
        if numbers is not None:
            numbered = np.asarray(numbers, dtype=np.int64)[names.positions]
            names = replace(names, numbers=numbered, ids=None, id_name=None)
        if ids is not None:
            names = names.with_ids(ids, id_name or "id")
        self.row_names_ = replace(names, target_name=target_name or names.target_name)
        return self

    def training_rows(self) -> TrainingRows:
        ensemble, classes = self._fitted(), getattr(self, "classes_", None)
        name = type(self).__name__
        return TrainingRows(self.schema_, ensemble, self.row_names_, classes, name, self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return "ensemble_" in vars(self)

    def _fitted(self) -> Ensemble:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.ensemble_

    def _rng(self) -> np.random.Generator:
        return generator(self.random_state)

    def _queries(self, X: Any) -> Queries:
        self._fitted()
        return Queries.of(self.schema_, X, type(self).__name__)


def generator(random_state: int | np.random.RandomState | None) -> np.random.Generator:
    if not is_whole(random_state, at_least=0):
        random_state = check_random_state(random_state).randint(2**31)
    return np.random.default_rng(random_state)
