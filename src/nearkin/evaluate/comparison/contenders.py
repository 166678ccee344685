"""Models that a comparison knows by name: ours, and scikit-learn's behind sound preprocessing."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

from nearkin.errors import InputError
from nearkin.estimators.catalog import MODELS, make_model
from nearkin.tables.frames import as_table
from nearkin.tables.vectors import holds_lists, vector_numbers

# Early stopping sets rows aside by class, and so fails on a class of one row.
_BOOSTING = {"early_stopping": False, "random_state": 0}
# A classifier, then a regressor if there is one.
_PEERS: dict[str, list[Any]] = {
    "baseline": [KNeighborsClassifier(), KNeighborsRegressor()],
    "random-forest": [
        ensemble.RandomForestClassifier(random_state=0),
        ensemble.RandomForestRegressor(random_state=0),
    ],
    "gradient-boosting": [
        ensemble.HistGradientBoostingClassifier(**_BOOSTING),
        ensemble.HistGradientBoostingRegressor(**_BOOSTING),
    ],
    "svm": [SVC(), SVR()],
    # Without a floor on the variance, a category absent from a class would veto that class.
    "naive-bayes": [GaussianNB(var_smoothing=0.05)],
}
OURS, PEERS = tuple(MODELS), tuple(_PEERS)
CLASSIFIERS_ONLY = (*(name for name in OURS if "regression" not in MODELS[name]), "naive-bayes")


def known_name(typed: str) -> str:
    name = typed.strip().lower().replace("_", "-").replace(" ", "-")
    if name not in OURS + PEERS:
        raise InputError(f"There is no model {typed!r}. Use one of: {', '.join(OURS + PEERS)}.")
    return name


def contender(name: str, task: str, **params: Any) -> Any:
    """The model called `name`. `params` go to the model itself, not to its preprocessing."""
    if name in OURS:
        return make_model(name, task, **params)
    learner = clone(_PEERS[name][-1 if task == "regression" else 0])
    try:
        learner.set_params(**params)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error
    if isinstance(learner, SVR):
        # Its tolerances are in the target's units.
        learner = TransformedTargetRegressor(learner, transformer=StandardScaler())
    return make_pipeline(preprocessing("minmax" if name == "baseline" else "standard"), learner)


def preprocessing(scale: str | None) -> Pipeline:
    """Numbers and dates median-filled and scaled, and the commonest categories one-hot."""
    scaler = {"standard": StandardScaler(), "minmax": MinMaxScaler(), None: "passthrough"}[scale]
    numbers = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), scaler)
    columns = ColumnTransformer(
        [("numbers", numbers, make_column_selector(dtype_include="number"))],
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=101, sparse_output=False),
    )
    return make_pipeline(FunctionTransformer(_numbers_and_text), columns)


def _numbers_and_text(X: Any) -> pd.DataFrame:
    def plain(column: pd.Series) -> pd.Series | pd.DataFrame:
        if holds_lists(column):
            return vector_numbers(column)
        if column.dtype.kind in "iufMm":
            return pd.to_numeric(column).astype(np.float64).where(column.notna())
        return column.astype(str).astype(object).where(column.notna(), "")

    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(as_table(X).data).infer_objects()
    parts = [plain(column) for _, column in frame.reset_index(drop=True).items()]
    return pd.concat(parts, axis=1, ignore_index=True).rename(columns=str)
