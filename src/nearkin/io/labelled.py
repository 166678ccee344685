"""Reading a table for a fitted model, with its target if it has one."""

from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from nearkin.io.formats.source import Source
from nearkin.io.layout import Layout
from nearkin.io.matching import expected_of
from nearkin.io.options import ReadOptions
from nearkin.io.queries import read_queries
from nearkin.io.sources import FilePath, open_source
from nearkin.io.table_format import TableFormat
from nearkin.io.tables import FileColumns
from nearkin.io.training import read_target
from nearkin.tables.names import match_names
from nearkin.tables.targets import CLASSIFICATION, REGRESSION


def read_labelled(
    path: FilePath, model: Any, options: ReadOptions, target: str | None = None
) -> tuple[pd.DataFrame, pd.Series | None, Layout]:
    """The model's columns, as `predict` reads them, and the target, as `fit` does."""
    kinds, stored = model.column_kinds_, getattr(model, "table_format_", None)
    blocks = list(read_queries(path, kinds, stored, options))
    X = pd.concat([block.X for block in blocks], ignore_index=True)
    # Blocks with different categories are joined as text, which could be taken for dates.
    texts = [name for name in X if X[name].dtype.kind == "O" and kinds[name] != "vector"]
    X = X.astype(dict.fromkeys(texts, "category"))

    trained, (source, options) = TableFormat.from_json(stored), open_for_model(path, model, options)
    if target is None:
        at = _usual_place(source, model.row_names_.target_name, trained)
    else:
        at = source.layout.position(target, "--target")
    if at is None:
        return X, None, blocks[0].layout
    task = CLASSIFICATION if is_classifier(model) else REGRESSION
    columns = FileColumns(source, options, [at], [at] if task == CLASSIFICATION else [])
    y = read_target(columns, at, task).set_axis(columns.rows - 1).reindex(X.index)
    return X, y, blocks[0].layout


def read_groups(
    path: FilePath, model: Any, options: ReadOptions, index: pd.Index
) -> pd.Series | None:
    """The column by which the model's rows were grouped, if the table has it."""
    if (name := model.row_names_.group_name) is None:
        return None
    source, options = open_for_model(path, model, options)
    at = match_names([name], source.layout.names, source.layout.file).get(name)
    if at is None:
        return None
    columns = FileColumns(source, options, [at], [at])
    return pd.Series(columns.text(at).categories(), columns.rows - 1).reindex(index)


def open_for_model(path: FilePath, model: Any, options: ReadOptions) -> tuple[Source, ReadOptions]:
    trained = TableFormat.from_json(getattr(model, "table_format_", None))
    options = replace(options, missing=(*options.missing, *trained.missing))
    return open_source(path, options, expected_of(list(model.column_kinds_), trained)), options


def _usual_place(source: Source, name: str | None, trained: TableFormat) -> int | None:
    layout = source.layout
    if layout.header and trained.header:
        return match_names([name], layout.names, layout.file).get(name) if name else None
    return trained.target if len(layout.names) == trained.width else None
