"""A page about a fitted model: what it learnt from, how well it does, and what to check."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nearkin.estimators.iknn.plots.figures import space_gallery
from nearkin.evaluate.estimate import findings, summary
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.evaluate.estimate.member_table import member_table
from nearkin.evaluate.scorecard.page import page_parts
from nearkin.evaluate.scorecard.result import keeps_probabilities
from nearkin.evaluate.scorecard.summary import headline
from nearkin.io.training import TrainingTable
from nearkin.render.document import Document, Part
from nearkin.render.parts import Callout, Cell, Facts, Note, Row, TextTable
from nearkin.render.text import LONGEST_NAME, counted, exact_number, number, percent, printable

_PAIRS = 3
_DISPUTED_SHARE, _FEWEST_DISPUTED, _MOST_DISPUTED = 0.05, 10, 200
_MOST_COLUMNS = 2_000


def write_report(
    path: str | os.PathLike[str],
    model: Any,
    table: TrainingTable,
    estimates: Sequence[Estimate],
    *,
    source: str,
    notices: Sequence[str] = (),
) -> None:
    """The first of `estimates` leads, and must have kept its folds' models."""
    target, estimate = printable(table.target_name, LONGEST_NAME), estimates[0]
    rows = estimate.question.removeprefix("for ")
    verdict = headline(estimate, target, rows if rows == "new rows" else f"rows from {rows}")
    parts = [*summary.estimate_parts(estimates), *page_parts(estimate, target)]
    read = [("File", source), *table.describe()] + [("Left out", "no column")] * (
        not table.left_out
    )
    parts += [
        _relevance(model),
        *_row_parts(model, table, estimate, target),
        member_table(model),
        Facts("What was read, and what was left out", read),
        *(Callout("", text, warning=False) for text in dict.fromkeys(map(str, notices))),
    ]
    lead = (
        f"It learnt from {counted(len(table.X), 'row')} and {counted(table.X.shape[1], 'column')} "
        f"of {source}. Every score and curve here comes from rows that the model was not shown: "
        f"{estimate.method}."
    )
    footer = "This page holds no training data beyond what it shows."
    Document(verdict, lead, parts, footer).write_page(path)


def _relevance(model: Any) -> TextTable:
    ranked = summary.ranked_relevance(model)[:_MOST_COLUMNS]
    rows: list[Row] = [
        [printable(name, LONGEST_NAME), percent(share), Cell("", "long-bar", bar=length)]
        for name, share in ranked
        for length in [share / (ranked[0][1] or 1.0)]
    ]
    note = (
        "How much the model leans on each column: its share of the change in the predictions when "
        "each column in turn is shuffled. Columns that repeat each other can all look small."
    )
    return TextTable("Column relevance", ["Column", "Share", ""], rows, note, open_rows=12)


def _row_parts(model: Any, table: TrainingTable, estimate: Estimate, target: str) -> list[Part]:
    """These need every row's vote for every class."""
    if not keeps_probabilities(len(estimate.rows), estimate.classes):
        return []
    return [*_spaces(model, table, estimate, target), _disputed(table, estimate, target)]


def _spaces(model: Any, table: TrainingTable, estimate: Estimate, target: str) -> Iterator[Part]:
    if not model.schema_.used:
        return
    own, note = hasattr(model, "spaces_"), "The model votes in these spaces."
    if not own:
        model = findings.best_pairs(estimate, table.X, _PAIRS)
        note = "The pairs of columns that predict best by themselves. The model does not vote here."
        note += " The common classes are thinned, so that a rare one can win." * estimate.uneven
    note += " Each mark is a training row, and the shading is what the neighbours there say."
    gallery = space_gallery(model, None, target, own=own)
    yield replace(gallery, title="The best two-column spaces", note=note)


def _disputed(table: TrainingTable, estimate: Estimate, target: str) -> Part:
    """The most disputed twentieth of the rows, less any whose label has most of the vote."""
    disputes, truth, classes = (
        findings.disputes(estimate, table.X),
        estimate.truth,
        estimate.classes,
    )
    count = math.ceil(_DISPUTED_SHARE * len(estimate.rows))
    rows = []
    for at in disputes.order[: np.clip(count, _FEWEST_DISPUTED, _MOST_DISPUTED)]:
        name = _row_name(table, estimate.rows[at])
        suggested, strength = disputes.suggested[at], disputes.strength[at]
        if classes is None and strength > 0:
            rows.append([name, exact_number(truth[at]), number(suggested), number(strength, 3)])
        elif classes is not None and classes[suggested] != truth[at]:
            labels = (printable(label, LONGEST_NAME) for label in (truth[at], classes[suggested]))
            rows.append([name, *labels, percent(strength)])
    title = "Disputed training rows"
    if not rows:
        return Note(title, ["No row is disputed by its neighbours."])
    note = (
        "Their neighbours disagree with them most. Each may be a slip in the data or a true "
        "exception, so check them at the source. Rows are numbered from 1, not counting the header."
    )
    last, figures = ("Off by", (1, 2, 3)) if classes is None else ("Vote against it", (3,))
    header = ["Row", f"Its {target}", "Its neighbours say", last]
    return TextTable(title, header, rows, note, figures=figures, open_rows=10)


def _row_name(table: TrainingTable, position: int) -> str:
    place = f"row {table.rows[position]}"
    label = "" if table.ids is None or pd.isna(table.ids[position]) else table.ids[position]
    return f"{printable(label, LONGEST_NAME)} ({place})" if label else place
