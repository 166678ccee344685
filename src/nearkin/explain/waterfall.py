"""An explanation's reasons as steps from the baseline to the prediction."""

from dataclasses import dataclass

import numpy as np

from nearkin.explain.cases import query_text
from nearkin.explain.wording import Wording
from nearkin.render.parts import Row, TextTable
from nearkin.render.text import counted, listed, number, percent, printable

_SHOWN, _NAMED = 8, 3
_NEGLIGIBLE = 0.1  # of the largest contribution


@dataclass(frozen=True)
class Reason:
    column: str
    value: str
    change: float


class Waterfall:
    def __init__(self, wording: Wording) -> None:
        explanation = wording.explanation
        self._wording, self._classify = wording, wording.classes is not None
        self._start, self.end = explanation.baseline, float(explanation.values.max())
        changes = explanation.column_reasons.contributions[0]
        order = explanation.column_reasons.main_columns(len(changes))[0].tolist()
        shown = order if len(order) <= _SHOWN + 1 else order[:_SHOWN]
        self._named = [
            Reason(
                printable(wording.columns[j].name, 40), query_text(explanation, j, 32), changes[j]
            )
            for j in shown
        ]
        self.steps = list(self._named)
        if rest := order[len(shown) :]:
            self.steps.append(Reason(counted(len(rest), "other column"), "", changes[rest].sum()))
        self.levels = np.cumsum([self._start, *(step.change for step in self.steps)])
        self.quantity = wording.target or "the target"
        if self._classify:
            self.quantity = f"the probability of {wording.winner}"

    @property
    def sentence(self) -> str:
        start = f"For a typical training row, {self.quantity} is {self.level(self._start)}."
        least = max((abs(step.change) for step in self._named), default=0.0) * _NEGLIGIBLE
        least = max(least, 5e-4 if self._classify else 1e-12 * abs(self.end))
        phrases = [
            f"{step.column} ({step.value}) {'adds' if step.change > 0 else 'takes away'} "
            + self._size(step.change)
            + " points" * (self._classify and not at)
            for at, step in enumerate(self._named[:_NAMED])
            if abs(step.change) > least
        ]
        return f"{start} Here {listed(phrases) or 'no column changes that'}."

    def table(self) -> TextTable:
        rows: list[Row] = [["A typical row", "", "", self.level(self._start)]]
        for step, level in zip(self.steps, self.levels[1:], strict=True):
            rows.append([step.column, step.value, self.signed(step.change), self.level(level)])
        header = ["Column", "This row", "Points" if self._classify else "Change", "Brings it to"]
        return TextTable("Reasons", header, rows, figures=(2, 3))

    def level(self, value: float) -> str:
        return percent(value, 1) if self._classify else self._wording.amount(value)

    def _size(self, change: float) -> str:
        return f"{100 * abs(change):.1f}" if self._classify else number(abs(change), 3)

    def signed(self, change: float) -> str:
        size = self._size(change)
        return size if not size.strip("0.") else "+-"[int(change < 0)] + size
