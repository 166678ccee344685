"""The base of every estimator that is a dataclass."""

import joblib
from sklearn.base import BaseEstimator
from sklearn.utils import Tags


class DataclassEstimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __dask_tokenize__(self) -> str:
        """Dask knows a dataclass by its fields alone, and would take one fit for another."""
        return joblib.hash(self)
