"""The tables of `nearkin update`, whose rows are named as the model's explanations name them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from nearkin.arrays import Ints
from nearkin.errors import InputError, notify
from nearkin.estimators.fitted import FittedModel
from nearkin.explain.disputes import DISPUTED_ONE_IN
from nearkin.io.labelled import LabelledFile
from nearkin.io.options import ReadOptions
from nearkin.io.sources import FilePath, open_source
from nearkin.io.tables import FileColumns
from nearkin.io.training import read_target
from nearkin.render.spreadsheet import safe_cell
from nearkin.render.text import counted, listed, printable, quoted, quoted_list
from nearkin.tables.columns import UNSEEN, Column
from nearkin.tables.keys import as_spelt_in, hashed, key_of, spelt_hashes
from nearkin.tables.training import RowNames, as_ids

_LABEL = "label"
_SHOWN_VALUES = 6
_MOST_DIGITS = 40


def rows_to_erase(
    model: FittedModel, ids: list[str], numbers: list[int], groups: list[str]
) -> dict[str, Ints]:
    """The rows, under a line that says whose they are."""
    names = model.row_names_.having_seen(ids)
    found: dict[str, list[int]] = {}
    if ids and names.ids is None:
        group = f"a whole {names.group_name} with --remove-group, " * bool(names.group_name)
        raise InputError(
            f"The model holds no identifiers, so it cannot tell whose rows {quoted_list(ids)} are. "
            f"Erase {group}a row by its number with --remove-row, or fit again with --id."
        )
    for keys, what, asked in (
        (names.ids, str(names.id_name), ids),
        (names.shown_numbers, _number_name(names), list(map(str, numbers))),
    ):
        pairs = _match(names, keys, what, asked) if asked else ()
        for place, row in sorted(pairs):
            found.setdefault(f"{what} {quoted(asked[place])}", []).append(row)
    if ids:
        known, erased = set(map(str, pd.Series(names.ids))), {key_of(one): one for one in ids}
        for text in known.difference(as_spelt_in(known, map(str.strip, ids), names.exact_ids)):
            if one := erased.get(key_of(text)):
                _notify_alike(one, text)
    for group in groups:
        found[f"{names.group_name or 'group'} {quoted(group)}"] = _rows_of_group(model, group)
    return {_whose(model, name, rows): np.array(rows) for name, rows in found.items()}


def _notify_alike(asked: str, other: str) -> None:
    notify(
        f"The model tells {quoted(other)} apart from {quoted(asked)}, as its table had both. If "
        "they are the same, erase each."
    )


def _whose(model: FittedModel, name: str, rows: Any) -> str:
    """With the first row's values, by which a wrong one would be noticed."""
    first = np.flatnonzero(model.row_names_.positions == min(rows))
    values = model.training_rows().frame(first).drop(columns="row").to_dict("records")[0]
    shown = [f"{printable(column, 30)} {printable(value, 30)}" for column, value in values.items()]
    count = f", {len(rows):,} rows, the first with" if len(rows) > 1 else ", with"
    return f"{name}{count} {listed(shown, _SHOWN_VALUES)}"


def _rows_of_group(model: FittedModel, group: str) -> Any:
    if (keys := model.ensemble_.examples.groups) is None:
        raise InputError("The model has no groups. Name the rows with --remove or --remove-row.")
    # Format 2 hashed a group as it was spelt, and a hash cannot be migrated.
    key = key_of(group)
    padded = [key.zfill(width) for width in range(_MOST_DIGITS)] if key.isdecimal() else []
    inside = np.isin(keys, hashed([key, group, f"{key}.0", f"{key} 00:00:00", *padded]))
    inside |= keys == spelt_hashes([group])
    for other in np.unique(np.array(padded)[np.isin(spelt_hashes(padded), keys[~inside])]):
        _notify_alike(group, str(other))
    if not inside.any():
        raise InputError(f"No row of the model is in the group {quoted(group)}.")
    return model.row_names_.positions[inside]


