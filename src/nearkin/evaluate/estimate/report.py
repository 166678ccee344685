"""A page about a fitted model: what it learnt from, how well it does, and what to check."""

import math
import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nearkin.estimators.iknn.plots.figures import space_gallery
from nearkin.evaluate import relevance
from nearkin.evaluate.estimate import findings, member_table
from nearkin.evaluate.estimate.class_report import ClassReport
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.evaluate.estimate.plots import agreement_figure, residual_figure
from nearkin.explain.cases import LONGEST_NAME, exact_number
from nearkin.io.training import TrainingTable
from nearkin.render import page
from nearkin.render.legends import Gallery
from nearkin.render.text import counted, number, percent, printable

_PAIRS = 3
_DISPUTED_SHARE, _FEWEST_DISPUTED, _MOST_DISPUTED = 0.05, 10, 200
_MOST_MEMBERS = 200


def write_report(
    path: str | os.PathLike[str],
    model: Any,
    table: TrainingTable,
    estimate: Estimate,
    *,
    source: str,
    notices: Sequence[str] = (),
) -> None:
    """`estimate` must have kept its folds' models."""
    report = FitReport(model, table, estimate)
    notices = list(dict.fromkeys(map(str, notices)))
    page.write_page(
        path,
        page.render(
            "evaluate/estimate/templates/fit.html", report=report, source=source, notices=notices
        ),
    )


class FitReport:
    def __init__(self, model: Any, table: TrainingTable, estimate: Estimate) -> None:
        self.model, self.table, self.estimate = model, table, estimate
        self.target = printable(table.target_name, LONGEST_NAME)
        self.classes = None
        if estimate.classes is not None:
            self.classes = ClassReport(estimate, table.X, model.class_weights_)
        self.has_own_spaces = hasattr(model, "spaces_")
        self.member_header = member_table.HEADER

    def score(self, value: float) -> str:
        return number(value, 3) if self.classes is None else percent(value, 1)

    @property
    def verdict(self) -> str:
        score = self.score(self.estimate.score)
        start, classes = f'The model of "{self.target}"', self.classes
        if classes is None:
            return f"{start} is typically off by {score} on new rows."
        if classes.weighted:
            found = percent(classes.scores["recall"].iloc[classes.focus])
            start += f' finds {found} of "{classes.labels[classes.focus]}", and'
        return f"{start} is wrong on {score} of new rows."

    @property
    def no_better_than_guessing(self) -> bool:
        """With class weights, plain error is not what the model was asked to lower."""
        weighted = self.classes is not None and self.classes.weighted
        return not weighted and self.estimate.interval[1] >= self.estimate.baseline

    @property
    def description(self) -> str:
        return " ".join(repr(self.model).split())

    @property
    def figures(self) -> list[tuple[Figure, str]]:
        if self.classes is not None:
            return self.classes.figures
        answers = self.estimate.truth, self.estimate.predictions, self.target
        return [
            (agreement_figure(*answers), "A perfect model would put every row on the dashed line."),
            (
                residual_figure(*answers),
                "A slope or a funnel here shows where predictions are biased, or less sure.",
            ),
        ]

    @cached_property
    def relevance(self) -> pd.DataFrame | None:
        if self.table.X.shape[1] > relevance.MAX_COLUMNS:
            return None
        return relevance.relevance_over_folds(self.estimate.folds, self.table.X, self.table.y)

    @property
    def members(self) -> list[tuple[str, ...]]:
        return member_table.member_rows(self.model.members_, self.model.schema_)[:_MOST_MEMBERS]

    @property
    def spaces(self) -> Gallery:
        if not self.model.schema_.used:
            return Gallery()
        if self.has_own_spaces:
            return space_gallery(self.model, None, self.target)
        pairs = findings.best_pairs(self.estimate, self.table.X, _PAIRS)
        return space_gallery(pairs, None, self.target, own=False)

    @property
    def disputed(self) -> list[list[str]]:
        """The most disputed twentieth of the rows, less any whose label has most of the vote."""
        estimate = self.estimate
        disputes = findings.disputes(estimate, self.table.X)
        count = math.ceil(_DISPUTED_SHARE * len(estimate.rows))
        top = disputes.order[: np.clip(count, _FEWEST_DISPUTED, _MOST_DISPUTED)]
        strength, suggested = disputes.strength, disputes.suggested
        if self.classes is None:
            return [
                [
                    self._name(at),
                    exact_number(estimate.truth[at]),
                    number(suggested[at]),
                    number(strength[at], 3),
                ]
                for at in top[strength[top] > 0]
            ]
        labels, codes = self.classes.labels, self.classes.codes
        return [
            [self._name(at), labels[codes[at]], labels[suggested[at]], percent(strength[at])]
            for at in top[suggested[top] != codes[top]]
        ]

    @property
    def size(self) -> str:
        rows, columns = self.table.X.shape
        return f"{counted(rows, 'row')} and {counted(columns, 'column')}"

    def _name(self, at: int) -> str:
        table, position = self.table, self.estimate.rows[at]
        place = f"row {table.rows[position]}"
        label = "" if table.ids is None or pd.isna(table.ids[position]) else table.ids[position]
        return f"{printable(label, LONGEST_NAME)} ({place})" if label else place
