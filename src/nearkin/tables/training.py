"""The training rows in canonical order, and how people know each of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.tables.columns import Column
from nearkin.tables.examples import Examples, canonical_order
from nearkin.tables.frames import as_table
from nearkin.tables.schema import Categorical, Schema, learn_schema
from nearkin.tables.targets import class_codes, read_targets, row_mass, target_name, target_numbers


@dataclass(frozen=True, eq=False)
class RowNames:
    """Each array has an entry for each row of the model's `Examples`."""

    positions: Ints
    """Where the row stood in what was given to `fit`."""
    n_given: int
    numbers: Ints | None = None
    """Its number in the source file."""
    ids: NDArray[Any] | None = None
    id_name: str | None = None
    target_name: str | None = None


@dataclass(frozen=True, eq=False)
class Training:
    schema: Schema
    examples: Examples
    names: RowNames
    classes: np.ndarray | None
    has_feature_names: bool
    """Whether the columns were named with text, which is scikit-learn's test."""

    def recast(self, columns: Mapping[int, Column], cells: Floats | None = None) -> Self:
        """With some columns of the cells, by their positions there, read in another way."""
        by_position = {int(self.schema.positions[j]): column for j, column in columns.items()}
        given = tuple(by_position.get(at, column) for at, column in enumerate(self.schema.columns))
        schema = replace(self.schema, columns=given)
        cells = self.examples.cells if cells is None else cells
        examples = replace(self.examples, cells=cells, levels=schema.levels, columns=schema.used)
        return replace(self, schema=schema, examples=examples)

    def describe_input_on(self, estimator: Any) -> None:
        """Clear an earlier fit, and set the attributes by which scikit-learn knows the input."""
        for name in [name for name in vars(estimator) if name.endswith("_")]:
            delattr(estimator, name)
        estimator.n_features_in_ = len(self.schema.columns)
        if self.has_feature_names:
            estimator.feature_names_in_ = np.array(self.schema.names, dtype=object)


def read_training(
    X: Any, y: Any, sample_weight: Any, categorical: Categorical, classify: bool
) -> Training:
    table = as_table(X)
    n_given = len(table.data)
    given_targets = read_targets(y, n_given)
    kept, mass = row_mass(sample_weight, n_given)
    targets: NDArray[Any]
    if classify:
        classes, targets = class_codes(given_targets[kept])
    else:
        classes, targets = None, target_numbers(given_targets)[kept]
    schema, columns = learn_schema(table, categorical, kept)
    last_key = _nameless(cast(Ints, targets), columns) if classify else targets
    order = canonical_order([*columns, mass, last_key])
    examples = Examples(
        _gather(columns, order),
        schema.levels,
        targets[order],
        0 if classes is None else len(classes),
        mass[order],
        schema.used,
    )
    positions = np.arange(n_given)[kept][order]
    ids, id_name = _index_labels(X)
    names = RowNames(
        positions, n_given, None, None if ids is None else ids[positions], id_name, target_name(y)
    )
    labels = X.columns if isinstance(X, pd.DataFrame) else ()
    text_labels = schema.named and all(isinstance(label, str) for label in labels)
    return Training(schema, examples, names, classes, text_labels)


def as_ids(values: Any) -> NDArray[Any]:
    """Identifiers as whole numbers if they are, and otherwise as text."""
    series = pd.Series(values)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iu":
        return series.to_numpy()
    return series.astype(str).fillna("").to_numpy(dtype=object)


def _nameless(codes: Ints, columns: list[Floats]) -> Ints:
    """Classes numbered by their sizes and rows, so that renaming them moves no row."""
    sizes = np.bincount(codes)
    digests = np.zeros(len(sizes), dtype=np.int64)
    for column in columns[:1]:
        np.add.at(digests, codes, (column + 0.0).view(np.int64) % 1_000_003)
    return np.argsort(np.lexsort((digests, sizes)))[codes]


def _gather(columns: list[Floats], order: Ints) -> Floats:
    cells = np.empty((len(order), len(columns)))
    while columns:  # frees each column once it is copied
        column = columns.pop()
        cells[:, len(columns)] = column[order]
    return cells


def _index_labels(X: Any) -> tuple[NDArray[Any] | None, str | None]:
    """A pandas index that says more than a row's position."""
    if not isinstance(X, pd.DataFrame) or X.index.equals(pd.RangeIndex(len(X))):
        return None, None
    name = X.index.name
    return as_ids(X.index.to_flat_index()), "index" if name is None else str(name)
