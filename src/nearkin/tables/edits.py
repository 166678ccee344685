"""A model's training rows with some added, relabelled or removed."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError, notify
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.columns import Column, Values, learn_column
from nearkin.tables.copies import Keys, cell_keys, mix
from nearkin.tables.examples import Examples, canonical_order
from nearkin.tables.folds import NO_GROUP
from nearkin.tables.frames import CodedTable, InputTable, as_rows, as_table
from nearkin.tables.keys import as_spelt_in
from nearkin.tables.names import match_names
from nearkin.tables.schema import Schema
from nearkin.tables.targets import class_codes, read_targets, row_mass, target_numbers
from nearkin.tables.training import (
    RowFacts,
    RowNames,
    as_ids,
    column_named,
    index_labels,
    read_row_facts,
)
from nearkin.tables.vectors import VectorColumn, learn_vectors

ColumnCells = tuple[Column, Floats]


@dataclass(frozen=True, eq=False)
class EditedRows:
    """The rows that stay come first, in their old order. Old categories and classes keep their
    codes, and new ones follow them."""

    schema: Schema
    examples: Examples
    names: RowNames
    classes: np.ndarray | None
    kept: Ints
    """The model's rows that stay."""
    newly_varying: dict[int, ColumnCells] = field(default_factory=dict)
    """By position, the columns that were constant until rows were added."""

    def without(self, rows: Any) -> Self:
        stays = np.ones(len(self.examples), dtype=bool)
        stays[self._find(rows)] = False
        if not stays.any():
            raise InputError("That would remove every row. A model needs at least one.")
        # A file of format 2 does not record what its identifiers tell apart.
        names = self.names.having_seen(self.names.ids).take(stays)
        return self._with(self.examples.take(stays), names, kept=self.kept[stays])

    def relabelled(self, rows: Any, y: Any) -> Self:
        found = self._find(rows)
        if not len(found) and not np.size(y):
            return self
        y = _for_each(y, len(found))
        if y is not None and len(y) != len(found):
            raise InputError(f"Got {len(y):,} labels for {len(found):,} rows.")
        classes, given = self._coded(read_targets(y, len(found)))
        targets = self.examples.targets.copy()
        targets[found] = given
        if (torn := found[targets[found] != given]).size:
            raise InputError(f"Row {self.names.positions[torn[0]]} is given two different labels.")
        return self._with(replace(self.examples, targets=targets), self.names, classes=classes)

    def with_added(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any, ids: Any
    ) -> Self:
        X = as_rows(X)
        table, names = as_table(X), self.names
        sources = self.schema.locate(table)
        n_new = len(table.data)
        labels = read_targets(_for_each(y, n_new), n_new)
        if time is None and names.time_name in self.schema.names:
            # The model's own column knows whether its dates have the day or the month first.
            at = self.schema.names.index(names.time_name)
            time = self.schema.columns[at].cells(table.column(sources[at]))
        facts = read_row_facts(
            table,
            _or_column(sample_weight, names.weight_name, table),
            _or_column(groups, names.group_name, table),
            _or_column(time, names.time_name, table),
            () if self.examples.groups is None else self.examples.groups,
            names.exact_groups,
        )
        weighed = np.arange(n_new) if facts.weights is None else np.flatnonzero(facts.weights)
        if not len(weighed):
            raise InputError("Every sample weight is zero. Give some row a weight above zero.")
        classes, targets = self._coded(labels[weighed])
        schema = _with_new_levels(self.schema, table, sources, weighed)
        cells = schema.read(X)[weighed]
        told = [a[weighed] for a in (facts.weights, facts.time, facts.groups) if a is not None]
        order = canonical_order([*cells.T, targets, *told])
        rows = weighed[order]
        old, new = self._related(facts, rows)
        added = Examples(cells[order], schema.levels, targets[order], 0, np.ones(len(rows)), **new)
        before = replace(self.examples, levels=schema.levels, columns=schema.used, **old)
        examples = before.joined(added)
        named = self._named(rows, n_new, facts.weights, _new_ids(names, X, table, ids))
        named = replace(named, exact_groups=facts.names["exact_groups"])
        varying = {
            at: both
            for at in schema.constants
            if (both := _varied(schema, at, table.column(sources[at]), rows, len(before)))
        }
        _notify_unrecorded(schema, table, sources)
        return self._with(examples, named, schema=schema, classes=classes, newly_varying=varying)

    def changed(self, before: Examples) -> Ints:
        """The rows that were relabelled or added."""
        relabelled = self.examples.targets[: len(self.kept)] != before.targets[self.kept]
        return np.append(np.flatnonzero(relabelled), np.arange(len(self.kept), len(self.examples)))

    def counts(self, before: Examples) -> tuple[int, int, int]:
        """How many rows were added, relabelled and removed."""
        added = len(self.examples) - len(self.kept)
        return added, len(self.changed(before)) - added, len(before) - len(self.kept)

    def added_keys(self) -> Keys:
        """From the values of the added rows, and not their codes, which depend on the batch."""
        cells = self.examples.cells[len(self.kept) :].T
        values = (
            c.contents_at(v) if c.levels else v
            for c, v in zip(self.schema.used, cells, strict=True)
        )
        return reduce(
            mix, map(cell_keys, map(pd.Series, values)), np.zeros(cells.shape[1], np.uint64)
        )

    def as_given(self) -> tuple[CodedTable, np.ndarray, RowFacts, RowNames]:
        """The table, targets and facts that a fresh fit would be given, and the rows' names."""
        order, schema = np.argsort(self.names.positions), self.schema
        examples, names = self.examples.take(order), self.names.take(order)
        known = {at: (column, cells[order]) for at, (column, cells) in self.newly_varying.items()}
        for j, at in enumerate(schema.positions.tolist()):
            known[at] = schema.used[j], examples.cells[:, j]
        columns, cells = zip(
            *(
                _read_again(*(known.get(at) or schema.constant_cells(at, len(order))))
                for at in range(len(schema.columns))
            ),
            strict=True,
        )
        table = CodedTable(np.column_stack(cells), schema.names if schema.named else None, columns)
        targets = examples.targets if self.classes is None else self.classes[examples.targets]
        told = {"set_aside": names.set_aside}
        return table, targets, RowFacts(names.weights, examples.groups, examples.time, told), names

    def _with(self, examples: Examples, names: RowNames, **changes: Any) -> Self:
        classes = changes.get("classes", self.classes)
        mass = row_mass(names.weights, len(examples))[1]
        if len(mass) < len(examples):
            raise InputError("These sample weights are too far from the model's to be compared.")
        examples = replace(examples, mass=mass, n_classes=0 if classes is None else len(classes))
        return replace(self, examples=examples, names=names, **changes)

    def _find(self, rows: Any) -> Ints:
        wanted = np.ravel(list(rows) if isinstance(rows, set | frozenset) else rows)
        if wanted.size and wanted.dtype.kind not in "iu":
            raise InputError(
                f"rows holds {quoted(wanted[0])}, but needs whole numbers: those of "
                "Explanation.rows, or of the column `row` of `disputed`."
            )
        found = pd.Index(self.names.positions).get_indexer(wanted.astype(np.int64))
        if (found < 0).any():
            raise InputError(
                f"The model has no row {wanted[found.argmin()]}. Its rows are numbered from 0 to "
                f"{self.names.n_given - 1}, less any that were removed or had no weight."
            )
        return found.astype(np.int64)

    def _coded(self, labels: np.ndarray) -> tuple[np.ndarray | None, NDArray[Any]]:
        """The classes, with any new ones last, and the labels as targets."""
        if (known := self.classes) is None:
            return None, target_numbers(labels)
        given, codes = class_codes(labels, len(labels))
        if isinstance(given[0], str) != isinstance(known[0], str):
            raise InputError(
                f"The label {given.item(0)!r} is not of the type of the model's classes, such as "
                f"{known.item(0)!r}. Classes must be all text or all numbers."
            )
        if known.dtype.kind in "biuf" and (given.astype(known.dtype) == given).all():
            given = given.astype(known.dtype)
        new = given[pd.Index(known).get_indexer(given) < 0]
        classes = np.concatenate([known, new]) if len(new) else known
        return classes, pd.Index(classes).get_indexer(given).astype(np.int64)[codes]

    def _related(self, facts: RowFacts, rows: Ints) -> tuple[dict[str, Any], dict[str, Any]]:
        """The groups and times of the old rows and of the new, where either have them."""
        old, new, examples = {}, {}, self.examples
        if examples.groups is not None and facts.groups is None:
            notify("The model has groups and the new rows have none, so each stands alone.")
        if examples.time is not None and facts.time is None:
            notify("The model has times and the new rows have none, so they count as the latest.")
        latest = np.nan if examples.time is None else np.fmax.reduce(examples.time)
        for name, blank, usual in (("groups", NO_GROUP, NO_GROUP), ("time", np.nan, latest)):
            had, given = getattr(examples, name), getattr(facts, name)
            if had is not None or given is not None:
                old[name] = np.full(len(examples), blank) if had is None else had
                new[name] = np.full(len(rows), usual) if given is None else given[rows]
        return old, new

    def _named(self, rows: Ints, n_new: int, weights: Floats | None, ids: Any) -> RowNames:
        names, n_old = self.names.having_seen(ids), len(self.examples)
        positions = names.n_given + rows
        joined: dict[str, Any] = {"positions": np.append(names.positions, positions)}
        if names.numbers is not None:
            ahead = (names.numbers - names.positions).max()
            joined["numbers"] = np.append(names.numbers, positions + ahead)
        if weights is not None or names.weights is not None:
            had = np.ones(n_old) if names.weights is None else names.weights
            usual = np.full(len(rows), np.sort(had).mean())
            joined["weights"] = np.append(had, usual if weights is None else weights[rows])
        if ids is not None or names.ids is not None:
            old = np.full(n_old, "", dtype=object) if names.ids is None else names.ids
            new = np.full(len(rows), "", dtype=object) if ids is None else as_ids(ids)[rows]
            new = as_ids(as_spelt_in(old.tolist(), new.tolist(), names.exact_ids))
            whole = old.dtype.kind == new.dtype.kind != "O"
            parts = [old, new] if whole else [old.astype(object), new.astype(object)]
            joined |= {"ids": as_ids(np.concatenate(parts)), "id_name": names.id_name or "id"}
        return replace(names, n_given=names.n_given + n_new, **joined)


