"""What all estimators with a target share. A family only says how it picks its members."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier

from nearkin.arrays import Bools, Floats
from nearkin.core.calibration import Calibration, check_coverage
from nearkin.core.decisions import Policy, Threshold, read_policy, sought_class
from nearkin.core.ensemble import Ensemble
from nearkin.core.forecasts import forecasts
from nearkin.core.indexes import Queries
from nearkin.core.members import Choice
from nearkin.core.ranking import has_many_classes, likeliest
from nearkin.errors import InputError, check_whole, is_whole
from nearkin.estimators.calibrating import calibration_of
from nearkin.estimators.editing import EditableRows
from nearkin.estimators.left_out import Ask, Pick, left_out
from nearkin.estimators.table_estimator import TableEstimator
from nearkin.explain import disputes, explaining
from nearkin.explain.explanation import Explanation
from nearkin.explain.familiarity import DEFAULT_QUANTILE
from nearkin.explain.trace import Intervals
from nearkin.explain.training_rows import TrainingRows
from nearkin.limits import MAX_CLASSES
from nearkin.tables.examples import Examples
from nearkin.tables.targets import class_factors
from nearkin.tables.training import Training, read_training


class NeighborModel(EditableRows, TableEstimator):
    """A weighted list of members over one set of training rows.

    Parameters that estimators share, where they apply:

    scale : "standard", "minmax", "rank" or None
        How numbers are put on a common scale.
    encode : "vdm" or "onehot"
        How categories become coordinates.
    categorical : names, positions or a mask
        Columns to treat as categories although they hold numbers.
    class_weight : dict, "balanced" or None
        Multiplies the final class scores before they are normalised.
    threshold : float, {class: float} or None
        Of two classes, the sought one is predicted from this probability. Unless it is named, that
        is the more heavily weighted, or else the rarer. Setting this needs no new fit.
    n_jobs : int or None
        Threads. None uses the cores that this process may use.
    random_state : int, RandomState or None
    """

    # Under metadata routing, groups and time that are meant for the folds reach the model too.
    __metadata_request__fit: ClassVar = {"groups": True, "time": True}

    class_weights_: Floats | None
    calibration_: Calibration
    parameters_: dict[str, Any]

    def _pick_members(self, examples: Examples) -> Choice:
        """Learn from `examples` alone, and change nothing: cross-fitting calls this too."""
        raise NotImplementedError

    def _learns_from_labels(self) -> bool:
        """Whether the members depend on labels, so that leave-one-out must cross-fit."""
        return True

    def _most_classes(self) -> int:
        return MAX_CLASSES

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Learn from a table and its targets.

        Each of the last three is a value for each row, or the name of a column of X. A column of
        weights or groups is not learned from, nor needed to predict; a column of time is.

        sample_weight :
            Relative: zero removes a row, and the rest are rescaled to a mean of 1.
        groups :
            Marks rows that belong together, such as a patient's visits. Whatever the model tunes,
            it tunes for groups that it has not seen.
        time :
            Dates or numbers. Whatever the model tunes, it tunes for periods that it has not seen.
        """
        self._check_parameters()
        reading = self.categorical, is_classifier(self), groups, time, self._most_classes()
        return self._fit(read_training(X, y, sample_weight, *reading))

    def _fit(self, training: Training) -> Self:
        training = self._recast(training)
        training.describe_input_on(self)
        examples, self.schema_, self.row_names_ = training.examples, training.schema, training.names
        self.class_weights_, self.parameters_ = None, self.get_params(deep=False)
        del self.parameters_["n_jobs"]
        if not is_whole(self.random_state, at_least=0):
            del self.parameters_["random_state"]
        if training.classes is not None:
            self.classes_ = training.classes
            self.class_weights_ = class_factors(self.class_weight, self.classes_, examples.prior)
            read_policy(self.parameters_.pop("threshold"), self.classes_, 0)
        self._learn(examples)
        return self

    def _learn(self, examples: Examples) -> None:
        self._adopt(self._pick_members(examples), examples)

    def _adopt(self, choice: Choice, examples: Examples) -> None:
        for name, value in choice.attributes.items():
            setattr(self, name, value)
        self.ensemble_ = Ensemble.of(choice, examples, self.class_weights_)

    def explain(self, X: Any, *, quantile: float = DEFAULT_QUANTILE) -> list[Explanation]:
        """For each row, the training rows behind its prediction. `quantile` is `unfamiliar`'s."""
        return explaining.explain(self.training_rows(), X, quantile, self.intervals())

    def reasons(self, X: Any, n: int | None = None, *, supporting: bool = False) -> pd.DataFrame:
        """Rows × columns: what each cell adds to its row's prediction.

        Of two classes, that is always the sought one's probability, so that a sign means the same
        in every row; of more, the predicted one's.

        n :
            Give instead each row's `baseline` and its n largest reasons either way: `reason_1` (a
            column), `value_1`, `contribution_1` and so on.
        supporting :
            Leave empty those that do not count towards the decision made or, for a number, towards
            its side of the baseline.
        """
        return explaining.reason_table(self.training_rows(), X, n, supporting)

    def intervals(self, whole: Ensemble | None = None) -> Intervals:
        """Those of the model as it is now, whatever becomes of it. `whole` is as in `cover`."""
        return partial(self._intervals, copy(self), whole)

    def _intervals(
        self, then: Self, whole: Ensemble | None, queries: Queries, coverage: float
    ) -> Floats | None:
        model = self if self.ensemble_ is then.ensemble_ else then  # to calibrate only once
        if not model.calibration().allows(coverage):
            return None
        answers = forecasts(model.ensemble_, queries, model.n_jobs, whole)
        return model._calibrated(answers, queries.cells, coverage)

    def row_weights(self, X: Any) -> tuple[csr_array, Floats, Floats]:
        """Every training row's weight in every prediction: `neighbors`, `spread` and `shares`.

        For query q, row r weighs `neighbors[q, r] + spread[q] * shares[r]`. The second term is
        the smoothing, kept apart so that `neighbors` is sparse. Rows are as in `Explanation.rows`.
        """
        ensemble, names = self._fitted(), self.row_names_
        runs = list(ensemble.row_weights(self._queries(X), self.n_jobs))
        examples, weights = ensemble.examples, ensemble.class_weights
        factors = np.ones(len(examples)) if weights is None else weights[examples.targets]
        entries = factors, names.positions, np.arange(len(examples) + 1)
        to_positions = csr_array(entries, shape=(len(examples), names.n_given))
        neighbors = vstack([run.neighbors for run in runs]) @ to_positions
        spread = np.concatenate([run.prior_weight for run in runs])
        return neighbors, spread, examples.mass / examples.total_mass @ to_positions

    def unfamiliar(self, X: Any, *, quantile: float = DEFAULT_QUANTILE) -> Bools:
        """Whether each row lies further from the training rows than `quantile` of them do from
        the rest, or has a cell that matters out of range, missing or new. Columns count by their
        relevance to the model."""
        return explaining.unfamiliar(self.training_rows(), X, quantile)

    def disputed(self, n: int | None = None) -> pd.DataFrame:
        """The `n` training rows (all by default) whose labels their neighbours most dispute."""
        check_whole("n", n, also=[None])
        votes = self._answer(None, lambda fit, rows: disputes.jury_votes(fit, rows, self.n_jobs))
        return disputes.disputed(self.training_rows(), votes, n)

    def _queries(self, X: Any) -> Queries:
        examples = self._fitted().examples
        return Queries.of(self.schema_, X, type(self).__name__, examples.complete_columns)

    def _values(self, X: Any) -> Floats:
        return self._answer(X, lambda ensemble, queries: ensemble.predict(queries, self.n_jobs))

    def _answer(self, X: Any, ask: Ask) -> Floats:
        """Put new rows to the model or, for X=None, each training row without itself."""
        ensemble = self._fitted()
        if X is not None:
            return ask(ensemble, self._queries(X))
        examples, rows = ensemble.examples, np.argsort(self.row_names_.positions)
        if len(examples) < 2:
            raise InputError("Leave-one-out needs at least two training rows.")
        if examples.groups is not None and examples.groups.all() and not np.ptp(examples.groups):
            raise InputError("Leaving a row's group out needs at least two groups.")
        model = self._as_fitted()
        return left_out(ensemble, rows, model._picker(), ask, model._rng())

    def _as_fitted(self) -> Self:
        """With the parameters of its fit, whatever has been set since."""
        model = copy(self)
        model.__dict__ |= self.parameters_
        return model

    def _picker(self) -> Pick | None:
        """None if the members can serve as they are for a row that is left out."""
        relearns = self._learns_from_labels() or self.ensemble_.examples.rows_are_related
        return self._pick_members if relearns else None

    def cover(self, X: Any, coverage: float, whole: Ensemble | None = None) -> np.ndarray:
        """Intervals, or sets. `whole` predicts in place of a model fitted on a sample of it."""
        check_coverage(coverage)
        if X is None:
            raise InputError("X is None. Intervals and sets are for new rows; give some.")
        queries = self._queries(X)
        answers = forecasts(self.ensemble_, queries, self.n_jobs, whole)
        return self._calibrated(answers, queries.cells, coverage)

    def _calibrated(self, answers: Floats, cells: Floats, coverage: float) -> np.ndarray:
        return self.calibration().cover(answers, cells, coverage)

    def calibration(self) -> Calibration:
        """Made on first use, if not by `fit`, and then kept and saved with the model."""
        if "calibration_" not in vars(self):
            ensemble, model = self._fitted(), self._as_fitted()
            source = getattr(self, "held_out_", None) or model._picker()
            stale = "staleness_" in vars(self) and self.staleness_.reason
            if stale and not any(member.space.is_tied_to_rows for member in ensemble.members):
                source = None  # New fits would learn what this model has not.
            self.calibration_ = calibration_of(ensemble.at(0), source, model._rng, self.n_jobs)
        return self.calibration_

    def _score(self, X: Any, y: Any, sample_weight: Any) -> float:
        # Imported here, since only scoring should wait for it.
        from sklearn.metrics import accuracy_score, r2_score

        predicted = self.predict(X)
        if np.ndim(y) == 1:  # `dropna` leaves True and False as objects
            y = pd.Series(np.asarray(y)).infer_objects().to_numpy()
        if X is None and len(y) == self.row_names_.n_given:
            present = np.sort(self.row_names_.positions)
            y = np.asarray(y)[present]
            sample_weight = None if sample_weight is None else np.asarray(sample_weight)[present]
        measure = accuracy_score if is_classifier(self) else r2_score
        return float(measure(y, predicted, sample_weight=sample_weight))


