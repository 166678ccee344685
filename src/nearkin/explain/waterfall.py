"""An explanation's reasons as steps from the baseline to the prediction."""

from dataclasses import dataclass

import numpy as np

from nearkin.explain.cases import signed
from nearkin.explain.wording import Wording
from nearkin.render.parts import Cell, Row, TextTable
from nearkin.render.text import counted, percent, printable

START = "Average prediction"

_SHOWN = 5
_BAR = 14


@dataclass(frozen=True)
class Reason:
    column: str
    value: str
    change: float


class Waterfall:
    def __init__(self, wording: Wording) -> None:
        explanation, self._writer = wording.explanation, wording.writer
        self._classify = wording.classes is not None
        self.end = float(explanation.values[explanation.subject])
        changes = explanation.column_reasons.contributions[0]
        order = explanation.column_reasons.main_columns(len(changes))[0].tolist()
        shown = order if len(order) <= _SHOWN + 1 else order[:_SHOWN]
        self.steps = [
            Reason(printable(wording.columns[j].name, 32), self._writer.query(j, 24), changes[j])
            for j in shown
        ]
        if rest := order[len(shown) :]:
            self.steps.append(Reason(counted(len(rest), "other column"), "", changes[rest].sum()))
        self.levels = np.cumsum([explanation.baseline, *(step.change for step in self.steps)])
        self._overall = float(wording.training.examples.prior[explanation.subject])
        self.quantity = wording.target or "the target"
        if self._classify:
            self.quantity = f"the probability of {wording.quoted(explanation.subject)}"

    def table(self) -> TextTable:
        halves = self.levels / 2  # whose range cannot overflow
        places = (0.99 * (halves - halves.min()) / (np.ptp(halves) or 1.0)).tolist()
        rows: list[Row] = []
        for step, before, after in zip(self.steps, places, places[1:], strict=False):
            size, falls = abs(after - before), bool(step.change < 0)
            marks = "+-"[falls] * round(_BAR * size)
            bar = Cell(marks, "falls" * falls, bar=size, start=min(before, after))
            rows.append([step.column, step.value, bar, self.signed(step.change)])
        first, last = (Cell("", "level", bar=0.0, start=places[at]) for at in (0, -1))
        start, overall = self.level(self.levels[0]), self.level(self._overall)
        note = f"What each of this row's values adds to {self.quantity}, or takes away."
        if start != overall:
            note += (
                " The steps start from what the model predicts for training rows on average, which"
                f" differs from the average of their real outcomes, {overall}."
            )
        return TextTable(
            "Reasons",
            ["Column", "This row", "", "Points" if self._classify else "Change"],
            rows,
            note,
            figures=(3,),
            style="steps",
            subheaders=[[START, "", first, start]],
            totals=[["This row", "", last, self.level(self.end)]],
        )

    def level(self, value: float) -> str:
        return percent(value, 1) if self._classify else self._writer.amount(value)

    def signed(self, change: float) -> str:
        if self._classify:
            return signed(f"{100 * abs(change):.1f}", change)
        return self._writer.change(change)
