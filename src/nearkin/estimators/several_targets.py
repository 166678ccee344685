"""Several targets, from one search and one set of voters.

Each target has an ordinary model in `estimators_`, and they all hold the same cells and member. To
predict, rows that agree in every label count as one class; for numbers, identical rows do, with
their means. So a site that the search finds has one value of each target, and each model can count
the same neighbours in its own way.
"""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import wraps
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils import Tags

from nearkin.arrays import Floats
from nearkin.core.blocks import search_in_blocks
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Indexes
from nearkin.core.voting import Background, decide
from nearkin.dense import dense
from nearkin.errors import InputError, check_length
from nearkin.estimators.base import NeighborClassifier, NeighborRegressor
from nearkin.estimators.kneighbors import KNeighbors
from nearkin.estimators.single import SingleMemberModel
from nearkin.search import collapse
from nearkin.tables.frames import as_table

# By the last model's ensemble: the others', their joint index, and their targets by joint class.
_joint: WeakKeyDictionary[Ensemble, tuple[list[Ensemble], Indexes, list[np.ndarray]]]
_joint = WeakKeyDictionary()


def _several(instead: Callable[..., Any], single: Callable[..., Any]) -> Any:
    """The method `single`, which gives way where the model has several targets."""

    @wraps(single)
    def method(self: Any, *given: Any, **named: Any) -> Any:
        return (instead if "estimators_" in vars(self) else single)(self, *given, **named)

    return method


def _listed(single: Callable[..., Any]) -> Any:
    return _several(lambda model, *a, **k: [single(m, *a, **k) for m in _models(model)], single)


def _models(model: Any) -> list[Any]:
    """With any parameters that were set since the fit."""
    parameters = model.get_params() | {"encode": "onehot"}
    return [each.set_params(**parameters) for each in model.estimators_]


def _columns(y: Any, count: int | None = None) -> list[Any]:
    """The targets in `y`, each with its name; or none, unless it is a table of several."""
    shape, columns = getattr(y, "shape", None) or np.asarray(y, dtype=object).shape, []
    if len(shape) == 2 and shape[1] > 1:
        table = as_table(pd.DataFrame(y) if isinstance(y, list | tuple) else y)
        for at, name in enumerate(table.names or [None] * shape[1]):
            column = table.column(at)
            columns.append(column if name is None else pd.Series(column, name=name))
    if count not in (None, len(columns)):
        raise InputError(f"The model has {count} targets, so y needs rows of {count} columns.")
    return columns


def _with_targets(model: Any, y: Any) -> Iterable[tuple[Any, Any]]:
    """Where `y` has any of the targets' names, the names count."""
    columns = _columns(y, len(model.estimators_))
    names = [each.row_names_.target_name for each in model.estimators_]
    named = {getattr(column, "name", None): column for column in columns}
    if len(named) == len(names) == len(set(names)) and (named.keys() - {None}) & set(names):
        if missing := [name for name in names if name not in named]:
            raise InputError(f"y lacks the target {missing[0]!r}, though it names others.")
        columns = [named[name] for name in names]
    return zip(map(copy, _models(model)), columns, strict=True)


def _adopt(model: Any, fitted: Iterable[Any]) -> Any:
    """Only identical rows are ordered by their targets, so all the models' cells are equal."""
    models: list[Any] = []
    for each in fitted:
        first = (models or [each])[0]
        examples, cells = each.ensemble_.examples, first.ensemble_.examples.cells
        if np.array_equal(examples.cells, cells, equal_nan=True):  # Unless one was edited alone.
            examples, each.schema_ = replace(examples, cells=cells), first.schema_
            each.ensemble_ = replace(each.ensemble_, members=first.members_, examples=examples)
        models.append(each)
    shown = "n_features_in_", "feature_names_in_", "n_neighbors_"
    model.__dict__ = {name: value for name, value in vars(model).items() if name[-1] != "_"}
    model.__dict__ |= {name: value for name, value in vars(first).items() if name in shown}
    model.estimators_ = models
    if is_classifier(model):
        model.classes_ = [each.classes_ for each in models]
    return model


def _joint_index(models: list[Any]) -> tuple[Indexes, list[np.ndarray]]:
    *others, last = (each.ensemble_ for each in models)
    if last not in _joint or _joint[last][0] != others:
        places, mass = models[-1].row_names_.positions.argsort().argsort(), last.examples.mass
        targets = [
            m.ensemble_.examples.targets[m.row_names_.positions.argsort()][places] for m in models
        ]
        if last.examples.n_classes:
            first, codes = collapse(np.column_stack(targets))
            targets = [each[first] for each in targets]
        else:
            first, codes = collapse(last.examples.cells)
            shares = mass / np.bincount(codes, mass)[codes]
            targets = [np.bincount(codes, each * shares) for each in targets]
        indexes = Indexes(replace(last.examples, targets=codes, n_classes=len(first)))
        _joint[last] = others, indexes, targets
    return _joint[last][1:]


