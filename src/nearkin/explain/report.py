"""An explanation as a document, for the terminal, a notebook or a page.

Each gives the answer and the whole vote in a few sentences, then the reasons, then the voters.
A page folds the rest away.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearkin.explain.cautions import cautions
from nearkin.explain.change_table import changes_parts
from nearkin.explain.grid import comparables, every_column
from nearkin.explain.plots import map_gallery
from nearkin.explain.voter_list import case_table, voter_list, whole_vote
from nearkin.explain.waterfall import Waterfall
from nearkin.explain.wording import Wording
from nearkin.render.document import Document
from nearkin.render.parts import Callout, Cell, Group, Note, Part, Row, TextTable
from nearkin.render.text import counted, percent

WIDTH = 88
_BAR, _SHOWN_CLASSES = 30, 5
_PAGE_WIDTH, _ABREAST = 108, 5


def brief_document(wording: Wording) -> Document:
    """The answer, the whole vote in a sentence, which row it is for, and any cautions."""
    lead = wording.interval or wording.grounds
    more = Note("", [wording.grounds if wording.interval else "", wording.explanation.query.origin])
    return Document(wording.verdict, lead, [more, *cautions(wording)])


def main_document(wording: Wording) -> Document:
    """For a terminal."""
    brief, voters = brief_document(wording), _voters(wording, WIDTH, len(wording.listed))
    why = [*_shares(wording), Waterfall(wording).table(), *changes_parts(wording)]
    return replace(brief, parts=[*brief.parts, *why, *voters])


def page_document(wording: Wording) -> Document:
    origin = Note("", [wording.explanation.query.origin], muted=True)
    opening = [Callout("", wording.grounds, warning=False), *cautions(wording), origin]
    reasons: Part = Waterfall(wording).table()
    if wording.places:
        reasons = Group("", [reasons, map_gallery(wording)])
    voters = _voters(wording, _PAGE_WIDTH, _ABREAST)
    why = [*_shares(wording), reasons, *changes_parts(wording)]
    parts = [*opening, *why, *voters, *_folded(wording)]
    footer = f"Model: {wording.training.model_name}."
    return Document(wording.verdict, wording.interval, parts, footer)


def _voters(wording: Wording, width: int, abreast: int) -> list[Part]:
    if not wording.listed:
        return []
    if not (wording.training.n_comparables and wording.classes is None):
        return [voter_list(wording, width), whole_vote(wording)]
    first, *others = comparables(wording, abreast)
    note = (
        f"Each one's {wording.target or 'target'} is adjusted, column by column, for how it "
        "differs from this row. The prediction is the weighted mean of the adjusted values."
    ) * wording.adjusted
    parts: list[Part] = [replace(first, title="The comparables", note=note), *others[:1]]
    if others[1:]:
        count = sum(len(table.header) - 2 for table in others[1:])
        parts.append(Group(counted(count, "more comparable"), others[1:]))
    return [*parts, whole_vote(wording)]


def _shares(wording: Wording) -> list[Part]:
    """The leading classes, then the rest as one. Of two classes without weights, the first
    sentences have said it all."""
    trace, order, count = wording.explanation, wording.likeliest, len(wording.likeliest)
    if count <= 2 and not wording.weighted:
        return []
    if count > _SHOWN_CLASSES + 1:
        count = int(np.clip(np.count_nonzero(trace.values >= 0.005), 2, _SHOWN_CLASSES))
    lines: list[tuple] = [(wording.label(c), wording.tone(c), [c]) for c in order[:count]]
    if rest := order[count:]:
        lines.append((f"{len(rest):,} other classes", None, rest))
    beside = {"All rows": wording.training.examples.prior}
    if wording.weighted:
        beside["Before class weights"] = trace.plain_shares
    rows: list[Row] = []
    for label, tone, codes in lines:
        share = trace.values[codes].sum()
        bar = Cell("#" * round(_BAR * share), "long-bar", tone, share)
        figures = (percent(shares[codes].sum(), 1) for shares in beside.values())
        rows.append([label, percent(share, 1), bar, *figures])
    header = [wording.label_heading, "The vote", "", *beside]
    return [TextTable("", header, rows, figures=(1, 3, 4))]


def _folded(wording: Wording) -> Iterator[Group]:
    if traits := wording.traits:
        rows = [
            [
                wording.column_name(trait.column),
                wording.writer.query(trait.column),
                wording.trait_text(trait),
                *map(percent, (trait.share, trait.overall)),
            ]
            for trait in traits
        ]
        header = ["Column", "This row", "Most voters", "Of the voters", "Of all rows"]
        table = TextTable("", header, rows, figures=(3, 4), open_rows=20)
        yield Group("What the voters have in common", [table])
    if wording.rivals:
        table = case_table(wording, wording.rivals, _PAGE_WIDTH)
        yield Group("The nearest rows of another class", [table])
    if wording.columns:
        note = "The darker a cell, the more it differs. The model ignores any columns in italics."
        tables = every_column(wording, _ABREAST)
        yield Group("Every column, side by side", [Note("", [note], muted=True), *tables])
    if wording.own_spaces:
        note = (
            "The star is this row, its neighbours are ringed, and the shading is what the space "
            "says at each place."
        )
        cells = wording.explanation.query.cells
        gallery = wording.own_spaces.space_gallery(cells, wording.label_heading)
        yield Group("The spaces in which the model votes", [replace(gallery, note=note)])
    yield Group("How to read this page", [Note("", _help(wording))])


def _help(wording: Wording) -> list[str]:
    exact = "those of a class's rows add up to its share of the vote"
    if wording.classes is None:
        exact = "the weighted mean of what the rows vote is the prediction, rounding apart"
    return [
        "Training rows are past cases whose outcome is known. Those that the model finds most like "
        f"this row vote, each with a weight. The weights are the computation itself: {exact}. "
        f"{wording.naming}",
        "Weights and reasons show what the prediction rests on, not what causes the outcome. "
        "This page holds no training data beyond what it shows.",
    ]
