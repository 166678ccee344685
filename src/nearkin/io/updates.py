"""The tables of `nearkin update`, whose rows are named as the model's explanations name them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from nearkin.arrays import Ints
from nearkin.errors import InputError, notify
from nearkin.io.labelled import open_for_model, read_labelled
from nearkin.io.options import ReadOptions
from nearkin.io.sources import FilePath, open_source
from nearkin.io.table_format import TableFormat
from nearkin.io.tables import FileColumns
from nearkin.io.training import read_target
from nearkin.render.spreadsheet import safe_cell
from nearkin.render.text import counted, quoted, quoted_list
from nearkin.tables.columns import UNSEEN, Column
from nearkin.tables.folds import group_keys
from nearkin.tables.names import match_names
from nearkin.tables.targets import CLASSIFICATION, REGRESSION
from nearkin.tables.training import RowNames

_LABEL = "label"
_DISPUTED_ONE_IN = 20


def rows_with_ids(names: RowNames, ids: Iterable[str]) -> Ints:
    """Every row with one of these identifiers or, in a model that has none, these row numbers."""
    if names.ids is None:
        return _match(names, _numbers(names), _number_name(names), ids)[1]
    return _match(names, names.ids, str(names.id_name), ids)[1]


def rows_of_groups(model: Any, groups: list[str]) -> Ints:
    keys, wanted = model.ensemble_.examples.groups, group_keys([text.strip() for text in groups])
    if groups and keys is None:
        raise InputError("The model has no groups. Name the rows with --remove.")
    for text, key in zip(groups, wanted, strict=True):
        if not key or key not in keys:
            raise InputError(f"No row of the model is in the group {quoted(text)}.")
    return model.row_names_.positions[np.isin(keys, wanted)] if groups else np.arange(0)


def disputed_table(model: Any) -> pd.DataFrame:
    """The rows whose neighbours favour another class; for numbers, the furthest twentieth."""
    names, table = model.row_names_, model.disputed()
    if is_classifier(model):
        table = table[table["suggested"] != table[_LABEL]]
    else:
        table = table[: -(-len(table) // _DISPUTED_ONE_IN)]
    target = names.target_name if names.target_name and names.target_name not in table else _LABEL
    front = [_number_name(names), *filter(None, [_id_column(names, table.columns)]), _LABEL]
    front += ["suggested", "dispute"]
    rest = [name for name in table if name not in (*front, "row")]
    return table[front + rest].rename(columns={_LABEL: target})


def read_corrections(path: FilePath, model: Any, options: ReadOptions) -> tuple[Ints, np.ndarray]:
    """The rows whose labels a table changes, and their new labels."""
    names = model.row_names_
    source = open_source(path, replace(options, header=options.header is not False))
    layout, number, label = source.layout, _number_name(names), names.target_name or _LABEL
    identifier = _id_column(names, layout.names)
    found = match_names([*{number, label, _LABEL, identifier or number}], layout.names, layout.file)
    keys = {number: _numbers(names)} | ({identifier: names.ids} if identifier else {})
    keys = {name: values for name, values in keys.items() if name in found}
    target = found.get(label, found.get(_LABEL))
    if target is None or not keys:
        naming = " or ".join(map(quoted, filter(None, [identifier, number])))
        raise InputError(
            f"{layout.file} needs a column that names the rows ({naming}) and one with their "
            f"labels ({quoted(label)}). It has {quoted_list(layout.names)}."
        )
    task, at = CLASSIFICATION if is_classifier(model) else REGRESSION, [found[k] for k in keys]
    columns = FileColumns(source, options, [*at, target], at + [target] * is_classifier(model))
    y = read_target(columns, target, task).reset_index(drop=True)
    known = _with_labels(y, layout.file)
    pairs = [
        set(
            zip(
                *_match(names, values, name, columns.text(found[name]).tidied()[known]), strict=True
            )
        )
        for name, values in keys.items()
    ]
    places, rows = np.array(sorted(set.intersection(*pairs)), np.int64).reshape(-1, 2).T
    for place in np.setdiff1d(np.arange(known.sum()), places):
        raise InputError(
            f"In {layout.line_word} {columns.lines[known][place]} of {layout.file}, "
            f"{quoted_list(keys)} do not name the same row of the model. Correct or drop one."
        )
    labels = _as_labels(model, y[known])[places]
    now = model.ensemble_.examples.targets[pd.Index(names.positions).get_indexer(rows)]
    changed = np.isin(rows, rows[labels != (model.classes_[now] if is_classifier(model) else now)])
    return rows[changed], labels[changed]


def read_additions(path: FilePath, model: Any, options: ReadOptions) -> dict[str, Any]:
    """The arguments of `add_rows`."""
    names = model.row_names_
    X, y, layout = read_labelled(path, model, options)
    wanted = {
        "ids": None if names.ids is None else names.id_name,
        "groups": names.group_name,
        "time": None if names.time_name in X else names.time_name,
        "sample_weight": names.weight_name,
    }
    wanted = {parameter: name for parameter, name in wanted.items() if name}
    found = match_names([*set(wanted.values())], layout.names, layout.file)
    absent = [name for name in wanted.values() if name not in found]
    if y is None or absent:
        lacking = ["the target " + quoted(names.target_name or "column")] * (y is None)
        lacking += map(quoted, dict.fromkeys(absent))
        raise InputError(f"{layout.file} lacks {' and '.join(lacking)}, which added rows need.")
    known = _with_labels(y, layout.file)
    if not known.any():
        raise InputError(f"{layout.file} has no row with a label, so there is nothing to add.")
    source, options = open_for_model(path, model, options)

    def read(at: int, as_text: bool) -> pd.Series:
        columns = FileColumns(source, options, [at], [at] * as_text)
        if as_text:
            values = pd.Series(columns.text(at).categories())
        else:
            values = columns.table({at: columns.parsed(at)}).frame.iloc[:, 0]
        return values.set_axis(columns.rows - 1).reindex(X.index)

    # `predict` passes over the columns that were empty in training, but a refit can use them.
    empty = TableFormat.from_json(getattr(model, "table_format_", None)).empty
    for name, at in match_names(empty, layout.names, layout.file).items():
        X[name] = read(at, as_text=False)
    arguments = {"X": X[known], "y": _as_labels(model, y[known])}
    for parameter, name in wanted.items():
        arguments[parameter] = read(found[name], parameter in ("ids", "groups"))[known]
    if "ids" in arguments:
        arguments["ids"] = [text if isinstance(text, str) else "" for text in arguments["ids"]]
        _refuse_known_ids(names, pd.Series(arguments["ids"]), layout.file)
    return arguments


def _refuse_known_ids(names: RowNames, ids: pd.Series, file: str) -> None:
    """Where each identifier names one row, a second would be the same table added twice."""
    had = pd.Series(names.ids).astype(str)
    had = had[had != ""]
    if had.is_unique and len(again := ids[ids.isin(had)]):
        raise InputError(
            f"The model already has {counted(len(again), 'row')} of {file}: {names.id_name} "
            f"{quoted_list(again.tolist())}. To replace a row, --remove it in the same command."
        )


def _numbers(names: RowNames) -> Ints:
    return names.positions if names.numbers is None else names.numbers


def _number_name(names: RowNames) -> str:
    return "row" if names.numbers is None else "row_number"


def _id_column(names: RowNames, columns: Iterable[str]) -> str | None:
    """`disputed` adds to the identifier's name if it uses that name itself."""
    renamed = f"{names.id_name} (column)"
    return None if names.ids is None else renamed if renamed in columns else names.id_name


