"""Reading a table to learn from: its target, its features, and the columns to leave out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Bools, Ints
from nearkin.errors import InputError, check_choice, notify
from nearkin.io.identifiers import find_identifiers
from nearkin.io.layout import Layout
from nearkin.io.options import ReadOptions
from nearkin.io.sources import FilePath, open_source
from nearkin.io.table_format import TableFormat
from nearkin.io.tables import FileColumns
from nearkin.io.targets import absent_labels, are_padded_codes, notify_lookalikes
from nearkin.render.text import counted, quoted, quoted_list
from nearkin.tables.parsing.cells import EMPTY, TextCells
from nearkin.tables.parsing.kinds import CATEGORY, DATE, NUMBER, ParsedCells, kind_of
from nearkin.tables.parsing.numbers import NumberCells
from nearkin.tables.targets import CLASSIFICATION, REGRESSION, guess_task

Column = str | int


@dataclass(frozen=True, eq=False)
class TrainingTable:
    X: pd.DataFrame
    y: pd.Series
    task: str
    task_reason: str
    target_name: str
    ids: NDArray[Any] | None
    id_name: str | None
    groups: Ints | None
    rows: Ints  # each row's place among the rows of data, from 1
    lines: Ints  # each row's line in the file, or row in the sheet
    kinds: dict[str, str]
    left_out: dict[str, str]  # column name -> why
    layout: Layout
    table_format: dict[str, Any]  # to keep with the model, for `read_queries`

    def describe(self) -> list[tuple[str, str]]:
        """Labelled facts about what was read, ready to print."""
        facts = [*self.layout.describe(), ("Rows", f"{len(self.y):,}")]
        for kind, label in ((NUMBER, "Numbers"), (DATE, "Dates"), (CATEGORY, "Categories")):
            if names := [name for name, own in self.kinds.items() if own == kind]:
                more = f" and {len(names) - 30:,} more" if len(names) > 30 else ""
                facts.append((label, f"{len(names):,}: {', '.join(names[:30])}{more}"))
        if self.left_out:
            reasons = (f"{name} ({why})" for name, why in self.left_out.items())
            facts.append(("Left out", ", ".join(reasons)))
        task = f"{self.task} ({self.task_reason})"
        return [*facts, ("Target", self.target_name), ("Task", task)]


def read_training(
    path: FilePath,
    target: Column,
    options: ReadOptions | None = None,
    *,
    task: str | None = None,
    id_column: Column | None = None,
    group: Column | None = None,
    drop: Iterable[Column] = (),
    keep: Iterable[Column] = (),
) -> TrainingTable:
    """Read features and a target. Columns go by name, position from 1 or "last".

    Identifiers are left out unless they are in `keep`, and so are rows with no target.
    """
    check_choice("task", task, (CLASSIFICATION, REGRESSION, None))
    options = options or ReadOptions()
    source = open_source(path, options)
    layout, names = source.layout, source.layout.names
    roles = _Roles.of(layout, target, id_column, group, drop, keep)
    features = [at for at in range(len(names)) if at != roles.target and at not in roles.aside]
    labels = {at for at in (roles.id, roles.group) if at is not None}
    as_text = labels | ({roles.target} if task == CLASSIFICATION else set())
    columns = FileColumns(source, options, sorted({*features, roles.target, *labels}), as_text)

    reading, task, task_reason = _target(columns, roles.target, task)
    readings = {at: columns.reading(at) for at in features}
    table = columns.table(readings | ({roles.target: reading} if task == REGRESSION else {}))
    name = names[roles.target]
    y = table.frame[name] if task == REGRESSION else _classes(columns, roles.target)
    known = _rows_with_target(y, columns, roles.target)
    if task == CLASSIFICATION:
        # Rows of a class share one string, which they would not in pandas' own text type.
        y = y.astype(object)

    X = table.frame[[names[at] for at in features]]
    kept = {names[at] for at in (*roles.keep, *columns.numeric)}
    identifiers = _identifiers(X, kept, layout.header)
    X = X.drop(columns=list(identifiers))
    if not X.shape[1]:
        raise InputError(
            f"{layout.file} has no column to learn from besides the target {quoted(name)}. "
            "If its columns were not told apart, give --separator."
        )
    for feature in X.select_dtypes("category"):
        notify_lookalikes(X[feature].cat.categories[:1_000], f"categories of {quoted(feature)}")
    if not known.all():
        X, y = X[known].reset_index(drop=True), y[known].reset_index(drop=True)
    return TrainingTable(
        X=X,
        y=y,
        task=task,
        task_reason=task_reason,
        target_name=name,
        ids=None if roles.id is None else _ids(columns.text(roles.id))[known],
        id_name=None if roles.id is None else names[roles.id],
        groups=None if roles.group is None else _groups(columns.text(roles.group))[known],
        rows=table.rows[known],
        lines=table.lines[known],
        kinds={name: table.kinds[name] for name in X.columns},
        left_out={names[at]: why for at, why in roles.aside.items()} | identifiers,
        layout=table.layout,
        table_format=TableFormat.of(table, X, roles.target, options).to_json(),
    )


@dataclass(frozen=True)
class _Roles:
    """The positions of the columns that the user named."""

    target: int
    id: int | None
    group: int | None
    keep: list[int]
    aside: dict[int, str]  # not to be learned from, and why

    @classmethod
    def of(
        cls,
        layout: Layout,
        target: Column,
        id_column: Column | None,
        group: Column | None,
        drop: Iterable[Column],
        keep: Iterable[Column],
    ) -> "_Roles":
        target_at = layout.position(target, "--target")
        id_at = None if id_column is None else layout.position(id_column, "--id")
        group_at = None if group is None else layout.position(group, "--group")
        aside = dict.fromkeys(layout.positions(drop, "--drop"), "--drop")
        aside |= {at: why for at, why in ((group_at, "--group"), (id_at, "--id")) if at is not None}
        kept = layout.positions(keep, "--keep")
        for at, why in aside.items():
            if at == target_at or (at in kept and why == "--drop"):
                other = "--target" if at == target_at else "--keep"
                name = quoted(layout.names[at])
                raise InputError(f"{name} is given to both {other} and {why}. Choose one.")
        aside = {at: f"given to {why}" for at, why in aside.items() if at not in kept}
        return cls(target_at, id_at, group_at, kept, aside)


def _target(columns: FileColumns, at: int, task: str | None) -> tuple[ParsedCells, str, str]:
    """How to read the target, the task, and the reason for the task."""
    cells, place, source = columns.cells[at], columns.place(at), columns.source
    if task == CLASSIFICATION:
        return cells, task, "as asked"
    if task == REGRESSION and isinstance(cells, TextCells) and at not in columns.numeric:
        numerals = NumberCells.of(cells)
        problem = "is not a number, which regression needs"
        place.refuse(cells, numerals.strays, problem, "Correct it, or use --task classification.")
        return numerals, task, "as asked"
    if task is None and at not in columns.numeric and are_padded_codes(source.sample([at])[at]):
        return cells, CLASSIFICATION, "it holds codes with leading zeros"
    reading = columns.reading(at)
    if kind_of(reading) == DATE:
        raise InputError(
            f"The target {quoted(place.name)} holds dates. Turn them into numbers, such as days "
            "since a start, or use --task classification to treat each as a class."
        )
    if task == REGRESSION:
        return reading, task, "as asked"
    if isinstance(reading, NumberCells):
        return reading, *guess_task(reading.values(reading.own_mark() or "."))
    if isinstance(reading, np.ndarray):
        return reading, *guess_task(reading)
    return reading, CLASSIFICATION, "it holds categories"


def _classes(columns: FileColumns, at: int) -> pd.Series:
    text = columns.text(at)
    classes = text.categories(EMPTY if at in columns.categorical else absent_labels(text))
    notify_lookalikes(classes.categories, "classes")
    return pd.Series(
        classes.rename_categories(classes.categories.astype(object)), name=columns.layout.names[at]
    )


def _rows_with_target(y: pd.Series, columns: FileColumns, at: int) -> Bools:
    known: Bools = y.notna().to_numpy()
    layout, name = columns.layout, quoted(columns.layout.names[at])
    if not known.any():
        raise InputError(
            f"The target {name} is empty in every row of {layout.file}. Choose another."
        )
    if not known.all():
        lines = columns.lines[~known]
        shown = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
        notify(
            f"Left out {counted(len(lines), 'row')} with an empty target {name} "
            f"({layout.line_word}{'s' if len(lines) > 1 else ''} {shown})."
        )
    return known


def _identifiers(X: pd.DataFrame, kept: set[str], header: bool) -> dict[str, str]:
    found = find_identifiers(X, kept, header)
    if found and len(found) == X.shape[1]:
        notify(
            f"Kept {quoted_list(found)}, which may only label the rows, as there is nothing else."
        )
        return {}
    for name, reason in found.items():
        notify(
            f"Left out column {quoted(name)} as {reason}. "
            f"To learn from it, use --keep {quoted(name)}."
        )
    return found


def _ids(text: TextCells) -> NDArray[Any]:
    return np.array(text.words, dtype=object)[text.codes]


def _groups(text: TextCells) -> Ints:
    """A number for each group. A row with an empty cell is a group of its own."""
    categories = text.categories()
    codes = categories.reorder_categories(categories.categories.sort_values()).codes.astype(
        np.int64
    )
    codes[codes < 0] = len(categories.categories) + np.arange((codes < 0).sum())
    return codes
