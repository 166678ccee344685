"""How a column is laid out along one side of a plot, in its own units and categories."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axis import Axis as Side
from matplotlib.axis import XAxis
from matplotlib.ticker import MaxNLocator

from nearkin.arrays import Floats, Ints
from nearkin.estimators.iknn.panels import Axis
from nearkin.render.text import number, plot_text
from nearkin.tables.zones import zone_named
from nearkin.views.calendar import DAY

PIXELS = 150
MISSING = "(missing)"
_MOST_LABELS = 20
_FEW_VALUES = 25
_FARTHEST = 1e300  # Matplotlib overflows beyond this


class Ruler(ABC):
    limits: tuple[float, float]
    jitter: float = 0.0
    """How far rows are scattered, so that equal ones do not hide each other."""
    divider: float | None = None
    """Where the strip of missing numbers ends."""

    def __init__(self, axis: Axis) -> None:
        self.axis = axis

    @abstractmethod
    def at(self, cells: Floats) -> Floats:
        """Where cells are drawn."""

    @abstractmethod
    def pixels(self) -> tuple[Floats, Ints]:
        """Cells to predict for, and which of them each pixel shows."""

    @abstractmethod
    def mark(self, side: Side) -> None:
        """Put ticks on a side of the plot."""

    @abstractmethod
    def describe(self, cell: float) -> str:
        """One cell, as text for a plot."""

    def scattered(self, rows: Ints, noise: Floats) -> Floats:
        return self.at(self.axis.cells[rows]) + noise * self.jitter


class CategoryRuler(Ruler):
    """A band for each category, in the model's order."""

    def __init__(self, axis: Axis, must_show: Floats) -> None:
        super().__init__(axis)
        cells = np.unique(axis.cells)
        self._cells = cells[np.argsort(axis.place(cells))]
        self.limits, self.jitter = (-0.5, len(cells) - 0.5), 0.36
        self._must_name = round(self.at(must_show)[-1]) if len(must_show) else 0

    def at(self, cells: Floats) -> Floats:
        places = self.axis.place(self._cells)
        return np.interp(self.axis.place(cells), places, np.arange(len(places)))

    def pixels(self) -> tuple[Floats, Ints]:
        count = len(self._cells)
        if count <= PIXELS:
            return self._cells, np.repeat(np.arange(count), PIXELS // count)
        pixels = np.arange(PIXELS)
        return self._cells[(2 * pixels + 1) * count // (2 * PIXELS)], pixels

    def mark(self, side: Side) -> None:
        step = -(-len(self._cells) // _MOST_LABELS)
        ticks = np.arange(self._must_name % step, len(self._cells), step)
        labels = [self._label(cell, 16) for cell in self._cells[ticks]]
        side.set_ticks(ticks, labels, fontsize=8 if len(ticks) <= 12 else 7)
        if isinstance(side, XAxis) and len(labels) * max(map(len, labels)) > 36:
            side.set_tick_params(labelrotation=45 if len(ticks) <= 12 else 90)
            for label in side.get_ticklabels():
                label.set(horizontalalignment="right", verticalalignment="center_baseline")
                label.set_rotation_mode("anchor")

    def describe(self, cell: float) -> str:
        return "a new category" if cell < 0 else self._label(cell, 24)

    def _label(self, cell: float, limit: int) -> str:
        return MISSING if np.isnan(cell) else plot_text(self.axis.column.value(cell), limit)


class NumberRuler(Ruler):
    """The range of the rows, less extreme outliers, after a strip for missing cells if any."""

    unit = 1.0

    def __init__(self, axis: Axis, must_show: Floats) -> None:
        super().__init__(axis)
        present = self._in_units(axis.cells[~np.isnan(axis.cells)])
        self._has_strip = len(present) < len(axis.cells)
        wanted = self._in_units(np.append(must_show[~np.isnan(must_show)], axis.fill))
        low, high = _range(present)
        low, high = min(low, wanted.min()), max(high, wanted.max())
        span = max(high - low, 1e-12 * abs(high)) if high > low else max(abs(low), 1.0)
        distinct = np.unique(present)
        if len(distinct) <= _FEW_VALUES and len(present) > 4 * len(distinct):
            self.jitter = 0.2 * min(np.diff(distinct).min(initial=span), span / 2)
        margin = 0.05 * span + self.jitter
        self._shown = low, high
        self._strip = 0.14 * span * self._has_strip
        self.limits = low - margin - self._strip, high + margin
        self.divider = low - margin if self._has_strip else None

    def at(self, cells: Floats) -> Floats:
        fill = self._in_units(np.array(self.axis.fill))
        missing = self.limits[0] + self._strip / 2 if self._has_strip else fill
        drawn = self._in_units(cells)
        # An outlier below the range must not land in the strip of missing cells.
        drawn = np.where(drawn < self._shown[0], drawn - self._strip, drawn)
        return np.where(np.isnan(cells), missing, drawn)

    def scattered(self, rows: Ints, noise: Floats) -> Floats:
        cells = self.axis.cells[rows]
        return self.at(cells) + noise * np.where(np.isnan(cells), 0.36 * self._strip, self.jitter)

    def pixels(self) -> tuple[Floats, Ints]:
        low, high = self.limits
        centres = low + (high - low) * (np.arange(PIXELS) + 0.5) / PIXELS
        in_strip = np.count_nonzero(centres < low + self._strip)
        cells = np.append(np.nan, centres[in_strip:] * self.unit)
        return cells, np.maximum(np.arange(PIXELS) - in_strip + 1, 0)

    def mark(self, side: Side) -> None:
        ticks, labels = self._ticks()
        if self._has_strip:
            # The first tick makes room for the word, if it would touch it.
            clear = np.array(ticks) > self.limits[0] + self._strip * isinstance(side, XAxis) * 2
            ticks = [float(self.at(np.array([np.nan]))[0]), *np.compress(clear, ticks)]
            labels = [MISSING, *np.compress(clear, labels)]
        side.set_ticks(ticks, labels, fontsize=8)

    def describe(self, cell: float) -> str:
        if np.isnan(cell):
            return MISSING if self._has_strip else f"missing, taken as {self._text(self.axis.fill)}"
        return self._text(cell)

    def _text(self, cell: float) -> str:
        return number(cell, self._digits(1))

    def _digits(self, extra: int = 0) -> int:
        """Enough to tell places on the axis apart, even at a large offset."""
        low, high = self.limits
        return int(np.log10(max(abs(low), abs(high), high - low) / (high - low))) + 4 + extra

    def _ticks(self) -> tuple[list[float], list[str]]:
        wide = len(number(self.limits[1], self._digits())) > 8
        locator = MaxNLocator(3 if wide else 6, steps=[1, 2, 5, 10])
        ticks = self._inside(locator.tick_values(self.limits[0] + self._strip, self.limits[1]))
        return ticks, [number(tick, self._digits()) for tick in ticks]

    def _inside(self, ticks: Iterable[float]) -> list[float]:
        return [tick for tick in ticks if self.limits[0] + self._strip <= tick <= self.limits[1]]

    def _in_units(self, cells: Floats) -> Floats:
        return np.clip(cells / self.unit, -_FARTHEST, _FARTHEST)


class DateRuler(NumberRuler):
    """In days since 1970."""

    unit = DAY

    def _text(self, cell: float) -> str:
        return self.axis.column.date_text(round(cell))

    def _ticks(self) -> tuple[list[float], list[str]]:
        ends = (pd.Timestamp(round(end * DAY), unit="s", tz="UTC") for end in self._shown)
        zone = zone_named(self.axis.column.zone or "UTC")
        first, last = (end.tz_convert(zone) for end in ends)
        locator = dates.AutoDateLocator(tz=zone, minticks=2, maxticks=5)
        moments = locator.tick_values(first, max(last, first + pd.Timedelta(seconds=10)))
        ticks = self._inside(moments - dates.date2num(np.datetime64(0, "s")))
        ticks = ticks[:: 2 if len(ticks) > 3 else 1]  # Four dates side by side would overlap.
        return ticks, [self._text(tick * DAY).replace(" ", "\n") for tick in ticks]


def ruler_for(axis: Axis, must_show: Floats) -> Ruler:
    """`must_show` holds the cells of the query's neighbours, and last its own."""
    if axis.places is not None:
        return CategoryRuler(axis, must_show)
    return (DateRuler if axis.column.kind == "date" else NumberRuler)(axis, must_show)


def _range(values: Floats) -> tuple[float, float]:
    """From the least to the greatest, without the few that would squeeze the rest together."""
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    reach = 1.5 * (high - low) if high > low else np.inf
    near = values[(values >= low - reach) & (values <= high + reach)]
    return float(near.min()), float(near.max())