def _for_each(y: Any, n_rows: int) -> Any:
    return [y] * n_rows if np.isscalar(y) else y


def _or_column(given: Any, name: str | None, table: InputTable) -> Any:
    """What was given or else, if the table has it, the column that `fit` took it from."""
    if given is None and name and match_names([name], table.names or [], "The table"):
        return name
    return given


def _new_ids(names: RowNames, X: Any, table: InputTable, ids: Any) -> Any:
    if ids is None and names.ids is None:
        return None
    if isinstance(ids := _or_column(ids, names.id_name, table), str):
        at = column_named(table, "ids", ids)
        ids = X[ids] if isinstance(X, pd.DataFrame) and ids in X else table.column(at)
    if ids is not None and len(ids) != len(table.data):
        raise InputError(f"X has {len(table.data):,} rows but ids has {len(ids):,}.")
    return index_labels(X)[0] if ids is None else ids


def _with_new_levels(schema: Schema, table: InputTable, sources: Ints, rows: Ints) -> Schema:
    columns = list(schema.columns)
    for at in schema.positions.tolist():
        if (column := columns[at]).levels:
            columns[at] = _extended(column, pd.Series(table.column(sources[at])).iloc[rows])
    return replace(schema, columns=tuple(columns))


def _extended(column: Column, values: pd.Series) -> Column:
    unseen = values[column.cells(values) < 0]
    return column.with_more(column.contents(unseen)) if len(unseen) else column


