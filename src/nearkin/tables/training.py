"""The training rows in canonical order, and how people know each of them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import InputError, notify
from nearkin.limits import MAX_CLASSES
from nearkin.render.text import exact_number, quoted, quoted_list
from nearkin.tables.columns import Column
from nearkin.tables.examples import Examples, canonical_order
from nearkin.tables.folds import read_groups, time_cells
from nearkin.tables.frames import CodedTable, InputTable, as_series, as_table
from nearkin.tables.keys import share_a_key
from nearkin.tables.names import match_names
from nearkin.tables.provenance import Provenance
from nearkin.tables.schema import Categorical, Schema, categorical_positions, learn_schema
from nearkin.tables.targets import (
    class_codes,
    read_targets,
    read_weights,
    row_mass,
    target_name,
    target_numbers,
)
from nearkin.tables.wild import slips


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
    weights: Floats | None = None
    """Its sample weight as it was given."""
    weight_name: str | None = None
    group_name: str | None = None
    time_name: str | None = None
    """With the two before it, the columns that `fit` was told to take these from."""
    set_aside: dict[int, str] = field(default_factory=dict)
    """By their positions in the table as it was given, the columns of weights and groups."""
    exact_ids: bool = False
    """Whether any table has had two identifiers such as 007 and 7, even in rows that are gone."""
    exact_groups: bool = False
    """Whether any table has had two such groups."""

    @property
    def shown_numbers(self) -> Ints:
        return self.positions if self.numbers is None else self.numbers

    def take(self, rows: Ints | Bools) -> Self:
        arrays: Any = {name: getattr(self, name) for name in ("numbers", "ids", "weights")}
        kept: Any = {name: array[rows] for name, array in arrays.items() if array is not None}
        return replace(self, positions=self.positions[rows], **kept)

    def having_seen(self, ids: Any) -> Self:
        """After a table with these identifiers: all of them, before any row is left out."""
        if ids is None or self.exact_ids:
            return self
        return replace(self, exact_ids=share_a_key(pd.Series(as_series(ids))))

    def with_ids(self, ids: Any, name: str | None) -> Self:
        """`ids` has one for each row that was given, or is None."""
        kept = None if ids is None else as_ids(ids)[self.positions]
        return replace(self.having_seen(ids), ids=kept, id_name=name)


@dataclass(frozen=True, eq=False)
class RowFacts:
    """What `fit` is told of each row beside its cells and target, and the columns that held it."""

    weights: Floats | None
    groups: Ints | None
    time: Floats | None
    names: dict[str, Any]
    """By field of `RowNames`."""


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

    def with_constants(self, positions: Collection[int]) -> Self:
        """With the constant columns among `positions` put back, as the last of the cells.

        They teach nothing, but a query may differ there. An empty column stays out.
        """
        schema, columns = self.schema, list(self.schema.columns)
        held = [at for at in sorted(positions) if not pd.isna(schema.constants.get(at))]
        if not held:
            return self
        cells = [self.examples.cells]
        for at in held:
            columns[at], constant = schema.constant_cells(at, len(self.examples))
            cells.append(constant)
        constants = {at: value for at, value in schema.constants.items() if at not in held}
        schema = Schema(tuple(columns), schema.named, np.append(schema.positions, held), constants)
        return replace(self, schema=schema).recast({}, np.column_stack(cells))

    def positions_of(self, named: Categorical, parameter: str = "categorical") -> set[int]:
        """The places in the schema of the columns that a parameter names, counts or masks."""
        return set(_places(named, self.schema.names, self.names.set_aside, parameter))

    def describe_input_on(self, estimator: Any) -> None:
        """Clear an earlier fit, and set the attributes that describe the input."""
        for name in [name for name in vars(estimator) if name.endswith("_")]:
            delattr(estimator, name)
        estimator.n_features_in_ = len(self.schema.columns)
        estimator.provenance_ = Provenance.of(self.examples, len(self.schema.columns), self.classes)
        if self.has_feature_names:
            estimator.feature_names_in_ = np.array(self.schema.names, dtype=object)


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any,
    categorical: Categorical,
    classify: bool,
    groups: Any = None,
    time: Any = None,
    most_classes: int = MAX_CLASSES,
) -> Training:
    table = as_table(X)
    targets = read_targets(y, len(table.data))
    facts = read_row_facts(table, sample_weight, groups, time)
    if set_aside := facts.names["set_aside"]:
        table = _without(table, set_aside)
        categorical = _places(categorical, table.names or [], set_aside, "categorical")
    training = make_training(table, targets, facts, categorical, classify, most_classes)
    names = replace(training.names.with_ids(*index_labels(X)), target_name=target_name(y))
    labels = X.columns if isinstance(X, pd.DataFrame) else ()
    text_labels = training.has_feature_names and all(isinstance(label, str) for label in labels)
    return _without_slips(replace(training, names=names, has_feature_names=text_labels))


def _without_slips(training: Training) -> Training:
    """One date typed as 2032 for 2023 would make the real future a part of the past."""
    examples, time = training.examples, training.examples.time
    if time is None or not (odd := slips(time)).any():
        return training
    cells, first, where = examples.cells.copy(), time[odd][0], "The rows' time"
    shown = exact_number(first)
    for j, column in enumerate(training.schema.used):
        if np.array_equal(cells[:, j], time, equal_nan=True):
            cells[odd, j], where = np.nan, f"Column {quoted(column.name)}"
            shown = column.date_text(first) if column.kind == "date" else shown
    notify(
        f"{where} holds {shown}, far from all the others. Such times are taken for slips, and "
        "read as missing. If it is mistyped, correct it."
    )
    examples = replace(examples, cells=cells, time=np.where(odd, np.nan, time))
    return replace(training, examples=examples)


def make_training(
    table: InputTable,
    given_targets: np.ndarray,
    facts: RowFacts,
    categorical: Categorical,
    classify: bool,
    most_classes: int,
) -> Training:
    n_given = len(table.data)
    kept, mass = row_mass(facts.weights, n_given)
    targets: NDArray[Any]
    if classify:
        classes, targets = class_codes(given_targets[kept], most_classes)
    else:
        classes, targets = None, target_numbers(given_targets)[kept]
    schema, columns = learn_schema(table, categorical, kept)
    last_key = _nameless(cast(Ints, targets), columns) if classify else targets
    related = [keys[kept] for keys in (facts.time, facts.groups) if keys is not None]
    order = canonical_order([*columns, mass, last_key, *related])
    positions = np.arange(n_given)[kept][order]

    def ordered(given: Any) -> Any:
        return None if given is None else given[positions]

    examples = Examples(
        _gather(columns, order),
        schema.levels,
        targets[order],
        0 if classes is None else len(classes),
        mass[order],
        schema.used,
        ordered(facts.groups),
        ordered(facts.time),
    )
    names = RowNames(positions, n_given, weights=ordered(facts.weights), **facts.names)
    return Training(schema, examples, names, classes, schema.named)


def read_row_facts(
    table: InputTable,
    sample_weight: Any,
    groups: Any,
    time: Any,
    known_groups: Any = (),
    exact_groups: bool = False,
) -> RowFacts:
    """Each of the three is None, a value for each row, or the name of a column."""
    n_rows, places = len(table.data), {}

    def read(parameter: str, given: Any, reader: Callable[[Any], Any]) -> Any:
        if isinstance(given, str):
            places[parameter] = at = column_named(table, parameter, given)
            given = pd.Series(table.column(at), name=given)
        values = None if given is None else reader(given)
        if values is not None and len(values) != n_rows:
            raise InputError(f"X has {n_rows:,} rows but {parameter} has {len(values):,}.")
        return values

    def hashes(given: Any) -> Ints:
        nonlocal exact_groups
        keys, exact_groups = read_groups(given, known_groups, exact_groups)
        return keys

    weights = read("sample_weight", sample_weight, lambda given: read_weights(given, n_rows))
    keys = read("groups", groups, hashes)
    times = read("time", time, time_cells)
    fields = {"sample_weight": "weight_name", "groups": "group_name", "time": "time_name"}
    columns = table.names or []
    names = {fields[parameter]: columns[at] for parameter, at in places.items()}
    set_aside = {at: columns[at] for parameter, at in places.items() if parameter != "time"}
    return RowFacts(
        weights, keys, times, {**names, "set_aside": set_aside, "exact_groups": exact_groups}
    )


def column_named(table: InputTable, parameter: str, name: str) -> int:
    found = match_names([name], table.names or [], "The table")
    if name not in found:
        columns = (
            f"Its columns are {quoted_list(table.names)}" if table.names else "It has no names"
        )
        raise InputError(
            f"{parameter}={name!r} names no column of the table. {columns}. Give a column's name, "
            "or a value for each row."
        )
    return found[name]


def _without(table: InputTable, dropped: Collection[int]) -> InputTable:
    names = table.names or []
    kept = [j for j in range(len(names)) if j not in dropped]
    if not kept:
        raise InputError("Beside its groups or weights, the table has no column to learn from.")
    parts: Any = {"data": table.data.take(kept, axis=1), "names": [names[j] for j in kept]}
    if isinstance(table, CodedTable):
        parts["columns"] = tuple(table.columns[j] for j in kept)
    return replace(table, **parts)


def _places(
    named: Categorical, learned: list[str], set_aside: Mapping[int, str], parameter: str
) -> list[int]:
    """Places among the `learned` columns. Users count the columns that were set aside too."""
    given = list(learned)
    for at in sorted(set_aside):
        given.insert(at, set_aside[at])
    chosen = categorical_positions(named, given, parameter) - set_aside.keys()
    return [at - sum(other < at for other in set_aside) for at in chosen]


def as_ids(values: Any) -> NDArray[Any]:
    """Identifiers as whole numbers if they are, and otherwise as text."""
    series = pd.Series(as_series(values))
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iu":
        return series.to_numpy()
    return series.astype(str).mask(series.isna(), "").to_numpy(dtype=object)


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


def index_labels(X: Any) -> tuple[pd.Index | None, str | None]:
    """A pandas index that says more than a row's position."""
    if not isinstance(X, pd.DataFrame) or X.index.equals(pd.RangeIndex(len(X))):
        return None, None
    name = X.index.name
    return X.index.to_flat_index(), "index" if name is None else str(name)
