"""Targets, sample weights and class weights, checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError, bad_cell, check_choice, check_number
from nearkin.limits import MAX_CLASSES, MAX_KNN_CLASSES

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")
_MOST_NUMBERED_CLASSES = 20


def guess_task(targets: np.ndarray) -> tuple[str, str]:
    """The task that a target suggests, and the reason."""
    if targets.dtype.kind not in "iuf":
        return CLASSIFICATION, "it holds categories"
    values = targets[np.isfinite(targets)]
    distinct = np.unique(values)
    if (distinct != distinct.round()).any():
        return REGRESSION, "it holds numbers with fractions"
    # Among few rows, numbers are classes only if they repeat or count up from 0 or 1.
    repeated = 2 * len(distinct) <= len(values) or np.abs(distinct).max(initial=0) <= len(distinct)
    if len(distinct) <= 2 or (len(distinct) <= _MOST_NUMBERED_CLASSES and repeated):
        return CLASSIFICATION, f"it holds only {len(distinct)} different whole numbers"
    return REGRESSION, f"it holds {len(distinct):,} different numbers"


def read_targets(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    where = f"the target column {target_name(y)!r}" if target_name(y) else "the target column y"
    if isinstance(y, list | tuple):
        y = pd.DataFrame(y).to_numpy() if np.ndim(y) == 2 else pd.Series(y).to_numpy()
    targets = np.asarray(y)
    if targets.ndim == 2 and targets.shape[1] > 1:
        raise InputError(
            f"y has {targets.shape[1]:,} columns, but this takes one target. KNNClassifier and "
            "KNNRegressor fit several; wrap another model in scikit-learn's MultiOutputRegressor "
            "or MultiOutputClassifier."
        )
    if targets.ndim != 1 or targets.dtype.kind == "c":
        targets = column_or_1d(targets, warn=True)
    if len(targets) != n_rows:
        raise InputError(
            f"Found inconsistent numbers of samples: X has {n_rows:,} rows and y has "
            f"{len(targets):,}."
        )
    _refuse(pd.isna(targets), f"a missing value (NaN) in {where}")
    if targets.dtype.kind in "OU":
        _refuse(targets == "", f"empty text in {where}")
    if targets.dtype == object and not isinstance(targets[0], str):
        targets = pd.Series(targets).infer_objects().to_numpy()
    if targets.dtype.kind == "f":
        _refuse(np.isinf(targets), f"infinity in {where}")
    return targets


def target_name(y: Any) -> str | None:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else None


def class_codes(targets: np.ndarray, most: int = MAX_CLASSES) -> tuple[np.ndarray, Ints]:
    """The classes, sorted, and each row's position among them."""
    if targets.dtype.kind == "f" and (targets != np.floor(targets)).any():
        raise InputError(
            "Unknown label type: continuous. The target holds fractions; use a regressor, or "
            "give the classes as text."
        )
    if targets.dtype == object:
        codes, classes = pd.factorize(targets, sort=True)
        if not all(isinstance(label, str) for label in classes):
            raise InputError("Unknown label type: classes must be all text or all numbers.")
    else:
        classes, codes = np.unique(targets, return_inverse=True)
    if len(classes) > most:
        plain = f" (a plain kNN with a fixed k takes {MAX_KNN_CLASSES:,})"
        plain *= most < MAX_KNN_CLASSES
        raise InputError(
            f"The target has {len(classes):,} classes; the limit is {most:,}{plain}. "
            "If it is a quantity, use regression."
        )
    return classes, codes.astype(np.int64, copy=False)


def target_numbers(targets: np.ndarray) -> Floats:
    if targets.dtype.kind in "iufb":
        return targets.astype(np.float64)
    numbers = pd.to_numeric(pd.Series(targets, dtype=object), errors="coerce").to_numpy(np.float64)
    _refuse(~np.isfinite(numbers), "a target that is not a number, which regression needs")
    return numbers


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    given = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; expected ({n_rows},).")
    _refuse(weights < 0, "a negative sample_weight")
    return weights


def row_mass(weights: Floats | None, n_rows: int) -> tuple[Ints | slice, Floats]:
    """The rows with a weight above zero, and their weights rescaled to a mean of 1."""
    if weights is None:
        return slice(None), np.ones(n_rows)
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some row a weight above zero.")
    weights = weights / weights.max()
    kept = np.flatnonzero(weights)
    # Summing in sorted order keeps the mean the same however the rows are shuffled.
    return kept, weights[kept] / np.sort(weights[kept]).mean()


def class_factors(class_weight: Any, classes: np.ndarray, frequencies: Floats) -> Floats:
    if not isinstance(class_weight, Mapping):
        if not isinstance(class_weight, str | None) or class_weight not in (None, "balanced"):
            raise InputError(
                f"class_weight={class_weight!r} is not valid. Use None, 'balanced' or a dict "
                "from class to weight."
            )
        return np.ones(len(classes)) if class_weight is None else 1 / (len(classes) * frequencies)
    positions = {label: position for position, label in enumerate(classes.tolist())}
    factors = np.ones(len(classes))
    for label, factor in class_weight.items():
        if label not in positions:
            check_choice("class_weight's class", label, list(positions)[:50])
        check_number(f"class_weight[{label!r}]", factor, 0, 1e100)
        factors[positions[label]] = factor
    if not factors.any():
        raise InputError("class_weight is zero for every class. Give some class a weight.")
    return factors


def _refuse(faulty: np.ndarray, fault: str) -> None:
    if faulty.any():
        raise bad_cell(faulty.argmax(), fault, "Correct it or drop the row.")