def _match(names: RowNames, keys: Any, what: str, wanted: Iterable[str]) -> tuple[Ints, Ints]:
    """Pairs of a place in `wanted` and a row that has that key, as typed or as we write it."""
    texts = pd.Series(keys).astype(str).str.strip()
    rows = pd.DataFrame({"text": texts, "row": names.positions})[texts != ""]
    asked = pd.Series(list(wanted), dtype=object).str.strip()
    if len(strange := asked[~asked.isin(rows["text"])]):
        written = {safe_cell(text): text for text in rows["text"]}
        asked[strange.index] = [written.get(text, text) for text in strange]
    if len(strange := asked[~asked.isin(rows["text"])]):
        raise InputError(f"No row of the model has the {what} {quoted_list(strange.tolist())}.")
    pairs = pd.DataFrame({"text": asked, "place": asked.index}).merge(rows.astype({"text": object}))
    return pairs["place"].to_numpy(np.int64), pairs["row"].to_numpy(np.int64)


def _with_labels(y: pd.Series, file: str) -> np.ndarray:
    if not (known := y.notna().to_numpy()).all():
        notify(f"Left out {counted((~known).sum(), 'row')} of {file} with an empty label.")
    return known


def _as_labels(model: Any, y: pd.Series) -> np.ndarray:
    """A file's text as the model's classes, which may be numbers or have been written escaped."""
    if not is_classifier(model):
        return y.to_numpy()
    classes = model.classes_.tolist()
    if isinstance(classes[0], str):
        spelt = {safe_cell(name): name for name in classes} | dict(
            zip(classes, classes, strict=True)
        )
        return np.array([spelt.get(text, text) for text in y], dtype=object)
    codes = Column("y", "category", tuple(map(str, classes))).cells(y).astype(np.int64)
    if (codes != UNSEEN).all():
        return model.classes_[codes]
    if (strange := pd.to_numeric(y, errors="coerce").isna()).any():
        raise InputError(
            f"The label {quoted(y[strange].iloc[0])} is not like the model's classes, which are "
            f"{quoted_list(classes)}. Correct it."
        )
    return pd.to_numeric(y).to_numpy()
