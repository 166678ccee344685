"""The page for trying things: a form made from the model's columns, and the answer beside it."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.arrays import Floats
from nearkin.explain.explanation import Explanation
from nearkin.explain.report import page_document
from nearkin.explain.training_rows import TrainingRows
from nearkin.explain.waterfall import Waterfall
from nearkin.explain.wording import Wording
from nearkin.io.formats.source import spell
from nearkin.server.rows import Record
from nearkin.tables.columns import Column

_SAMPLED_ROWS = 20_000
_MOST_CHOICES = 200


def fields(training: TrainingRows) -> list[Record]:
    """The most relevant column first, each with its median or its commonest value."""
    sample, found = training.profile.sample(_SAMPLED_ROWS), []
    for j in sorted(training.column_order, key=lambda j: -training.profile.relevance[j]):
        column, known = training.schema.used[j], ~np.isnan(sample.cells[:, j])
        cells, mass = sample.cells[known, j], sample.mass[known]
        field: Record = {"name": column.name, "kind": column.shown_kind, "value": None}
        if column.levels:
            codes = np.argsort(-np.bincount(cells.astype(int), mass, len(column.levels)))
            field["value"] = _given(column, codes[0])
            if column.shown_kind == "category":
                field["choices"] = [column.levels[code] for code in np.sort(codes[:_MOST_CHOICES])]
                field["complete"] = len(codes) <= _MOST_CHOICES
        elif len(cells):
            middle = np.quantile(cells, 0.5, method="inverted_cdf", weights=mass)
            field["value"] = _given(column, middle)
            field["range"] = [_given(column, end) for end in (cells.min(), cells.max())]
        found.append(field)
    return found


def as_record(training: TrainingRows, cells: Floats) -> Record:
    return {c.name: _given(c, cell) for c, cell in zip(training.schema.used, cells, strict=True)}


def _given(column: Column, cell: float) -> Any:
    """As a request would hold it."""
    (value,) = column.contents_at(np.array([cell], float))
    if isinstance(value, np.ndarray):
        return value.tolist()
    return spell(value) if column.kind == "date" else value


def answer(now: Explanation, before: Explanation | None = None) -> Record:
    wording = Wording(replace(now, query=replace(now.query, name="this row")))
    document, moved = page_document(wording), ""
    if before is not None:
        steps = Waterfall(wording)
        start = float(before.values[now.subject])
        change = steps.signed(steps.end - start) + " points" * (wording.classes is not None)
        first, last = steps.level(start), steps.level(steps.end)
        moved = f"moved {steps.quantity} by {change}, from {first} to {last}."
        moved = f"left {steps.quantity} at {last}." if first == last else moved
    html = document.as_html(fragment=True)
    return {"verdict": document.title, "interval": document.lead, "moved": moved, "html": html}
