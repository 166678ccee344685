"""AutoKNNClassifier and AutoKNNRegressor."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nearkin.arrays import Floats
from nearkin.core.adjustments import levelled
from nearkin.core.calibration import Calibration, spread_around
from nearkin.core.ensemble import Ensemble
from nearkin.core.members import Choice
from nearkin.errors import InputError, check_number, check_whole
from nearkin.estimators.auto.blas import one_blas_thread
from nearkin.estimators.auto.comparables import Shortlist
from nearkin.estimators.auto.monotonic import Directions, notify_contrary, read_directions
from nearkin.estimators.auto.periods import DatedEnsemble, with_own_period
from nearkin.estimators.auto.picking import pick_members
from nearkin.estimators.auto.trend import Trend, fit_trend
from nearkin.estimators.auto.user_learners import UserLearners, check_guides
from nearkin.estimators.auto.within import Within, read_limits, with_limited
from nearkin.estimators.base import NeighborClassifier, NeighborModel, NeighborRegressor
from nearkin.estimators.calibrating import HeldOutVotes, calibration_of
from nearkin.tables.examples import Examples
from nearkin.tables.texts import TEXT, Text, is_automatic, with_texts, without_unread_codes
from nearkin.tables.training import Training
from nearkin.views.content import Content
from nearkin.views.trend.index import TimeIndex

_EACH_OF_TWO = 0.65
"""Of the effort, for each list of a dated model."""


@dataclass(eq=False, repr=False)
class AutoModel(NeighborModel):
    effort: float = 1.0
    _: KW_ONLY
    guides: bool | Sequence[Any] = True
    text: Text = "auto"
    voters: int | None = None
    within: Within = None
    monotonic_cst: Directions = None
    held_out_: HeldOutVotes = field(init=False)
    period_calibration_: Calibration = field(init=False)

    @property
    def view_weights_(self) -> dict[str, float]:
        """The share of the vote that each kind of view has, largest first."""
        weights = self.describe_members().groupby("view")["weight"].sum()
        return weights.sort_values(ascending=False).to_dict()

    @property
    def column_relevance_(self) -> dict[str, float]:
        """Each column's share of the change in the predictions when each in turn is shuffled."""
        return self.training_rows().relevance

    @property
    def text_columns_(self) -> list[str]:
        """The columns whose text helped on held-out rows, and is therefore read."""
        encodings = (e for member in self.members_ for e in member.space.view.basis.encodings)
        read = {self.schema_.used[e.column].name for e in encodings if isinstance(e, Content)}
        return [name for name, kind in self.column_kinds_.items() if kind == TEXT and name in read]

    @property
    def cross_fitted_votes_(self) -> pd.DataFrame:
        """The members' vote on each training row that was scored, from views that had not seen
        it, by position in the training data. These votes chose the members, so they flatter the
        model: estimate its error by cross-validation."""
        self._fitted()
        if "held_out_" not in vars(self):
            raise AttributeError("There are none after an edit without a refit, or for few rows.")
        rows = pd.Index(self.row_names_.positions[self.held_out_.rows], name="row")
        columns = getattr(self, "classes_", ["prediction"])
        return pd.DataFrame(self.held_out_.votes, rows, columns).sort_index()

    @property
    def trend_(self) -> pd.Series | None:
        """The common index of time, into the future, or None. By its name, it is a "factor" on a
        target at the end of training, or an "offset" to it."""
        for view in self._fitted().adjustments:
            if isinstance(index := view.steps[-1], TimeIndex):
                column, knots = self.schema_.used[view.basis.numbers[0]], index.knots
                last = np.nanmax(self.ensemble_.examples.cells[:, view.basis.numbers[0]])
                heights = index.common - np.interp(last, knots, index.common)
                times = pd.Index([column.value(knot) for knot in knots], name=column.name)
                if index.relative:
                    return pd.Series(np.exp(heights), times, name="factor")
                return pd.Series(heights, times, name="offset")
        return None

    def describe_members(self) -> pd.DataFrame:
        """A row for each member: its kind of view, Minkowski order, k, bandwidth and weight. In a
        dated model, also whether it serves rows `within_period` of training, or the others."""
        table = pd.DataFrame(
            [
                (m.space.name, m.space.p, m.k, getattr(m.rule, "bandwidth", np.nan), m.weight)
                for m in self.members_
            ],
            columns=["view", "p", "k", "bandwidth", "weight"],
        )
        if isinstance(dated := self.ensemble_, DatedEnsemble):
            table["within_period"] = table.index >= dated.n_later
        return table

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("effort", self.effort, 0.1, 100)
        check_guides(self.guides)
        check_whole("voters", self.voters, also=[None])
        if self.within and self.voters is None:
            raise InputError("within says which rows may be comparables. Give `voters` too.")
        if self.monotonic_cst is not None and (
            self.voters or not np.array_equal(self.guides, True)
        ):
            raise InputError(
                "monotonic_cst needs our own guide, and a vote of all rows by its score. Leave out "
                "`guides` and `voters`."
            )

    def _fit(self, training: Training) -> Self:
        super()._fit(training)
        # The user's learners may read codes whose spelling was no help to ours.
        if is_automatic(self.text) and not isinstance(self.guides, Sequence):
            fitted = replace(training, schema=self.schema_, examples=self.ensemble_.examples)
            settled = without_unread_codes(fitted, self.text_columns_)
            self.schema_ = settled.schema
            self.ensemble_ = replace(self.ensemble_, examples=settled.examples)
        return self

    def _learn(self, examples: Examples) -> None:
        notify_contrary(self._wishes(examples)[1], examples, getattr(self, "classes_", None))
        trend = self._trend(examples)
        self._adopt(self._choose(examples, trend), examples)
        if "held_out_" in vars(self):
            self.calibration()  # It is cheap now, and would take new fits after an edit.
        if examples.time_column is None or not self._has_two_lists(examples):
            return
        choice = self._choose(examples, trend, own_period=True)
        within = Ensemble.of(choice, replace(examples, time=None), self.class_weights_)
        source = choice.attributes.get("held_out_")
        self.period_calibration_ = calibration_of(within, source, self._rng, self.n_jobs)
        self.ensemble_ = with_own_period(self.ensemble_, within, examples.time_column)

    def _calibrated(self, answers: Floats, cells: Floats, coverage: float) -> np.ndarray:
        covered = super()._calibrated(answers, cells, coverage)
        own, rows = getattr(self, "period_calibration_", None), self.ensemble_.gate(cells) == 1
        if own and own.allows(coverage) and rows.any():
            covered[rows] = own.cover(answers[rows], cells[rows], coverage)
        if adjustments := self.ensemble_.adjustments:
            # Voters cannot be adjusted to a query with no cell, or with no date for a trend.
            dates = [v.basis.numbers[0] for v in adjustments if isinstance(v.steps[-1], TimeIndex)]
            rows = np.isnan(cells[:, dates]).any(axis=1) | np.isnan(cells).all(axis=1)
            covered[rows] = spread_around(answers[rows, :1], self.ensemble_.examples, coverage)
        return covered

    def _recast(self, training: Training) -> Training:
        return with_limited(with_texts(training, self.text, self.categorical), self.within)

    def _pick_members(self, examples: Examples) -> Choice:
        return self._choose(examples, self._trend(examples))

    def _has_two_lists(self, examples: Examples) -> bool:
        """Two would be twice the `voters`, and mixing them by date could undo its direction."""
        column, directions = examples.time_column, self._wishes(examples)[1]
        return column is not None and not self.voters and column not in directions

    def _wishes(self, examples: Examples) -> tuple[Shortlist | None, dict[int, int]]:
        limits = read_limits(self.within, self.schema_, examples)
        shortlist = Shortlist(self.voters, limits) if self.voters else None
        return shortlist, read_directions(self.monotonic_cst, self.schema_, examples)

    def _trend(self, examples: Examples) -> Trend | None:
        column, directions = examples.time_column, self._wishes(examples)[1]
        if examples.n_classes or column is None:
            return None
        with one_blas_thread():
            return fit_trend(examples, column, bool(self.guides), directions, self._rng())

    def _choose(self, examples: Examples, trend: Trend | None, own_period: bool = False) -> Choice:
        """With `own_period`, the members for dates like the examples' own, as if they had none."""
        effort = max(self.effort * (_EACH_OF_TWO if self._has_two_lists(examples) else 1), 0.1)
        examples = replace(examples, time=None) if own_period else examples
        rng = self._rng().spawn(1)[0] if own_period else self._rng()
        guides: Any = self.guides
        if isinstance(guides, Sequence):
            guides = UserLearners(guides, self.schema_, getattr(self, "classes_", None))
        settings = self.class_weights_, effort, guides, rng, self.n_jobs, *self._wishes(examples)
        if trend is None:
            return pick_members(examples, *settings)
        choice = pick_members(levelled(examples, [trend.view]), *settings)
        if held_out := choice.attributes.get("held_out_"):
            choice.attributes["held_out_"] = trend.restored(held_out, examples)
        return replace(choice, adjustments=(trend.view, *choice.adjustments))


