"""The value difference metric as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin.arrays import Floats
from nearkin.errors import InputError, check_choice, check_number, check_whole
from nearkin.tables.dataclass_estimator import DataclassEstimator
from nearkin.tables.examples import Examples
from nearkin.tables.frames import as_table
from nearkin.tables.schema import Categorical
from nearkin.tables.targets import CLASSIFICATION, TASKS, guess_task, read_targets
from nearkin.tables.training import Training, read_training
from nearkin.tables.wild import tame_targets
from nearkin.views.encodings import Lookup, check_view_size, vdm_table
from nearkin.views.vectors import vector_columns


@dataclass(eq=False, repr=False)
class VDMEncoder(TransformerMixin, DataclassEstimator):
    """Replace each category by P(class | category), or by its mean target. Numbers pass through.

    A missing category is a category, and an unseen one gets the class frequencies. Dates become
    seconds since 1970. `fit_transform` cross-fits, so that no row is encoded with its own label;
    it therefore differs from `fit` followed by `transform`. With `groups` or `time`, as in an
    estimator's `fit`, no row is encoded with the labels of its own group or period either.

    Parameters
    ----------
    smoothing : float
        How many rows' worth of the class frequencies is added to every category.
    categorical : names, positions or a mask
        Columns to encode although they hold numbers.
    task : "auto", "classification" or "regression"
        "auto" takes categories, or up to 20 whole numbers that repeat, for classes.
    cv : int
        The folds of `fit_transform`.
    random_state : int or None

    Examples
    --------
    >>> encoder = VDMEncoder(smoothing=0).fit([["red"], ["red"], ["blue"]], ["a", "b", "b"])
    >>> encoder.transform([["red"], ["blue"]])
    array([[0.5, 0.5],
           [0. , 1. ]])
    """

    __metadata_request__fit: ClassVar = {"groups": True, "time": True}

    _: KW_ONLY
    smoothing: float = 1.0
    categorical: Categorical = None
    task: str = "auto"
    cv: int = 10
    random_state: int | None = 0

    def fit(self, X: Any, y: Any, groups: Any = None, time: Any = None) -> Self:
        self._learn(X, y, groups, time)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._encode(X, self.schema_.cells(X, type(self).__name__))

    def fit_transform(self, X: Any, y: Any, groups: Any = None, time: Any = None) -> Floats:
        training = self._learn(X, y, groups, time)
        examples, positions = training.examples, training.names.positions
        encoded = self._encode(X, examples.cells[np.argsort(positions)])
        folds = examples.folds(self.cv, np.random.default_rng(self.random_state))
        starts = self._starts()
        for fold in np.unique(folds) if len(examples) > 1 else ():
            held_out = folds == fold
            cells = examples.cells[held_out]
            for lookup in self._fit_tables(examples.take(~held_out)):
                block = np.empty((len(cells), lookup.width))
                lookup.fill(cells, block)
                start = starts[self.schema_.positions[lookup.column]]
                encoded[positions[held_out], start : start + lookup.width] = block
        return encoded

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """`column_class` for each class of a categorical column; other names are kept."""
        check_is_fitted(self)
        given = self.schema_.names if input_features is None else list(input_features)
        if len(given) != self.n_features_in_:
            raise InputError("input_features should have length equal to the number of features.")
        if hasattr(self, "feature_names_in_") and given != self.schema_.names:
            raise InputError("input_features is not equal to feature_names_in_.")
        names = []
        for name, column in zip(given, self.schema_.columns, strict=True):
            by_class = column.kind == "category" and self.classes_ is not None
            names += [f"{name}_{label}" for label in self.classes_] if by_class else [name]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _learn(self, X: Any, y: Any, groups: Any, time: Any) -> Training:
        check_number("smoothing", self.smoothing, 0, 1e12)
        check_choice("task", self.task, ("auto", *TASKS))
        check_whole("cv", self.cv, at_least=2)
        targets = read_targets(y, len(as_table(X).data))
        task = guess_task(targets)[0] if self.task == "auto" else self.task
        training = read_training(X, y, None, self.categorical, task == CLASSIFICATION, groups, time)
        for column in vector_columns(training.examples).values():
            raise InputError(
                f"Column {column.name!r} holds lists of numbers, which VDMEncoder cannot pass "
                "through. Give it the other columns, as with a ColumnTransformer."
            )
        training.describe_input_on(self)
        self.schema_, self.prior_ = training.schema, tame_targets(training.examples).prior
        self.classes_: Any = training.classes
        self.tables_ = self._fit_tables(training.examples)
        return training

    def _fit_tables(self, examples: Examples) -> list[Lookup]:
        examples = tame_targets(examples)
        return [
            Lookup(column, vdm_table(examples, column, self.smoothing))
            for column in np.flatnonzero(examples.levels).tolist()
        ]

    def _starts(self) -> np.ndarray:
        """Where each column's output begins, then where the last one ends."""
        widths = [len(self.prior_) if c.kind == "category" else 1 for c in self.schema_.columns]
        return np.append(0, np.cumsum(widths))

    def _encode(self, X: Any, cells: Floats) -> Floats:
        table, starts = as_table(X), self._starts()
        check_view_size(len(cells), starts[-1])
        encoded = np.empty((len(cells), starts[-1]))
        lookups = {self.schema_.positions[lookup.column]: lookup for lookup in self.tables_}
        for j, source in enumerate(self.schema_.locate(table)):
            column, out = self.schema_.columns[j], encoded[:, starts[j] : starts[j + 1]]
            if column.kind != "category":
                out[:, 0] = column.cells(table.column(source))
            elif j in lookups:
                lookups[j].fill(cells, out)
            else:
                out[:] = self.prior_
        return encoded
