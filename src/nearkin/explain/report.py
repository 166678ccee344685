"""An explanation as a document, for the terminal, a notebook or a page."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearkin.explain.cases import Case, cell_text, query_text, weight_text
from nearkin.explain.cautions import cautions
from nearkin.explain.waterfall import Waterfall
from nearkin.explain.wording import Wording
from nearkin.render.document import Document, Part
from nearkin.render.parts import Cell, Note, Row, TextTable
from nearkin.render.text import counted, percent, printable

WIDTH = 88
_BAR = 30
_SHOWN_CELLS = 6
_ROWS_BESIDE = 8
_OPEN_COLUMNS, _LEADING_COLUMNS, _MOST_COLUMNS = 32, 20, 1020


def brief_document(wording: Wording) -> Document:
    """The verdict with its main reasons, which row it is for, and any warnings."""
    which = Note("", [wording.explanation.query.origin, _own_values(wording)])
    return Document(wording.verdict, Waterfall(wording).sentence, [which, *cautions(wording)])


def main_document(wording: Wording) -> Document:
    """For a terminal."""
    brief, reasons = brief_document(wording), Waterfall(wording).table()
    return replace(brief, parts=[*brief.parts, reasons, *_vote(wording), *_evidence(wording)])


def page_document(wording: Wording, *, pictures: bool) -> Document:
    brief, waterfall = brief_document(wording), Waterfall(wording)
    reasons: Part = waterfall.table()
    vote, evidence = _vote(wording), list(_evidence(wording))
    if pictures:
        from nearkin.explain import plots

        reasons = plots.draw_reasons(wording, waterfall)
        vote += [] if wording.shares else [plots.draw_vote(wording)]
        evidence += [plots.draw_maps(wording)] if wording.columns else []
    parts = [*brief.parts, reasons, *vote, *evidence]
    if wording.columns:
        parts.append(_side_by_side(wording))
    exact = "those of a class's rows add up to its share of the vote"
    if wording.classes is None:
        exact = "the weighted mean of the training rows is the prediction"
    footer = (
        "Training rows are past cases whose outcome is known, and a row's weight is its part in "
        f"this prediction. The weights are the model's own computation: {exact}. Weights and "
        "reasons show what the prediction rests on, not what causes the outcome. This "
        f"page holds no training data beyond what it shows. Model: {wording.training.model_name}."
    )
    return replace(brief, parts=parts, footer=footer)


def _vote(wording: Wording) -> list[Part]:
    grounds = Note("The vote", wording.grounds.split("\n"))
    return [grounds, _shares(wording)] if wording.shares else [grounds]


def _evidence(wording: Wording) -> Iterator[Part]:
    parts, rivals = wording.explanation.parts, wording.rivals
    for part in parts:
        title = f"{part.name.capitalize()}: {percent(part.share)} of the vote"
        if part.n_rows > len(part.listed):
            title += f". The {len(part.listed)} most similar of {part.n_rows:,}"
        yield _rows(wording, title, wording.cases_of(part.listed))
        rivals = [case for case in rivals if case.row not in part.listed]
    if wording.supporters and not parts:
        yield _rows(wording, wording.supporters_title, wording.supporters)
    if rivals:
        which = "The nearest" if len(rivals) == len(wording.rivals) else "More"
        yield _rows(wording, f"{which} rows that argue for another class", rivals)
    both = "A row can vote in both parts, and is shown with its whole weight. " * (len(parts) > 1)
    yield Note("", [f"{both}{wording.remainder} {wording.naming}"])
    header, those = ("Column", "This row", "Those rows"), "the listed rows"
    if wording.classes is not None:
        those += f" that are {wording.winner}"
    note = "The columns that matter more to the model come first."
    similarity = wording.explanation.similarity
    for title, columns in {"Most like": similarity.like, "Unlike": similarity.unlike}.items():
        if rows := wording.compared(columns):
            yield TextTable(f"{title} {those}", header, rows, "", note, figures=())


def _own_values(wording: Wording) -> str:
    """The first few cells, by which a reader can check that this is the row they meant."""
    order = wording.training.column_order.tolist()
    cells = [
        f"{printable(wording.columns[j].name, 32)}={query_text(wording.explanation, j, 24)}"
        for j in order[:_SHOWN_CELLS]
    ]
    while len(cells) > 1 and len(", ".join(cells)) > WIDTH - len("Its values: , …"):
        cells.pop()
    return f"Its values: {', '.join(cells)}{', …' * (len(order) > len(cells))}" if cells else ""


def _shares(wording: Wording) -> TextTable:
    header = [wording.label_heading, "Share", "", "Before class weights"]
    rows = []
    for share in wording.shares:
        tone = None if share.code is None else wording.tone(share.code)
        bar = Cell("#" * round(_BAR * share.share), "long-bar", tone, share.share)
        row: Row = [share.label, percent(share.share, 1), bar, percent(share.plain, 1)]
        rows.append(row[: 3 + wording.weighted])
    return TextTable("", header[: 3 + wording.weighted], rows, figures=(1, 3))


def _label(wording: Wording, case: Case) -> Cell:
    return Cell(case.label, code=None if wording.classes is None else wording.tone(case.code))


def _rows(wording: Wording, title: str, cases: list[Case]) -> TextTable:
    heaviest = max(case.weight for case in wording.shown) or 1.0
    header = ["Row", wording.label_heading, "Weight", "", "Differs most in (its value)"]
    rows: list[Row] = [
        [
            case.name,
            _label(wording, case),
            weight_text(case.weight),
            Cell("", code=wording.tone(case.code), bar=case.weight / heaviest),
            case.differs_in,
        ]
        for case in cases
    ]
    return TextTable(title, header, rows, figures=(2,), style="cases")


def _side_by_side(wording: Wording) -> TextTable:
    beside = [*wording.supporters[: _ROWS_BESIDE - len(wording.rivals)], *wording.rivals]
    consulted, order = wording.training.profile.consulted, _most_telling_first(wording)
    rows: list[Row] = [
        [Cell(wording.column_name(j), "" if consulted[j] else "unused")]
        + [query_text(wording.explanation, j)]
        + [
            Cell(
                cell_text(wording.columns[j], case.cells[j], wording.training.new),
                shade=-0.7 * apart * (apart > 0.1),
            )
            for case in beside
            for apart in [case.differences[j] * consulted[j]]
        ]
        for j in order[:_MOST_COLUMNS]
    ]
    folded = len(order) > _OPEN_COLUMNS
    constant = len(wording.training.schema.columns) - len(wording.columns)
    notes = {
        "The darker a cell, the more it differs from this row's.": beside,
        "The columns that say most come first.": folded,
        f"Of {len(order):,} columns, {_MOST_COLUMNS:,} are shown.": len(order) > _MOST_COLUMNS,
        "The model does not use the columns in italics.": not consulted.all(),
        f"Left out, as constant in training: {counted(constant, 'column')}.": constant,
    }
    subheaders: list[Row] = [
        [wording.label_heading, "?", *(_label(wording, case) for case in beside)],
        ["Weight", "", *(weight_text(case.weight) for case in beside)],
    ]
    return TextTable(
        "Side by side" if beside else "This row",
        ["", "This row", *(case.name for case in beside)],
        rows,
        " ".join(note for note, applies in notes.items() if applies),
        figures=(),
        style="beside",
        open_rows=_LEADING_COLUMNS if folded else None,
        subheaders=subheaders if beside else (),
    )


def _most_telling_first(wording: Wording) -> list[int]:
    order = wording.training.column_order.tolist()
    if len(order) <= _OPEN_COLUMNS:
        return order
    similarity = wording.explanation.similarity
    consulted = [j for j in order if similarity.influence[j]]
    ranked = np.concatenate([similarity.unlike[: _LEADING_COLUMNS // 4], similarity.like])
    leading = set(list(dict.fromkeys([*ranked.tolist(), *consulted]))[:_LEADING_COLUMNS])
    return sorted(order, key=lambda j: j not in leading)
