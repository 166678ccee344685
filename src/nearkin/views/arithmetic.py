"""Sums, differences, products and ratios of pairs of columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from math import comb
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.arrays import Floats
from nearkin.errors import InputError, check_choice
from nearkin.limits import MAX_ARITHMETIC_CELLS, MAX_COLUMNS
from nearkin.tables.dataclass_estimator import DataclassEstimator
from nearkin.tables.frames import as_table
from nearkin.tables.schema import Categorical
from nearkin.tables.training import read_training
from nearkin.views.basis import fit_basis
from nearkin.views.scaling import SCALES

OPERATIONS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}


@dataclass(eq=False, repr=False)
class ArithmeticFeatures(OneToOneFeatureMixin, TransformerMixin, DataclassEstimator):
    """Add `a + b`, `a - b`, `a * b` and `a / b` for each pair of numeric columns.

    The given columns come first, unchanged. Text, dates and columns with two values or fewer are
    no operands. A division by zero, an overflow or a missing operand gives a missing cell.

    `a` is the column whose name sorts first, so a frame's column order changes no result. A frame
    comes back as a pandas frame, which keeps its categories and names for the next step.

    Parameters
    ----------
    operations : some of "+", "-", "*", "/", "min" and "max"
    scale : None, "minmax", "standard" or "rank"
        How the operands are scaled first.
    categorical : names, positions or a mask
        Columns to leave alone although they hold numbers.

    Examples
    --------
    >>> table = pd.DataFrame({"a": [1, 6, 8], "b": [0, 3, 2]})
    >>> ArithmeticFeatures(["*", "/"]).fit_transform(table)
       a  b  a * b  a / b
    0  1  0    0.0    NaN
    1  6  3   18.0    2.0
    2  8  2   16.0    4.0
    """

    operations: Sequence[str] = ("+", "-", "*", "/")
    _: KW_ONLY
    scale: str | None = None
    categorical: Categorical = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the operands, and their scales. `y` is not used."""
        check_choice("scale", self.scale, SCALES)
        operations = _checked(self.operations)
        n_rows = len(as_table(X).data)
        training = read_training(X, np.zeros(n_rows), None, self.categorical, classify=False)
        schema, examples = training.schema, training.examples
        operands = [
            j
            for j, column in enumerate(schema.used)
            if column.kind == "number" and _has_three_values(examples.cells[:, j])
        ]
        operands.sort(key=lambda j: _natural_order(schema.used[j].name))
        _check_size(n_rows, len(schema.columns), len(operands), len(operations))
        training.describe_input_on(self)
        self.schema_, self.operations_ = schema, operations
        self.operands_ = schema.positions[operands]
        self.scaling_ = fit_basis(examples, scale=self.scale, columns=operands).scaling
        return self

    def transform(self, X: Any) -> np.ndarray | pd.DataFrame:
        check_is_fitted(self)
        table, columns = as_table(X), self.schema_.columns
        sources = self.schema_.locate(table, type(self).__name__)
        _check_size(len(table.data), len(columns), len(self.operands_), len(self.operations_))
        operands = np.empty((len(table.data), len(self.operands_)))
        for at, j in enumerate(self.operands_):
            operands[:, at] = columns[j].cells(table.column(sources[j]))
        derived = _combine(self.scaling_.apply(operands).T.copy(), self.operations_).T
        if table.names is None:
            return np.hstack([np.asarray(table.data), derived])
        given = (X if isinstance(X, pd.DataFrame) else pd.DataFrame(table.data)).iloc[:, sources]
        frame = pd.concat([given, pd.DataFrame(derived, given.index, copy=False)], axis=1)
        return frame.set_axis(self.get_feature_names_out(), axis=1)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """The given names, then `a + b`, `a - b`, … for each pair."""
        given = super().get_feature_names_out(input_features).tolist()
        names = dict.fromkeys(given)
        for a, b in combinations([_operand(given[j]) for j in self.operands_], 2):
            for sign in self.operations_:
                name = f"{sign}({a}, {b})" if sign.isalpha() else f"{a} {sign} {b}"
                while name in names:
                    name += "'"
                names[name] = None
        return np.array(list(names), dtype=object)


def _combine(operands: Floats, operations: Sequence[str]) -> Floats:
    """Each row of `operands` with each later one, under every operation."""
    n_operands, n_rows = operands.shape
    derived = np.empty((comb(n_operands, 2), len(operations), n_rows))
    start = 0
    for first in range(n_operands - 1):
        block = derived[start : start + n_operands - 1 - first]
        with np.errstate(all="ignore"):
            for at, sign in enumerate(operations):
                OPERATIONS[sign](operands[first], operands[first + 1 :], out=block[:, at])
        block[np.isinf(block)] = np.nan
        start += len(block)
    return derived.reshape(-1, n_rows)


def _checked(operations: object) -> tuple[str, ...]:
    given = [operations] if isinstance(operations, str) else operations
    if not isinstance(given, Collection) or len(given) == 0:
        raise InputError(f"operations={operations!r} is not valid. Use some of {[*OPERATIONS]}.")
    for sign in given:
        check_choice("operations", sign, OPERATIONS)
    return tuple(sign for sign in OPERATIONS if sign in given)


def _check_size(n_rows: int, n_given: int, n_operands: int, n_operations: int) -> None:
    width = n_given + comb(n_operands, 2) * n_operations
    if width > MAX_COLUMNS or n_rows * width > MAX_ARITHMETIC_CELLS:
        raise InputError(
            f"ArithmeticFeatures would turn {n_operands:,} numeric columns into {width:,} columns "
            f"of {n_rows:,} rows, which is {n_rows * width:,} cells. The limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_ARITHMETIC_CELLS:,} cells. Give it fewer columns, "
            "operations or rows."
        )


def _has_three_values(cells: Floats) -> bool:
    return bool(((cells > np.nanmin(cells)) & (cells < np.nanmax(cells))).any())


def _natural_order(name: str) -> tuple[str, str]:
    """Puts x2 before x10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def _operand(name: str) -> str:
    """In brackets, if the name could be read as a formula."""
    return f"({name})" if re.search(r"[+*/]| - ", name) else name
