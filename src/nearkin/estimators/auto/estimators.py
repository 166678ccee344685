"""AutoKNNClassifier and AutoKNNRegressor."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np
import pandas as pd

from nearkin.core.members import Choice
from nearkin.errors import check_choice, check_number
from nearkin.estimators.auto.picking import HeldOutVotes, pick_members
from nearkin.estimators.base import NeighborClassifier, NeighborModel, NeighborRegressor
from nearkin.tables.examples import Examples


@dataclass(eq=False, repr=False)
class AutoModel(NeighborModel):
    effort: float = 1.0
    _: KW_ONLY
    guides: bool = True
    held_out_: HeldOutVotes = field(init=False)

    @property
    def view_weights_(self) -> dict[str, float]:
        """The share of the vote that each kind of view has, largest first."""
        weights = self.describe_members().groupby("view")["weight"].sum()
        return weights.sort_values(ascending=False).to_dict()

    @property
    def column_relevance_(self) -> dict[str, float]:
        """Each column's share of the change in the predictions when each in turn is shuffled."""
        return self._training_rows().relevance

    @property
    def cross_fitted_votes_(self) -> pd.DataFrame:
        """The members' vote on each training row that was scored, from views that had not seen
        it, by position in the training data. These votes chose the members, so they flatter the
        model: estimate its error by cross-validation."""
        self._fitted()
        rows = pd.Index(self.row_names_.positions[self.held_out_.rows], name="row")
        columns = getattr(self, "classes_", ["prediction"])
        return pd.DataFrame(self.held_out_.votes, rows, columns).sort_index()

    def describe_members(self) -> pd.DataFrame:
        """A row for each member: its kind of view, Minkowski order, k, bandwidth and weight."""
        return pd.DataFrame(
            [
                (m.space.name, m.space.p, m.k, getattr(m.rule, "bandwidth", np.nan), m.weight)
                for m in self.members_
            ],
            columns=["view", "p", "k", "bandwidth", "weight"],
        )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("effort", self.effort, 0.1, 100)
        check_choice("guides", self.guides, (True, False))

    def _pick_members(self, examples: Examples) -> Choice:
        return pick_members(
            examples, self.class_weights_, self.effort, self.guides, self._rng(), self.n_jobs
        )


@dataclass(eq=False, repr=False)
class AutoKNNClassifier(AutoModel, NeighborClassifier):
    """A nearest-neighbour classifier that learns its own distances, and needs no tuning.

    Parameters
    ----------
    effort : float, from 0.1 to 100
        Fitting takes about this many times as long as at 1. More effort is a little more accurate.
    guides : bool
        Whether boosted trees and small networks also score the rows, so that rows which were scored
        alike can vote. False uses distances alone, and fits several times as fast.

    See `NeighborModel` for the other parameters.

    Attributes
    ----------
    members_, view_weights_ :
        The chosen members, and the weight of each kind of view. See also `describe_members`.
    column_relevance_ : dict
    cross_fitted_votes_ : DataFrame
        They chose the members, so are no estimate of the error.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = AutoKNNClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.96
    True
    """


class AutoKNNRegressor(AutoModel, NeighborRegressor):
    """`AutoKNNClassifier` for a numeric target: it predicts a weighted mean of training targets."""