def _varied(schema: Schema, at: int, values: Values, rows: Ints, n_old: int) -> ColumnCells | None:
    """A constant column's cells, old and new, if the new differ."""
    column, old = schema.constant_cells(at, n_old)
    if np.isnan(old[0]):  # An empty column showed no kind, unless it was given as categories.
        column, new = learn_column(column.name, values, column.kind == "category")
    else:
        if column.levels:
            column = _extended(column, pd.Series(values).iloc[rows])
        new = column.cells(values)
    if np.array_equal(new[rows], np.full(len(rows), old[0]), equal_nan=True):
        return None
    return column, np.append(old, new[rows])


def _notify_unrecorded(schema: Schema, table: InputTable, sources: Ints) -> None:
    recorded = {*schema.constants, *schema.positions.tolist()}
    plain = (at for at, c in enumerate(schema.columns) if at not in recorded and type(c) is Column)
    if varied := [at for at in plain if pd.Series(table.column(sources[at])).nunique() > 1]:
        notify(
            f"The model still ignores {quoted_list([schema.names[at] for at in varied])}: all "
            "training rows were alike there, and its file does not record their value. To learn "
            "from it, fit on the whole table."
        )


def _read_again(column: Column, cells: Floats) -> ColumnCells:
    """As a fresh fit would read these cells: with just their own levels, in order."""
    if column.kind != "category":
        return column, cells
    distinct, inverse = np.unique(cells, return_inverse=True)
    contents = pd.Series(column.contents_at(distinct), dtype=object)
    if isinstance(column, VectorColumn):
        learned: ColumnCells = learn_vectors(column.name, contents)
    else:
        learned = learn_column(column.name, contents, categorical=True)
    return learned[0], learned[1][inverse]
