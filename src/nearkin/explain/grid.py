"""The explained row beside its voters, a column each, as an appraiser sets out comparables."""

import numpy as np

from nearkin.explain.cases import FILLED_IN, Case, weight_text
from nearkin.explain.voter_list import label_cell, shade
from nearkin.explain.wording import Wording
from nearkin.render.parts import Cell, Row, TextTable
from nearkin.render.text import counted, printable

_LEADING, _MOST_COLUMNS = 7, 1000


def comparables(wording: Wording, abreast: int) -> list[TextTable]:
    """In the columns that are adjusted most; the others' adjustments stand as one line."""
    sizes = np.abs([case.adjustments for case in wording.listed]).max(axis=0)
    mapped = wording.places.columns if wording.places else []
    ranked = [j for j in wording.explanation.leading_columns if j not in mapped]
    limited = [j for j in wording.training.limited_columns if j not in mapped]
    columns = [*sorted(ranked, key=lambda j: -sizes[j])[:_LEADING], *limited]
    blocks = _blocks(wording.listed, abreast)
    return [_grid(wording, cases, list(dict.fromkeys(columns))) for cases in blocks]


def every_column(wording: Wording, abreast: int) -> list[TextTable]:
    columns = wording.training.column_order.tolist()
    if len(columns) > _MOST_COLUMNS:
        columns = wording.explanation.leading_columns[:_MOST_COLUMNS]
    blocks = _blocks(wording.listed[: 2 * abreast], abreast)
    return [_grid(wording, cases, columns) for cases in blocks or [[]]]


def _blocks(cases: list[Case], most: int) -> list[list[Case]]:
    count = -(-len(cases) // most)
    size = -(-len(cases) // max(count, 1))
    return [cases[at * size : (at + 1) * size] for at in range(count)]


def _grid(wording: Wording, cases: list[Case], columns: list[int]) -> TextTable:
    writer, consulted = wording.writer, wording.training.profile.consulted

    def cell(case: Case, text: str, js: list[int], tint: float = 0.0) -> Cell:
        change = writer.change(case.adjustments[js].sum())
        return Cell(text, remark=change * (change != "0"), shade=tint)

    rows: list[Row] = [[wording.label_heading, "", *(label_cell(wording, case) for case in cases)]]
    told = set(columns)
    if places := wording.places:
        both = [j for j in places.columns if j not in told]
        away = (cell(case, places.distance_text(case.cells), both) for case in cases)
        rows.append(["Distance", "", *away])
        told.update(both)
    for j in columns:
        name = Cell(printable(wording.columns[j].name, 60), "" if consulted[j] else "unused")
        theirs = (
            cell(case, writer.cell(j, case.cells[j], 60), [j], shade(case, j) * consulted[j])
            for case in cases
        )
        rows.append([name, writer.query(j, 60), *theirs])
    totals: list[Row] = [["Weight", "", *(weight_text(case.weight) for case in cases)]]
    if wording.adjusted:
        if others := [j for j in range(len(wording.columns)) if j not in told]:
            rest = (writer.change(case.adjustments[others].sum()) for case in cases)
            rows.append([counted(len(others), "other column"), "", *rest])
        amounts = map(writer.amount, [wording.explanation.prediction, *(c.vote for c in cases)])
        totals.insert(0, [f"Adjusted {wording.target or 'target'}", *amounts])
    return TextTable(
        "", ["", "This row", *map(_heading, cases)], rows, style="beside", totals=totals
    )


def _heading(case: Case) -> Cell:
    """Narrow, with a row number that follows an identifier set beneath it."""
    name, _, number = case.name.partition(" (row ")
    remarks = [f"row {number[:-1]}"] * bool(number) + [FILLED_IN] * (not case.eligible)
    return Cell(f"{case.rank}. {name}", remark=", ".join(remarks))