def _values(model: Any, X: Any) -> list[Floats]:
    models = _models(model)
    ensembles = [each.ensemble_ for each in models]
    if X is None or len({id(e.examples.cells) for e in ensembles}) > 1:  # One was edited alone.
        return [each._values(X) for each in models]
    queries, (indexes, targets) = models[0]._queries(X), _joint_index(models)
    values = [np.empty((len(queries), max(e.examples.n_classes, 1))) for e in ensembles]
    members, most = ensembles[0].members, max(e.examples.n_classes for e in ensembles)
    for block, found in search_in_blocks(indexes, members, queries, model.n_jobs, most):
        ((space, near),), blank = found.items(), queries[block].blank
        for ensemble, own, out in zip(ensembles, targets, values, strict=True):
            voters = replace(near, targets=own[near.targets], n_classes=ensemble.examples.n_classes)
            background = Background(ensemble.prior(), blank, 0.0, ensemble.class_weights)
            out[block] = decide(members, {space: voters}, background).values
    return values


def _predict(model: Any, X: Any) -> np.ndarray:
    if not is_classifier(model):
        return np.hstack(_values(model, X))
    pairs = zip(model.estimators_, _values(model, X), strict=True)
    labels = [each.classes_[each._policy().choose(votes)] for each, votes in pairs]
    alike = len({each.dtype.kind for each in labels}) == 1
    return np.stack(labels, axis=1, dtype=None if alike else object)


def _score(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """The mean R², or the share of rows with every label right."""
    from sklearn.metrics import r2_score

    predicted, names = _predict(model, X), model.estimators_[0].row_names_
    truth = np.stack([np.asarray(y, object) for _, y in _with_targets(model, y)], axis=1)
    if X is None and len(truth) == names.n_given:
        present = np.sort(names.positions)
        truth = truth[present]
        sample_weight = None if sample_weight is None else np.asarray(sample_weight)[present]
    check_length("y", len(truth), len(predicted))
    if is_classifier(model):
        return float(np.average((truth == predicted).all(axis=1), weights=sample_weight))
    return float(r2_score(truth.astype(float), predicted, sample_weight=sample_weight))


# Every edit is a refit, which keeps the models' views the same.
def _add(model: Any, X: Any, y: Any, *facts: Any, refit: Any = True, **named: Any) -> Any:
    pairs = _with_targets(model, y)
    return _adopt(model, (each.add_rows(X, y, *facts, refit=True, **named) for each, y in pairs))


def _relabel(model: Any, rows: Any, y: Any, refit: Any = True, **named: Any) -> Any:
    pairs = _with_targets(model, y)
    return _adopt(model, (each.relabel_rows(rows, y, True, **named) for each, y in pairs))


def _remove(model: Any, rows: Any, refit: Any = True) -> Any:
    return _adopt(model, (copy(each).remove_rows(rows) for each in _models(model)))


def _name(model: Any, *given: Any, **named: Any) -> Any:
    return _adopt(model, (copy(each).name_rows(*given, **named) for each in _models(model)))


def _nearest(model: Any, *given: Any, **named: Any) -> Any:
    return _models(model)[0].kneighbors(*given, **named)


class _TakesOne(InputError, AttributeError):
    """`dir` and a notebook's display try every property, and pass over only an AttributeError."""


def _refuse(_: Any) -> None:
    raise _TakesOne("The model has several targets, and this takes one. See its `estimators_`.")


class SeveralTargets(KNeighbors, SingleMemberModel):
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """As `NeighborModel.fit`, but `y` may have a column for each of several targets."""
        if not (columns := _columns(y)):
            return super().fit(X, y, sample_weight, groups, time)
        self._check_parameters()
        if self.n_neighbors == "auto":
            raise InputError(
                "Several targets share their voters, so n_neighbors must be a number. For a k of "
                "each one's own, use MultiOutputRegressor or MultiOutputClassifier."
            )
        # VDM would give each target its own distance.
        single, X = clone(self).set_params(encode="onehot"), dense(X)
        return _adopt(self, (copy(single).fit(X, y, sample_weight, groups, time) for y in columns))

    add_rows = _several(_add, SingleMemberModel.add_rows)
    relabel_rows = _several(_relabel, SingleMemberModel.relabel_rows)
    remove_rows = _several(_remove, SingleMemberModel.remove_rows)
    name_rows = _several(_name, SingleMemberModel.name_rows)
    kneighbors = _several(_nearest, KNeighbors.kneighbors)
    explain, reasons = _listed(SingleMemberModel.explain), _listed(SingleMemberModel.reasons)
    row_weights, cover = _listed(SingleMemberModel.row_weights), _listed(SingleMemberModel.cover)
    _values = _several(_values, SingleMemberModel._values)
    _score = _several(_score, SingleMemberModel._score)
    _fitted = _several(_refuse, SingleMemberModel._fitted)

    def __sklearn_is_fitted__(self) -> bool:
        return "estimators_" in vars(self) or super().__sklearn_is_fitted__()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.n_neighbors != "auto"
        return tags


predict_labels = _several(_predict, NeighborClassifier.predict)
predict_numbers = _several(_predict, NeighborRegressor.predict)
