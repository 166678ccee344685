"""Training rows and cells, as a reader sees them."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.explain.trace import Trace
from nearkin.render.text import exact_number, number, percent, printable, short_name
from nearkin.tables.training import RowNames

FILLED_IN = "filled in"

_LONGEST_CELL = 80


@dataclass(frozen=True, eq=False)
class Case:
    """A training row that is shown."""

    row: int
    rank: int
    """Its place in its list, from 1."""
    name: str
    label: str
    code: int
    """Its class, which gives its colour; 0 for regression."""
    weight: float
    cells: Floats
    differences: Floats
    """From the explained row, for each column, from 0 to 1."""
    adjustments: Floats
    vote: float
    """For regression, its target with those adjustments."""
    eligible: bool


class Writer:
    """Cells and amounts as people write them, each column in one way throughout."""

    def __init__(self, trace: Trace) -> None:
        self._query, self._columns = trace.query, trace.training.schema.used
        self._typical, self._value = trace.training.profile.typical, trace.training.value
        # Amounts go to a thousandth of the targets' range, and give a small answer three digits.
        targets = self._typical.targets
        small = max(abs(trace.values[0]), np.quantile(np.abs(targets), 0.1))
        sizes = [size for size in (np.ptp(targets / 2) / 500, small / 100) if size > 0]
        self._decimals = -math.floor(math.log10(min(sizes, default=1)))

    def query(self, j: int, limit: int = _LONGEST_CELL) -> str:
        if j in self._query.unseen:
            return f"{printable(self._query.unseen[j], limit)} (new)"
        return self.cell(j, self._query.cells[j], limit)

    def cell(self, j: int, cell: float, limit: int = _LONGEST_CELL) -> str:
        if math.isnan(cell):
            return "missing"
        column = self._columns[j]
        if column.kind == "number":
            return _typed(cell, self._typical.cells[:, j])
        if column.kind == "date":
            return self._date(j, self._value(j, cell))
        text = printable(self._value(j, cell))
        # A phrase is known by its start, and a code often by its end.
        return f"{text[: limit - 1]}…" if text[limit:] and " " in text else printable(text, limit)

    def target(self, value: float) -> str:
        return _typed(value, self._typical.targets)

    def amount(self, value: float) -> str:
        """A computed target, or a change in one. All are rounded alike, so that they add up."""
        if not -9 <= self._decimals <= 9:
            return number(value)
        comma = "" if _are_labels(self._typical.targets) else ","
        return f"{round(value, self._decimals) + 0.0:{comma}.{max(self._decimals, 0)}f}"

    def change(self, value: float) -> str:
        return signed(self.amount(abs(value)), value)

    def _date(self, j: int, moment: pd.Timestamp) -> str:
        cells = self._typical.cells[:16, j]
        usual = [moment, *(self._value(j, cell) for cell in cells[~np.isnan(cells)])]
        month = f"{moment.month_name()[:3]} {moment.year}"
        if moment.hour or moment.minute or moment.second:
            return f"{moment.day} {month} {moment.time().isoformat('seconds').removesuffix(':00')}"
        return month if all(each.day == 1 for each in usual) else f"{moment.day} {month}"


def signed(size: str, value: float) -> str:
    return "+-"[int(value < 0)] + size if size.strip("0.") else "0"


def _typed(value: float, usual: Floats) -> str:
    text = exact_number(value)
    if "e" in text or _are_labels(usual):
        return text
    whole, point, fraction = text.partition(".")
    return f"{float(whole):,.0f}{point}{fraction}"


def _are_labels(numbers: Floats) -> bool:
    """Whole numbers that are all much of a size, as years and postcodes are, take no commas."""
    numbers = numbers[~np.isnan(numbers)]
    return bool(len(numbers) and not (numbers % 1).any() and numbers.min() > 0.85 * numbers.max())


def cases(trace: Trace, rows: Ints, writer: Writer) -> list[Case]:
    training = trace.training
    cells, targets = training.examples.cells[rows], training.examples.targets[rows]
    apart = training.profile.differences(trace.query.cells, cells, training.new)
    labels = map(writer.target if training.classes is None else short_name, training.labels(rows))
    weights, adjustments = trace.weights_of(rows), trace.adjustments_by_column(rows)
    eligible = trace.eligible(rows)
    return [
        Case(
            row=int(rows[at]),
            rank=at + 1,
            name=row_name(training.names, rows[at]),
            label=label,
            code=0 if training.classes is None else int(targets[at]),
            weight=float(weights[at]),
            cells=cells[at],
            differences=apart[at],
            adjustments=adjustments[at],
            vote=targets[at] + adjustments[at].sum(),
            eligible=bool(eligible[at]),
        )
        for at, label in enumerate(labels)
    ]


def row_name(names: RowNames, row: int) -> str:
    numbers = names.numbers
    place = f"position {names.positions[row]}" if numbers is None else f"row {numbers[row]}"
    label = "" if names.ids is None else short_name(names.ids[row])
    if not label:
        return place
    if names.id_name == "index" or label.isdecimal():
        label = f"{printable(names.id_name, 20)} {label}"
    return label if numbers is None else f"{label} ({place})"


def weight_text(weight: float) -> str:
    return percent(weight, 1) if weight else "no vote"
