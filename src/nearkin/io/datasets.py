"""Tables by name: a file, a suite folder, one that scikit-learn bundles, or `openml:ID`."""

import json
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets as sklearn_datasets
from sklearn.datasets import _openml

from nearkin.errors import InputError, Notice, notify
from nearkin.io.formats.source import too_many_cells
from nearkin.io.options import ReadOptions
from nearkin.io.parts import is_one_table
from nearkin.io.source_names import locate_source
from nearkin.io.training import TrainingTable, read_training
from nearkin.limits import MAX_TABLE_CELLS
from nearkin.render.text import counted, quoted, quoted_list
from nearkin.tables.targets import TASKS

CATALOG = "catalog.json"
# In a folder, .json, .zip and .db files are too often something else.
_TABLE_SUFFIXES = {
    *(".arff", ".csv", ".data", ".gz", ".jsonl", ".ndjson", ".tsv", ".ods", ".xls", ".xlsx"),
    *(".parquet", ".sqlite", ".dta", ".sas7bdat", ".sav", ".xpt"),
}

Source = str | os.PathLike[str]
FileReader = Callable[[Path], TrainingTable]


@dataclass(frozen=True)
class Dataset:
    """A named table and its target. Rows of one of `groups` share a fold; `time` orders them."""

    name: str
    X: Any
    y: Any
    task: str | None = None
    groups: Any = None
    path: Path | None = None
    time: Any = None


def load_datasets(sources: Iterable[Source], read: FileReader | None = None) -> list[Dataset]:
    """Every table of `sources`, under distinct names.

    `read` reads the files that no catalog describes; by default their last column is the target.
    Titles and comments are kept, since a model may read them.
    """
    return _named_apart([table for source in sources for table in _load(source, read)])


def load_bundled(name: str) -> Dataset:
    bunch = getattr(sklearn_datasets, f"load_{name}")(as_frame=True)
    if "target_names" not in bunch:
        return Dataset(name, bunch.data, bunch.target, "regression")
    labels = np.asarray(bunch.target_names).astype(str)[bunch.target]
    return Dataset(name, bunch.data, pd.Series(labels, name="target"), "classification")


def load_openml(data_id: int, target: str | None = None) -> Dataset:
    """A table from OpenML, through scikit-learn's cache. A nominal target means classes."""
    name = f"openml:{data_id}"
    # The default parser would turn nominal codes into numbers, and leave quotes on strings.
    fetch = partial(sklearn_datasets.fetch_openml, data_id=data_id, parser="liac-arff", n_retries=1)
    try:
        # Asked for a target, scikit-learn refuses gaps in it, and misreads it in a sparse table.
        bunch = fetch(target_column=None)
        frame = _dense_frame(bunch, data_id) if bunch.frame is None else bunch.frame
        declared = bunch.details.get("default_target_attribute") or ""
        targets = [one for one in map(str.strip, declared.split(",")) if one in frame]
        targets = targets or ([] if target else fetch().target_names)
        if not target and len(targets) != 1:
            has = f"the targets {quoted_list(targets)}" if targets else "no default target"
            raise InputError(f"{name} has {has}. Name one as {name}:COLUMN.")
        target = target or targets[0]
        # The frame lacks the columns that OpenML marks as not to be learned from.
        if target not in frame and bunch.frame is None:
            raise InputError(f"{name} has no column {quoted(target)} to learn. Name another.")
        y = frame[target] if target in frame else pd.Series(fetch(target_column=target).target)
    except InputError:
        raise
    except Exception as error:  # The errors of scikit-learn's parser have no public class.
        raise InputError(f"Cannot fetch {name} ({error}).") from error
    X, known = frame.drop(columns=[target, *targets], errors="ignore"), y.notna()
    if not known.all():
        notify(f"{name}: left out {counted(int((~known).sum()), 'row')} with an empty target.")
    X, y = X[known], y[known]
    if pd.api.types.is_numeric_dtype(y):
        return Dataset(name, X, y, "regression")
    return Dataset(name, X, y.astype(str), "classification")


