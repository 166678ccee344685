"""An explanation's reasons as steps from the baseline to the prediction: in words and as a plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nearkin.explain.cases import query_text
from nearkin.explain.wording import Wording
from nearkin.render.parts import Row, TextTable
from nearkin.render.text import counted, listed, number, percent, plot_text, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN, _NAMED = 8, 3
_RISE = "#332288"  # not a colour of the first six classes
_NEGLIGIBLE = 0.1  # of the largest contribution


@dataclass(frozen=True)
class Step:
    column: str
    value: str
    change: float


class Waterfall:
    def __init__(self, wording: Wording) -> None:
        explanation = wording.explanation
        self._wording, self._classify = wording, wording.classes is not None
        self._start, self._end = explanation.baseline, float(explanation.values.max())
        changes = explanation.column_reasons.contributions[0]
        order = explanation.column_reasons.main_columns(len(changes))[0].tolist()
        shown = order if len(order) <= _SHOWN + 1 else order[:_SHOWN]
        self._named = [
            Step(printable(wording.columns[j].name, 40), query_text(explanation, j, 32), changes[j])
            for j in shown
        ]
        self._steps = list(self._named)
        if rest := order[len(shown) :]:
            self._steps.append(Step(counted(len(rest), "other column"), "", changes[rest].sum()))
        self.quantity = wording.target or "the target"
        if self._classify:
            self.quantity = f"the probability of {wording.winner}"

    @property
    def sentence(self) -> str:
        start = f"For a typical training row, {self.quantity} is {self._level(self._start)}."
        least = max((abs(step.change) for step in self._named), default=0.0) * _NEGLIGIBLE
        least = max(least, 5e-4 if self._classify else 1e-12 * abs(self._end))
        phrases = [
            f"{step.column} ({step.value}) {'adds' if step.change > 0 else 'takes away'} "
            + self._size(step.change)
            + " points" * (self._classify and not at)
            for at, step in enumerate(self._named[:_NAMED])
            if abs(step.change) > least
        ]
        return f"{start} Here {listed(phrases) or 'no column changes that'}."

    def table(self) -> TextTable:
        rows: list[Row] = [["A typical row", "", "", self._level(self._start)]]
        for step, level in zip(self._steps, self._levels()[1:], strict=True):
            rows.append([step.column, step.value, self._signed(step.change), self._level(level)])
        header = ["Column", "This row", "Points" if self._classify else "Change", "Brings it to"]
        return TextTable("Reasons", header, rows, figures=(2, 3))

    def figure(self) -> "Figure":
        """Narrow, with each value below its column's name, so that a phone shows all of it."""
        from nearkin.render.style import new_figure

        figure, axes = new_figure(size=(5.2, 1.3 + 0.38 * len(self._steps)))
        self.draw(axes, "\n= ", 26)
        return figure

    def draw(self, axes: "Axes", between: str = " = ", letters: int = 32) -> None:
        from nearkin.render.style import ALERT, INK, MUTED, label_axes

        levels, last = self._levels(), len(self._steps) + 1
        unit = 1.0 if np.abs(levels).max() < 1e300 else 1e10  # Matplotlib overflows
        places, changes = levels / unit, np.array([step.change for step in self._steps])
        colours = np.where(changes > 0, _RISE, ALERT).tolist()
        axes.barh(range(1, last), changes / unit, 0.62, places[:-1], color=colours)
        axes.vlines(places, range(last), range(1, last + 1), MUTED, lw=0.7, zorder=0)
        axes.plot(places[[0, -1]], [0, last], "D", color=INK, ms=6)
        texts = [self._level(self._start), *map(self._signed, changes), self._level(self._end)]
        rights = np.maximum(np.append(places[0], places), np.append(places, places[-1]))
        for line, (text, right) in enumerate(zip(texts, rights, strict=True)):
            look: dict = {"fontsize": 9, "fontweight": "bold" if line in (0, last) else "normal"}
            axes.annotate(text, (right, line), (7, -3), textcoords="offset points", **look)
        names = [
            between.join(plot_text(text, letters) for text in (step.column, step.value) if text)
            for step in self._steps
        ]
        axes.set_yticks(range(last + 1), ["A typical training row", *names, "This row"])
        span = np.ptp(places) or abs(places[0]) or 1.0
        limits = places.min() - 0.05 * span, places.max() + 0.25 * span
        axes.set(xlim=limits, ylim=(last + 0.6, -0.6))
        axes.locator_params(axis="x", nbins=5)
        write = "{:.4g}%".format if self._classify else self._wording.amount
        axes.xaxis.set_major_formatter(lambda x, _: write(x * (100 if self._classify else unit)))
        label_axes(axes, "", plot_text(self.quantity.removeprefix("the "), 70))

    def _levels(self) -> np.ndarray:
        return np.cumsum([self._start, *(step.change for step in self._steps)])

    def _level(self, value: float) -> str:
        return percent(value, 1) if self._classify else self._wording.amount(value)

    def _size(self, change: float) -> str:
        return f"{100 * abs(change):.1f}" if self._classify else number(abs(change), 3)

    def _signed(self, change: float) -> str:
        size = self._size(change)
        return size if not size.strip("0.") else "+-"[int(change < 0)] + size
