"""A page about a fitted model: what it learnt from, how well it does, and what to check."""

import os
from collections.abc import Sequence

from nearkin.estimators.fitted import FittedModel
from nearkin.evaluate.estimate import findings, summary
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.evaluate.estimate.member_table import member_table
from nearkin.evaluate.estimate.time_plots import time_gallery
from nearkin.evaluate.scorecard.page import page_parts
from nearkin.evaluate.scorecard.summary import headline
from nearkin.io.training import TrainingTable
from nearkin.render.document import Document
from nearkin.render.parts import Callout, Cell, Facts, Row, TextTable
from nearkin.render.text import counted, percent, short_name

_MOST_COLUMNS = 2_000


def write_report(
    path: str | os.PathLike[str],
    model: FittedModel,
    table: TrainingTable,
    estimates: Sequence[Estimate],
    *,
    source: str,
    notices: Sequence[str] = (),
) -> None:
    """The first of `estimates` leads, and must have kept its folds' models."""
    target, estimate = short_name(table.target_name), estimates[0]
    rows = estimate.question.removeprefix("for ")
    verdict = headline(estimate, target, rows if rows == "new rows" else f"rows from {rows}")
    parts = [*summary.estimate_parts(estimates), *page_parts(estimate, target)]
    if estimate.time is not None:
        parts.append(time_gallery(model, estimate, target))
    if directions := summary.direction_facts(model):
        parts.append(Facts("Columns that push one way only", directions))
    read = [("File", source), *table.describe()]
    if not table.left_out:
        read.append(("Left out", "no column"))
    parts += [
        _relevance(model),
        *findings.row_parts(model, table, estimate, target),
        member_table(model),
        Facts("What was read, and what was left out", read),
        Facts("Where the model came from", model.provenance_.describe()),
        *(Callout("", text, warning=False) for text in dict.fromkeys(map(str, notices))),
    ]
    lead = (
        f"It learnt from {counted(len(table.X), 'row')} and {counted(table.X.shape[1], 'column')} "
        f"of {source}. Every score and curve here comes from rows that the model was not shown: "
        f"{estimate.method}."
    )
    footer = "This page holds no training data beyond what it shows."
    Document(verdict, lead, parts, footer).write_page(path)


def _relevance(model: FittedModel) -> TextTable:
    ranked = summary.ranked_relevance(model)[:_MOST_COLUMNS]
    rows: list[Row] = [
        [short_name(name), percent(share), Cell("", "long-bar", bar=length)]
        for name, share in ranked
        for length in [share / (ranked[0][1] or 1.0)]
    ]
    note = (
        "How much the model leans on each column: its share of the change in the predictions when "
        "each column in turn is shuffled. Columns that repeat each other can all look small."
    )
    return TextTable("Column relevance", ["Column", "Share", ""], rows, note, open_rows=12)