def read_catalog(folder: Path) -> dict[str, dict[str, Any]]:
    """What a suite says of each of its tables: the task, the target and the categorical columns."""
    path = folder / CATALOG
    try:
        catalog = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    if not isinstance(catalog, dict) or not all(map(_is_entry, catalog.values())):
        raise InputError(
            f'{path} must describe each table like this: {{"iris": {{"task": "classification", '
            '"target": "class", "categorical": []}}.'
        )
    return catalog


def load_from_suite(folder: Path, name: str, entry: dict[str, Any]) -> Dataset:
    path = folder / f"{name}.csv"
    if not path.is_file():
        raise InputError(f"{folder / CATALOG} lists {name}, but {path} does not exist.")
    options = ReadOptions(header=True, categorical=tuple(entry.get("categorical", ())))
    with speaking_of(name):
        table = read_training(path, entry["target"], options, task=entry["task"], text=())
    return Dataset(name, table.X, table.y, table.task, path=path)


@contextmanager
def speaking_of(table: str) -> Iterator[None]:
    """Put a table's name before the notices and errors about it, and say each thing once."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", Notice)
            yield
    except InputError as error:
        raise InputError(f"{table}: {error}") from error
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        notify(f"{table}: {message}")


def _dense_frame(bunch: Any, data_id: int) -> pd.DataFrame:
    """A sparse table comes as a matrix, with the positions of its categories in their lists."""
    # The matrix stops at the last row that is not all zeros, and no public call counts the rows.
    with suppress(_openml.OpenMLError):
        cache = str(Path(sklearn_datasets.get_data_home(), "openml"))
        rows = _openml._get_num_samples(_openml._get_data_qualities(data_id, cache))
        bunch.data.resize(max(rows, bunch.data.shape[0]), bunch.data.shape[1])
    if (cells := math.prod(bunch.data.shape)) > MAX_TABLE_CELLS:
        raise too_many_cells(bunch.url, cells)
    frame = pd.DataFrame(bunch.data.toarray(), columns=bunch.feature_names, copy=False)
    for name, levels in bunch.categories.items():
        frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), levels)
    return frame


def _is_entry(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and entry.get("task") in TASKS
        and isinstance(entry.get("target"), str)
        and isinstance(entry.get("categorical", []), list)
    )


def _load(source: Source, read: FileReader | None) -> list[Dataset]:
    found = locate_source(os.fspath(source))
    if isinstance(found, tuple):
        return [load_openml(*found)]
    if isinstance(found, str):
        return [load_bundled(found)]
    if not found.is_dir() or is_one_table(found):
        return [_load_file(found, read)]
    tables = _load_folder(found, read)
    if not tables:
        raise InputError(f"The folder {found} holds neither a suite nor any table file.")
    return tables


def _load_folder(folder: Path, read: FileReader | None) -> list[Dataset]:
    if (folder / CATALOG).exists():
        return [load_from_suite(folder, *item) for item in read_catalog(folder).items()]
    tables = []
    for path in sorted(folder.iterdir()):
        if (path / CATALOG).is_file():
            tables += _load_folder(path, read)
        elif path.suffix.lower() in _TABLE_SUFFIXES or (path.is_dir() and is_one_table(path)):
            tables += [] if path.name.startswith((".", "~$")) else [_load_file(path, read)]
    return tables


def _load_file(path: Path, read: FileReader | None) -> Dataset:
    if read is None and path.suffix == ".csv" and (path.parent / CATALOG).is_file():
        entry = read_catalog(path.parent).get(path.stem)
        if entry is not None:
            return load_from_suite(path.parent, path.stem, entry)
    name = Path(path.name.removesuffix(".gz")).stem
    with speaking_of(name):
        table = read_training(path, "last", text=()) if read is None else read(path)
        notify(f"predicting {table.target_name}, by {table.task} ({table.task_reason}).")
    return Dataset(name, table.X, table.y, table.task, table.groups, path, table.time)


def _named_apart(tables: list[Dataset]) -> list[Dataset]:
    """Call files by their paths where their names collide."""
    uses = Counter(table.name for table in tables)
    return [
        replace(table, name=str(table.path)) if uses[table.name] > 1 and table.path else table
        for table in tables
    ]
