"""Models that a comparison knows by name: ours, and scikit-learn's behind sound preprocessing."""

from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from nearkin.errors import InputError
from nearkin.estimators.catalog import MODELS, make_model
from nearkin.evaluate.comparison.plain_columns import PlainColumns

OURS = tuple(MODELS)
PEERS = ("baseline", "random-forest", "gradient-boosting", "svm", "naive-bayes")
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
    learner = _learner(name, task == "regression")
    try:
        learner.set_params(**params)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error
    if isinstance(learner, SVR):
        # Its tolerances are in the target's units.
        learner = TransformedTargetRegressor(learner, transformer=StandardScaler())
    return make_pipeline(PlainColumns("minmax" if name == "baseline" else "standard"), learner)


def _learner(name: str, regression: bool) -> Any:
    if name == "baseline":
        return KNeighborsRegressor() if regression else KNeighborsClassifier()
    if name == "random-forest":
        return (RandomForestRegressor if regression else RandomForestClassifier)(random_state=0)
    if name == "gradient-boosting":
        booster = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
        # Early stopping sets rows aside by class, and so fails on a class of one row.
        return booster(early_stopping=False, random_state=0)
    if name == "svm":
        return SVR() if regression else SVC()
    # Without a floor on the variance, a category absent from a class would veto that class.
    return GaussianNB(var_smoothing=0.05)
