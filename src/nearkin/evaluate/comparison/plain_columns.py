"""The customary preparation of a table for scikit-learn's models."""

from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from nearkin.arrays import Floats, Ints
from nearkin.tables.frames import as_table

_MOST_LEVELS = 100

# Each row's position in a list of the distinct values, which ends in None for a missing one.
Labels = tuple[Ints, list[Any]]


class PlainColumns(TransformerMixin, BaseEstimator):
    """Numbers and dates median-filled and scaled, then the commonest categories one-hot.

    It gives what a ColumnTransformer of SimpleImputer, a scaler and OneHotEncoder gives, whose
    fixed costs would be most of a small table's fold. `scale` is "standard", "minmax" or None.
    """

    def __init__(self, scale: str | None = "standard") -> None:
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        frame = _as_pandas(X)
        self.numeric_ = np.array([dtype.kind in "iufMm" for dtype in frame.dtypes])
        numbers, labels = self._cells(frame)
        self.levels_ = [_commonest(*column) for column in labels]
        self.medians_ = np.nanmedian(np.where(np.isnan(numbers).all(axis=0), 0, numbers), axis=0)
        filled = np.where(np.isnan(numbers), self.medians_, numbers)
        self.origins_, self.spreads_ = self._scaling(filled)
        return self._points(numbers, labels)

    def transform(self, X: Any) -> Floats:
        return self._points(*self._cells(_as_pandas(X)))

    def _cells(self, frame: pd.DataFrame) -> tuple[Floats, list[Labels]]:
        numbers = frame if self.numeric_.all() else frame.iloc[:, self.numeric_]
        if any(dtype.kind in "Mm" for dtype in numbers.dtypes):
            numbers = numbers.apply(lambda column: pd.to_numeric(column).where(column.notna()))
        columns = () if self.numeric_.all() else compress(frame.items(), ~self.numeric_)
        labels = [_labels(column) for _, column in columns]
        return numbers.to_numpy(np.float64, na_value=np.nan), labels

    def _scaling(self, numbers: Floats) -> tuple[Any, Any]:
        if self.scale is None:
            return 0.0, 1.0
        span = np.ptp(numbers, axis=0)
        if self.scale == "minmax":
            return numbers.min(axis=0), np.where(span > 0, span, 1.0)
        return numbers.mean(axis=0), np.where(span > 0, numbers.std(axis=0), 1.0)

    def _points(self, numbers: Floats, labels: list[Labels]) -> Floats:
        filled = np.where(np.isnan(numbers), self.medians_, numbers)
        flags = [
            np.array([slots.get(value, -1) for value in values])[codes, None]
            == np.arange(len(slots))
            for (codes, values), slots in zip(labels, self.levels_, strict=True)
        ]
        return np.hstack([(filled - self.origins_) / self.spreads_, *flags])


def _as_pandas(X: Any) -> pd.DataFrame:
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(as_table(X).data).infer_objects()


def _labels(column: pd.Series) -> Labels:
    array = column.array
    if isinstance(array, pd.Categorical):
        return array.codes.astype(np.int64), [*array.categories.tolist(), None]
    codes, distinct = array.factorize()
    return codes, [*distinct.tolist(), None]


def _commonest(codes: Ints, values: list[Any]) -> dict[Any, int]:
    """The coordinate of each of the commonest values."""
    counts = np.bincount(codes % len(values), minlength=len(values))
    ranked = sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], str(values[code])))
    return {values[code]: slot for slot, code in enumerate(ranked[:_MOST_LEVELS])}
