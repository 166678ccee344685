"""The estimators by their short names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearkin.errors import InputError, check_choice

if TYPE_CHECKING:
    from nearkin.estimators.base import NeighborModel

# name -> task -> class, in the module of that name. Imported late, to keep `--help` quick.
MODELS = {
    "auto": {"classification": "AutoKNNClassifier", "regression": "AutoKNNRegressor"},
    "knn": {"classification": "KNNClassifier", "regression": "KNNRegressor"},
    "adaptive": {"classification": "AdaptiveKNNClassifier"},
    "fasbir": {"classification": "FASBIRClassifier"},
    "iknn": {"classification": "ikNNClassifier", "regression": "ikNNRegressor"},
}


def model_class(name: str, task: str) -> "type[NeighborModel]":
    check_choice("model", name, MODELS)
    check_choice("task", task, ("classification", "regression"))
    if task not in MODELS[name]:
        able = ", ".join(other for other, tasks in MODELS.items() if task in tasks)
        raise InputError(f"The {name} model predicts classes only. For regression use: {able}.")
    return getattr(import_module(f"nearkin.estimators.{name}"), MODELS[name][task])


def make_model(name: str, task: str, /, **params: Any) -> "NeighborModel":
    """An unfitted estimator whose parameters have been checked."""
    model = model_class(name, task)()
    for parameter in params:
        if parameter not in model.get_params():
            raise InputError(_no_such_parameter(name, task, parameter))
    model.set_params(**params)._check_parameters()
    return model


def _no_such_parameter(name: str, task: str, parameter: str) -> str:
    known = {
        other: model_class(other, task)().get_params() for other in MODELS if task in MODELS[other]
    }
    owners = ", ".join(other for other in known if parameter in known[other])
    elsewhere = f" Models that have it: {owners}." if owners else ""
    return (
        f"The {name} model has no parameter {parameter!r}. "
        f"Its parameters are: {', '.join(known[name])}.{elsewhere}"
    )
