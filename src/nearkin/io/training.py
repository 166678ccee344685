"""Reading a table to learn from: its target, its features, and the columns to leave out."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Ints
from nearkin.errors import InputError, check_choice, notify
from nearkin.io.identifiers import find_phrases, left_out_identifiers
from nearkin.io.layout import Layout
from nearkin.io.options import ReadOptions
from nearkin.io.sources import FilePath, open_source
from nearkin.io.table_format import TableFormat
from nearkin.io.tables import FileColumns
from nearkin.render.text import counted, quoted, quoted_list
from nearkin.tables.names import folded
from nearkin.tables.parsing.cells import EMPTY, NOT_AVAILABLE, TextCells
from nearkin.tables.parsing.dates import DateCells
from nearkin.tables.parsing.kinds import (
    CATEGORY,
    DATE,
    NUMBER,
    ParsedCells,
    are_codes,
    is_padded,
    kind_of,
)
from nearkin.tables.parsing.numbers import NumberCells, Numeral
from nearkin.tables.periods import digit_spelling
from nearkin.tables.schema import Categorical, categorical_positions
from nearkin.tables.targets import CLASSIFICATION, REGRESSION, TASKS, guess_task
from nearkin.tables.texts import TEXT
from nearkin.tables.vectors import VECTOR, holds_lists

Column = str | int
_KIND_LABELS = {
    NUMBER: "Numbers",
    DATE: "Dates",
    CATEGORY: "Categories",
    TEXT: "Text",
    VECTOR: "Vectors",
}


@dataclass(frozen=True, eq=False)
class TrainingTable:
    X: pd.DataFrame
    y: pd.Series
    task: str
    task_reason: str
    target_name: str
    ids: pd.Categorical | None
    id_name: str | None
    groups: pd.Series | None  # named after their column, as is the time
    time: pd.Series | None
    by: pd.Series | None  # the groups for which figures are wanted
    rows: Ints  # each row's place among the rows of data, from 1
    lines: Ints  # each row's line in the file, or row in the sheet
    kinds: dict[str, str]
    left_out: dict[str, str]  # column name -> why
    layout: Layout
    table_format: dict[str, Any]  # to keep with the model, for `QueryFile`
    read_as_groups: Callable[[str], pd.Series]  # reads a column of the file again, as typed

    def with_categorical(self, categorical: Categorical) -> "TrainingTable":
        """With the kinds that an estimator which has this parameter gives the columns."""
        names = list(self.kinds)
        forced = [names[at] for at in categorical_positions(categorical, names)]
        return replace(self, kinds=self.kinds | dict.fromkeys(forced, CATEGORY))

    def describe(self) -> list[tuple[str, str]]:
        """Labelled facts about what was read, ready to print."""
        facts = [*self.layout.describe(), ("Rows", f"{len(self.y):,}")]
        for kind, label in _KIND_LABELS.items():
            if names := [name for name, own in self.kinds.items() if own == kind]:
                more = f" and {len(names) - 30:,} more" if len(names) > 30 else ""
                facts.append((label, f"{len(names):,}: {', '.join(names[:30])}{more}"))
        if self.left_out:
            reasons = (f"{name} ({why})" for name, why in self.left_out.items())
            facts.append(("Left out", ", ".join(reasons)))
        task = f"{self.task} ({self.task_reason})"
        return [*facts, ("Target", self.target_name), ("Task", task)]

    def without(self, name: str, why: str) -> "TrainingTable":
        """As if the column `name` had been left out in reading."""
        kinds = {other: kind for other, kind in self.kinds.items() if other != name}
        return replace(
            self,
            X=self.X.drop(columns=name),
            kinds=kinds,
            left_out=self.left_out | {name: why},
            table_format=TableFormat.from_json(self.table_format).without(name).to_json(),
        )


def read_training(
    path: FilePath,
    target: Column,
    options: ReadOptions | None = None,
    *,
    task: str | None = None,
    id_column: Column | None = None,
    group: Column | None = None,
    time: Column | None = None,
    by: Column | None = None,
    drop: Iterable[Column] = (),
    keep: Iterable[Column] = (),
    text: Collection[Column] | None = None,
) -> TrainingTable:
    """Read features and a target. Columns go by name, position from 1 or "last".

    Identifiers are left out unless they are in `keep`, and so are rows with no target. For a
    model that reads text, `text` lists columns to read so, beside those that look like it.
    """
    check_choice("task", task, (*TASKS, None))
    options = options or ReadOptions()
    source = open_source(path, options)
    layout, names = source.layout, source.layout.names
    target_at = layout.position(target, "--target")
    id_at = None if id_column is None else layout.position(id_column, "--id")
    group_at = None if group is None else layout.position(group, "--group")
    timed, dropped = layout.positions([time], "--time"), layout.positions(drop, "--drop")
    kept, named = layout.positions(keep, "--keep"), layout.positions(text or (), "--text")
    labels = {at: why for at, why in ((group_at, "--group"), (id_at, "--id")) if at is not None}
    aside = dict.fromkeys(dropped, "--drop") | labels
    layout.refuse_both("--target", [target_at], "--time", timed)
    layout.refuse_both("--target", [target_at], aside.get(target_at, ""), aside)
    layout.refuse_both("--keep", kept, "--drop", set(dropped) - set(labels))
    aside = {at: f"given to {why}" for at, why in aside.items() if at not in kept}
    features = [at for at in range(len(names)) if at != target_at and at not in aside]
    for at in set(named) - set(features):
        why = aside.get(at, "the target")
        raise InputError(f"{quoted(names[at])} is {why}, so it cannot be given to --text.")
    as_text = {*labels, *named} | ({target_at} if task == CLASSIFICATION else set())
    compared = layout.positions([by], "--by")
    read = sorted({*features, target_at, *labels, *timed, *compared})
    columns = FileColumns(source, options, read, as_text)

    parsed, task, task_reason = _target(columns, target_at, task)
    parsed_features = {
        at: (columns.text if at in named else columns.parsed)(at) for at in (*features, *timed)
    }
    table = columns.table(parsed_features | ({target_at: parsed} if task == REGRESSION else {}))
    name = names[target_at]
    y = table.frame[name] if task == REGRESSION else _classes(columns, target_at)
    known = _rows_with_target(y, columns, target_at)

    X = table.frame[[names[at] for at in features]]
    texts = {names[at] for at in named}
    if text is not None:
        plain = {names[at] for at in layout.positions(options.categorical, "--categorical")}
        texts |= find_phrases(X) - plain
    wanted = texts | {names[at] for at in (*kept, *timed, *columns.numeric)}
    identifiers = left_out_identifiers(X, wanted, layout.header)
    X = X.drop(columns=list(identifiers))
    if not X.shape[1]:
        raise InputError(
            f"{layout.file} has no column to learn from besides the target {quoted(name)}. "
            "If its columns were not told apart, give --separator."
        )
    for feature in X.select_dtypes("category").columns.drop(list(texts)):
        _notify_lookalikes(X[feature].cat.categories[:1_000], f"categories of {quoted(feature)}")
    if not known.all():
        X, y = X[known].reset_index(drop=True), y[known].reset_index(drop=True)
    kinds = {name: VECTOR if holds_lists(X[name]) else table.kinds[name] for name in X.columns}
    kinds |= {n: DATE for n in X if kinds[n] == NUMBER and digit_spelling(X[n].to_numpy())}
    kinds |= dict.fromkeys(texts, TEXT)

    def read_as_groups(name: str) -> pd.Series:
        at = names.index(name)
        return _groups(FileColumns(source, options, [at], [at]), at, known)

    return TrainingTable(
        X=X,
        y=y,
        task=task,
        task_reason=task_reason,
        target_name=name,
        ids=None if id_at is None else columns.text(id_at).categories(())[known],
        id_name=None if id_at is None else names[id_at],
        groups=None if group_at is None else _groups(columns, group_at, known),
        time=_time(table.frame[names[timed[0]]][known]) if timed else None,
        by=_groups(columns, compared[0], known) if compared else None,
        rows=table.rows[known],
        lines=table.lines[known],
        kinds=kinds,
        left_out={names[at]: why for at, why in aside.items()} | identifiers,
        layout=table.layout,
        table_format=TableFormat.of(table, X, target_at, options).to_json(),
        read_as_groups=read_as_groups,
    )


def read_target(columns: FileColumns, at: int, classes: bool) -> pd.Series:
    """The target alone, where the task is known."""
    if classes:
        return _classes(columns, at)
    return columns.table({at: _target(columns, at, REGRESSION)[0]}).frame.iloc[:, 0]


def _target(columns: FileColumns, at: int, task: str | None) -> tuple[ParsedCells, str, str]:
    """How to read the target, the task, and the reason for the task."""
    cells, location = columns.cells[at], columns.location(at)
    if task == CLASSIFICATION:
        return cells, task, "as asked"
    if task == REGRESSION and isinstance(cells, TextCells) and at not in columns.numeric:
        numbers = NumberCells.of(cells)
        problem = "is not a number, which regression needs"
        location.refuse(cells, numbers.strays, problem, "Correct it, or use --task classification.")
        return numbers, task, "as asked"
    if task is None and at not in columns.numeric:
        first = NumberCells(columns.source.sample([at])[at])
        if is_padded(first) and 2 * first.numbers.sum() <= len(first.text):
            return cells, CLASSIFICATION, "it holds codes with leading zeros"
    parsed = columns.parsed(at)
    if isinstance(parsed, DateCells) or kind_of(parsed) == DATE:
        raise InputError(
            f"The target {quoted(location.name)} holds dates. Turn them into numbers, such as days "
            "since a start, or use --task classification to treat each as a class."
        )
    if task == REGRESSION:
        return parsed, task, "as asked"
    if isinstance(parsed, NumberCells):
        return parsed, *guess_task(parsed.values(parsed.own_mark() or "."))
    return parsed, *guess_task(parsed.distinct if isinstance(parsed, TextCells) else parsed)


def _classes(columns: FileColumns, at: int) -> pd.Series:
    """The classes as typed. Among plain numbers, NA is no class."""
    text = columns.text(at)
    numbers, absent = NumberCells(text), EMPTY | NOT_AVAILABLE
    labels = numbers.spellings[~text.among(absent)]
    numbered = len(labels) and (labels >= Numeral.WHOLE).all() and not are_codes(numbers)
    classes = text.categories(absent if numbered and at not in columns.categorical else EMPTY)
    _notify_lookalikes(classes.categories, "classes")
    # Rows of a class share one string, which they would not in pandas' own text type.
    shared = np.array([*classes.categories, None], dtype=object)[classes.codes]
    return pd.Series(shared, dtype=object, name=columns.layout.names[at])


def _notify_lookalikes(labels: Iterable[str], what: str) -> None:
    groups = defaultdict(list)
    for label in labels:
        groups[re.sub(r"(?<=\w)\.0*$", "", folded(label))].append(label)
    alike = [quoted_list(sorted(group)) for group in groups.values() if len(group) > 1]
    if alike:
        more = f" (and {len(alike) - 5} more such sets)" if len(alike) > 5 else ""
        notify(
            f"These {what} differ only in letter case or spelling, and are kept apart: "
            f"{'; '.join(alike[:5])}{more}. If they mean the same, correct the file."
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


def _groups(columns: FileColumns, at: int, known: Bools) -> pd.Series:
    """As typed. A row with an empty cell is a group of its own."""
    return pd.Series(columns.text(at).categories()[known], name=columns.layout.names[at])


def _time(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) or not column.count():
        holds = f"text such as {quoted(column.dropna().iloc[0])}" if column.count() else "nothing"
        raise InputError(
            f"--time needs numbers, or dates such as 2024-01-31, but {quoted(column.name)} holds "
            f"{holds}."
        )
    return column.reset_index(drop=True)