@dataclass(eq=False, repr=False, kw_only=True)
class NeighborClassifier(ClassifierMixin, NeighborModel):
    class_weight: dict[Any, float] | str | None = None
    threshold: Threshold = None

    def training_rows(self) -> TrainingRows:
        return replace(super().training_rows(), policy=self._policy())

    def _policy(self) -> Policy:
        prior, weights = self._fitted().examples.prior, cast(Floats, self.class_weights_)
        sought = sought_class(prior, weights) if len(prior) == 2 else 0
        return read_policy(self.threshold, self.classes_, sought)

    def predict_proba(self, X: Any) -> Floats:
        """Class probabilities, in the order of `classes_`. X=None is leave-one-out."""
        return self._values(X)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, or as `threshold` decides. X=None is leave-one-out."""
        policy = self._policy()
        if has_many_classes(self.ensemble_):
            return self.predict_top(X, 1)[0][:, 0]
        return self.classes_[policy.choose(self.predict_proba(X))]

    def predict_top(self, X: Any, n: int) -> tuple[np.ndarray, Floats]:
        """The `n` likeliest classes of each row, likeliest first, and their probabilities.

        Both are rows × n. For plain kNN, memory does not grow with the number of classes.
        """
        check_whole("n", n)
        codes, probabilities = self._answer(X, lambda e, rows: likeliest(e, rows, n, self.n_jobs))
        return self.classes_[codes.astype(np.int64)], probabilities

    def predict_set(self, X: Any, coverage: float = 0.9) -> Bools:
        """Rows × classes: sets that hold the true class for that share of each class's new rows.

        Classes with few training rows reach it only together. No set is empty.
        """
        return self.cover(X, coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. X=None is leave-one-out, against the y that was given to `fit`."""
        return self._score(X, y, sample_weight)


class NeighborRegressor(RegressorMixin, NeighborModel):
    def predict(self, X: Any) -> Floats:
        """The weighted mean of the neighbours' targets. X=None is leave-one-out."""
        return self._values(X)[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Rows × (low, high): intervals that hold the true value for that share of new rows."""
        return self.cover(X, coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². X=None is leave-one-out, against the y that was given to `fit`."""
        return self._score(X, y, sample_weight)