@dataclass(eq=False, repr=False)
class AutoKNNClassifier(AutoModel, NeighborClassifier):
    """A nearest-neighbour classifier that learns its own distances, and needs no tuning.

    Parameters
    ----------
    effort : float, from 0.1 to 100
        Fitting takes about this many times as long as at 1. More effort is a little more accurate.
    guides : bool, or a list of scikit-learn estimators
        Whether boosted trees and small networks also score the rows, so that rows which were scored
        alike can vote. False uses distances alone, and fits several times as fast. Estimators
        are fitted on the same folds, and get as much say in the score as they earn there.
    text : "auto", None, or names or positions
        The columns to read as text. Each is used only if it helps on held-out rows.
    voters : int or None
        The whole vote rests on this many rows, or more only where they tie. For a number, each is
        adjusted for how it differs from the query.
    within : dict or None
        With `voters`, who may vote: `{"district": 0, "area": 30, "sold": "365 days",
        ("lat", "lon"): "2 km"}`. Where too few may, the nearest others fill in.
    monotonic_cst : dict, a value for each column, or None
        1 or -1 for a column with which the number, or the last of two classes, may only rise or
        fall. The voters are then chosen by the guide's score alone.

    See `NeighborModel` for the other parameters.

    Attributes
    ----------
    members_, view_weights_ :
        The chosen members, and the weight of each kind of view. See also `describe_members`.
    column_relevance_ : dict
    text_columns_ : list
    voters_cost_ : float
        With `voters`, the share by which the held-out RMSE or Brier score exceeds the default's.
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
