"""The `models`, `datasets` and `scoring` of a comparison, in each of the forms that they take."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.utils import Bunch

from nearkin.errors import InputError
from nearkin.evaluate.comparison.contenders import CLASSIFIERS_ONLY, contender, known_name
from nearkin.evaluate.comparison.runs import Tried, Variants
from nearkin.evaluate.metrics import METRICS, Measure, as_metric
from nearkin.io.datasets import Dataset, load_datasets

# Columns of a comparison's runs on which its tables rely.
_RESERVED = ("dataset", "model", "fold", "failure", "error", "rmse", "gap", "roc", "train_score")


@dataclass(frozen=True)
class Named:
    """A model known by name, which is built for each table's task."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Entrant:
    """What is fitted once a fold, and the names of the models that the fit answers for."""

    names: tuple[str, ...]
    model: Named | Tried

    @property
    def estimator(self) -> Any:
        """None for a model known by name, which serves either task."""
        if isinstance(self.model, Named):
            return None
        return self.model.estimator if isinstance(self.model, Variants) else self.model

    def build(self, task: str) -> Any:
        """The model for a table, or the reason why there is none."""
        if not isinstance(self.model, Named):
            return self.model
        if task == "regression" and self.model.name in CLASSIFIERS_ONLY:
            return f"{self.model.name} predicts classes, and cannot do regression"
        return contender(self.model.name, task, **self.model.params)


def as_entrants(models: Any, baseline: Any) -> tuple[list[Entrant], str]:
    """The models, and the name of the baseline, which is put first if it is not among them."""
    if isinstance(models, str | Named | Variants) or hasattr(models, "fit"):
        models = [models]
    pairs = list(models.items()) if isinstance(models, Mapping) else _numbered(models)
    entrants = [_entrant(str(name), model) for name, model in pairs]
    if not entrants:
        raise InputError("There is no model to compare. Give estimators, or names such as 'knn'.")
    names = [name for each in entrants for name in each.names]
    if baseline is None:
        baseline = names[0]
    elif listed := [str(name) for name, model in pairs if model is baseline]:
        baseline = listed[0]
    elif not isinstance(baseline, str):
        entrants.insert(0, _entrant("baseline", baseline))
        baseline = "baseline"
    elif baseline not in names:
        try:
            entrants.insert(0, _entrant(baseline, baseline))
        except InputError:
            raise InputError(
                f"baseline={baseline!r} is not one of the models. Use one of: {', '.join(names)}."
            ) from None
    _check_distinct("models", [name for each in entrants for name in each.names])
    return entrants, baseline


def as_datasets(datasets: Any) -> list[Dataset]:
    if isinstance(datasets, Mapping) and not isinstance(datasets, Bunch):
        tables = [table for name, item in datasets.items() for table in _named(str(name), item)]
    elif isinstance(datasets, str | os.PathLike | Dataset | Bunch) or _is_arrays(datasets):
        tables = _tables_in(datasets, "table")
    elif hasattr(datasets, "shape"):
        raise InputError("A table needs its target: pass (X, y), or {name: (X, y)}.")
    else:
        items = list(datasets)
        if all(isinstance(item, str | os.PathLike) for item in items):
            tables = load_datasets(items)
        else:
            tables = [t for n, item in enumerate(items, 1) for t in _tables_in(item, f"table {n}")]
    if not tables:
        raise InputError("There is no table to compare on.")
    _check_distinct("tables", [table.name for table in tables])
    return tables


def as_metrics(scoring: Any) -> tuple[Measure, ...]:
    """From None, one `scoring`, or a list or dict of them."""
    if isinstance(scoring, Mapping):
        metrics = [as_metric(scorer, str(name)) for name, scorer in scoring.items()]
    elif isinstance(scoring, list | tuple):
        metrics = [as_metric(scorer) for scorer in scoring]
    else:
        metrics = [] if scoring is None else [as_metric(scoring)]
    names = [metric.name for metric in metrics]
    for metric in metrics:
        displaces = metric.name in _RESERVED and metric != METRICS.get(metric.name)
        if displaces or names.count(metric.name) > 1:
            raise InputError(
                f"The name {metric.name!r} is taken. Name each scorer: scoring={{'mine': scorer}}."
            )
    return tuple(metrics)


def _is_arrays(item: Any) -> bool:
    """Whether `item` is (X, y) or (X, y, groups), rather than a few sources."""
    if not isinstance(item, tuple | list) or len(item) not in (2, 3):
        return False
    if isinstance(item, list):
        return hasattr(item[0], "shape")
    return not any(isinstance(part, str | os.PathLike | Dataset | Bunch | tuple) for part in item)


def _named(name: str, item: Any) -> list[Dataset]:
    tables = _tables_in(item, "table")
    return [replace(tables[0], name=name)] if name and len(tables) == 1 else tables


def _tables_in(item: Any, name: str) -> list[Dataset]:
    """`name` is for arrays, which have none of their own."""
    if isinstance(item, Bunch):
        item = (item.data, item.target)
    if _is_arrays(item):
        return [Dataset(name, item[0], item[1], groups=item[2] if item[2:] else None)]
    if not isinstance(item, str | os.PathLike | Dataset):
        raise InputError(
            f"A table is (X, y), (X, y, groups), a Dataset, a path or a name, not {type(item)}."
        )
    return [item] if isinstance(item, Dataset) else load_datasets([item])


def _numbered(models: Iterable[Any]) -> list[tuple[str, Any]]:
    """Name each model after its class, with a number from the second of a kind."""
    pairs, uses = [], Counter[str]()
    for model in models:
        if isinstance(model, tuple) and len(model) == 2:
            pairs.append(model)
            continue
        name = _name_of(model)
        uses[name] += 1
        pairs.append((name if uses[name] == 1 else f"{name} {uses[name]}", model))
    return pairs


def _name_of(model: str | Named | Tried) -> str:
    if isinstance(model, str | Named):
        return model if isinstance(model, str) else model.name
    return type(model.steps[-1][1] if hasattr(model, "steps") else model).__name__


def _entrant(name: str, model: str | Named | Tried) -> Entrant:
    if isinstance(model, Variants):
        return Entrant(tuple(model.settings), model)
    if isinstance(model, str | Named):
        named = Named(model) if isinstance(model, str) else model
        return Entrant((name,), replace(named, name=known_name(named.name)))
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise InputError(
            f"{name} is not an estimator. Give one such as KNNClassifier(), or a name."
        )
    if type(model).__name__ == "FrozenEstimator":
        raise InputError(f"{name} is frozen, so it may have seen the test rows. Give it unfitted.")
    return Entrant((name,), model)


def _check_distinct(what: str, names: list[str]) -> None:
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{uses} {what} are called {name}. Give each once, under its own name.")