def disputed_table(model: FittedModel) -> pd.DataFrame:
    """The rows whose neighbours favour another class; for numbers, the furthest twentieth."""
    names, table = model.row_names_, model.disputed()
    if is_classifier(model):
        table = table[table["suggested"] != table[_LABEL]]
    else:
        table = table[: -(-len(table) // DISPUTED_ONE_IN)]
    target = names.target_name if names.target_name and names.target_name not in table else _LABEL
    front = [_number_name(names), *filter(None, [_id_column(names, table.columns)]), _LABEL]
    front += ["suggested", "dispute"]
    rest = [name for name in table if name not in (*front, "row")]
    return table[front + rest].rename(columns={_LABEL: target})


def read_corrections(
    path: FilePath, model: FittedModel, options: ReadOptions
) -> tuple[Ints, np.ndarray]:
    """The rows whose labels a table changes, and their new labels."""
    names = model.row_names_
    source = open_source(path, replace(options, header=options.header is not False))
    layout, number, label = source.layout, _number_name(names), names.target_name or _LABEL
    identifier = _id_column(names, layout.names)
    keys = {number: names.shown_numbers} | ({identifier: names.ids} if identifier else {})
    found = {name: at for name in keys if (at := layout.find(name)) is not None}
    target = layout.find(_LABEL if layout.find(label) is None else label)
    if target is None or not found:
        naming = " or ".join(map(quoted, filter(None, [identifier, number])))
        raise InputError(
            f"{layout.file} needs a column that names the rows ({naming}) and one with their "
            f"labels ({quoted(label)}). It has {quoted_list(layout.names)}."
        )
    classes, wanted = is_classifier(model), [*found.values(), target]
    columns = FileColumns(source, options, wanted, wanted if classes else found.values())
    y = read_target(columns, target, classes)
    known = _with_labels(y, layout.file)
    if identifier in found:
        names = names.having_seen(columns.text(found[identifier]).words)
    pairs = [
        _match(names, keys[key], key, columns.text(at).tidied()[known]) for key, at in found.items()
    ]
    places, rows = np.array(sorted(set.intersection(*pairs)), np.int64).reshape(-1, 2).T
    for place in np.setdiff1d(np.arange(known.sum()), places):
        raise InputError(
            f"In {layout.line_word} {columns.lines[known][place]} of {layout.file}, "
            f"{quoted_list(found)} do not name the same row of the model. Correct or drop one."
        )
    labels = _as_labels(model, y[known])[places]
    now = model.ensemble_.examples.targets[pd.Index(names.positions).get_indexer(rows)]
    changed = np.isin(rows, rows[labels != (model.classes_[now] if classes else now)])
    return rows[changed], labels[changed]


def read_additions(path: FilePath, model: FittedModel, options: ReadOptions) -> dict[str, Any]:
    """The arguments of `add_rows`."""
    names, file = model.row_names_, LabelledFile(path, model, options)
    X, y, layout = file.X, file.target(), file.layout
    wanted = {
        "ids": None if names.ids is None else names.id_name,
        "groups": names.group_name,
        "time": None if names.time_name in X else names.time_name,
        "sample_weight": names.weight_name,
    }
    wanted = {parameter: name for parameter, name in wanted.items() if name}
    absent = [name for name in wanted.values() if layout.find(name) is None]
    if y is None or absent:
        lacking = ["the target " + quoted(names.target_name or "column")] * (y is None)
        lacking += map(quoted, dict.fromkeys(absent))
        raise InputError(f"{layout.file} lacks {' and '.join(lacking)}, which added rows need.")
    known = _with_labels(y, layout.file)
    if not known.any():
        raise InputError(f"{layout.file} has no row with a label, so there is nothing to add.")
    # `predict` passes over the columns that were empty in training, but a refit can use them.
    for name in file.trained.empty:
        X[name] = X[name] if (column := file.column(name)) is None else column
    given = {key: file.column(name, key in ("ids", "groups")) for key, name in wanted.items()}
    arguments = {key: one[known] for key, one in (given | {"X": X}).items() if one is not None}
    arguments["y"] = _as_labels(model, y[known])
    if "ids" in arguments:
        ids = arguments["ids"]
        _refuse_known_ids(names.having_seen(ids), pd.Series(as_ids(ids)), layout.file)
    return arguments


def _refuse_known_ids(names: RowNames, ids: pd.Series, file: str) -> None:
    """Where each identifier names one row, a second would be the same table added twice."""
    had = pd.Series(names.ids).astype(str)
    had = had[had != ""]
    spelt = pd.Series(as_spelt_in(had, ids, names.exact_ids))
    if had.is_unique and len(again := ids[spelt.isin(had)]):
        raise InputError(
            f"The model already has {counted(len(again), 'row')} of {file}: {names.id_name} "
            f"{quoted_list(again.tolist())}. To replace a row, --remove it in the same command."
        )


def _number_name(names: RowNames) -> str:
    return "row" if names.numbers is None else "row_number"


def _id_column(names: RowNames, columns: Iterable[str]) -> str | None:
    """`disputed` adds to the identifier's name if it uses that name itself."""
    renamed = f"{names.id_name} (column)"
    return None if names.ids is None else renamed if renamed in columns else names.id_name


def _match(names: RowNames, keys: Any, what: str, wanted: Iterable[str]) -> set[tuple[int, int]]:
    """Pairs of a place in `wanted` and a row that has that key, as typed or as we write it."""
    texts = pd.Series(keys).astype(str).str.strip()
    rows = pd.DataFrame({"text": texts, "row": names.positions})[texts != ""]
    typed = _unescaped(map(str.strip, wanted), rows["text"])
    exact = names.exact_ids and keys is names.ids
    asked = pd.Series(as_spelt_in(rows["text"], typed, exact), dtype=object)
    if len(strange := asked[~asked.isin(rows["text"])]):
        raise InputError(f"No row of the model has the {what} {quoted_list(strange.tolist())}.")
    pairs = pd.DataFrame({"text": asked, "place": asked.index}).merge(rows.astype({"text": object}))
    return set(zip(pairs["place"], pairs["row"], strict=True))


def _unescaped(texts: Iterable[str], known: Iterable[str]) -> list[str]:
    """Each as it is known, where our own output has escaped it."""
    texts, known = list(texts), set(known)
    written = {} if known.issuperset(texts) else {safe_cell(text): text for text in known}
    return [text if text in known else written.get(text, text) for text in texts]


def _with_labels(y: pd.Series, file: str) -> np.ndarray:
    if not (known := y.notna().to_numpy()).all():
        notify(f"Left out {counted((~known).sum(), 'row')} of {file} with an empty label.")
    return known


def _as_labels(model: FittedModel, y: pd.Series) -> np.ndarray:
    """A file's text as the model's classes, which may be numbers or have been written escaped."""
    if not is_classifier(model):
        return y.to_numpy()
    classes = model.classes_.tolist()
    if isinstance(classes[0], str):
        return np.array(_unescaped(y, classes), dtype=object)
    codes = Column("y", "category", tuple(map(str, classes))).cells(y).astype(np.int64)
    if (codes != UNSEEN).all():
        return model.classes_[codes]
    if (strange := pd.to_numeric(y, errors="coerce").isna()).any():
        raise InputError(
            f"The label {quoted(y[strange].iloc[0])} is not like the model's classes, which are "
            f"{quoted_list(classes)}. Correct it."
        )
    return pd.to_numeric(y).to_numpy()
