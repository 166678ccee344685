"""The base of every estimator that is a dataclass."""

import joblib
from sklearn.base import BaseEstimator


class DataclassEstimator(BaseEstimator):
    def __dask_tokenize__(self) -> str:
        """Dask knows a dataclass by its fields alone, and would take one fit for another."""
        return joblib.hash(self)
