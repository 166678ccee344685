"""A model without a target is one member that is searched, and never asked to vote."""

from typing import Any, Self

import numpy as np
import pandas as pd

from nearkin.arrays import Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Member, Space
from nearkin.errors import check_whole
from nearkin.estimators.table_estimator import TableEstimator
from nearkin.rules import Uniform
from nearkin.tables.frames import as_rows, as_table
from nearkin.tables.training import Training, read_training


class UnsupervisedModel(TableEstimator):
    n_neighbors: int

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a table as it is. `y` is ignored."""
        self._check_parameters()
        no_targets = np.zeros(len(as_table(X).data))
        training = self._recast(read_training(X, no_targets, None, self.categorical, False))
        training.describe_input_on(self)
        self.schema_, self.row_names_ = training.schema, training.names
        member = Member(self._space(training), Uniform(), self.n_neighbors)
        self.ensemble_ = Ensemble((member,), training.examples, None)
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_whole("n_neighbors", self.n_neighbors)

    def _space(self, training: Training) -> Space:
        raise NotImplementedError

    def _rows(self, X: Any) -> Queries:
        """New rows or, for X=None, the training rows in the order given."""
        if X is None:
            return Queries(self._fitted().examples.cells[np.argsort(self.row_names_.positions)])
        return self._queries(as_rows(X))

    def _named(self, rows: Ints, /, **figures: Any) -> pd.DataFrame:
        """`figures`, then these rows of the examples by their positions, names and values."""
        frame = self.training_rows().frame(rows, **figures).drop(columns="label")
        return frame.rename(columns={"label (column)": "label"})
