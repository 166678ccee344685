"""Training rows and cells, as a reader sees them."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.explain.similarity import ALIKE
from nearkin.explain.trace import Trace
from nearkin.render.text import exact_number, percent, printable, short_name
from nearkin.tables.columns import Column
from nearkin.tables.new_values import NewValues
from nearkin.tables.training import RowNames

_LONGEST_CELL = 80
_NAMED_DIFFERENCES = 2


@dataclass(frozen=True, eq=False)
class Case:
    """A training row that is shown."""

    row: int
    name: str
    label: str
    code: int
    """Its class, which gives its colour; 0 for regression."""
    weight: float
    cells: Floats
    differences: Floats
    """From the explained row, for each column, from 0 to 1."""
    differs_in: str


def cases(explanation: Trace, rows: Ints, weights: Floats) -> list[Case]:
    training = explanation.training
    profile, columns, cells = training.profile, training.schema.used, training.examples.cells[rows]
    apart = profile.differences(explanation.query.cells, cells, training.new)
    counted = np.where(apart >= ALIKE, apart * profile.influence, 0.0)
    widest = np.argsort(-counted, axis=1, kind="stable")[:, :_NAMED_DIFFERENCES].tolist()

    def differs_in(at: int) -> str:
        if named := [j for j in widest[at] if counted[at, j]]:
            values = (cell_text(columns[j], cells[at, j], training.new, 32) for j in named)
            names = (printable(columns[j].name, 32) for j in named)
            return ", ".join(map("{} ({})".format, names, values))
        if not apart[at].any():
            return "nothing: identical"
        return "nothing much" if apart[at] @ profile.influence else "nothing that the model uses"

    numeric = training.classes is None
    labels = training.labels(rows).tolist()
    return [
        Case(
            row=row,
            name=row_name(training.names, row),
            label=exact_number(labels[at]) if numeric else short_name(labels[at]),
            code=0 if numeric else int(training.examples.targets[row]),
            weight=float(weights[at]),
            cells=cells[at],
            differences=apart[at],
            differs_in=differs_in(at),
        )
        for at, row in enumerate(rows.tolist())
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


def query_text(explanation: Trace, j: int, limit: int = _LONGEST_CELL) -> str:
    query = explanation.query
    if j in query.unseen:
        return f"{printable(query.unseen[j], limit)} (new)"
    training = explanation.training
    return cell_text(training.schema.used[j], query.cells[j], training.new, limit)


def cell_text(column: Column, cell: float, new: NewValues, limit: int = _LONGEST_CELL) -> str:
    if math.isnan(cell):
        return "missing"
    if column.kind == "number":
        return exact_number(cell)
    text = column.date_text(cell) if column.kind == "date" else column.value(cell, new)
    return printable(text, limit)


def summary(column: Column, cells: list[float], new: NewValues) -> str:
    """What several rows hold in one column: a range, or the commonest categories."""
    present = [cell for cell in cells if not math.isnan(cell)]
    if column.kind == "category" or not present:
        texts = [cell_text(column, cell, new, 32) for cell in cells]
        counts = Counter(sorted(texts)).most_common()
        if len(counts) == 1:
            return f"{texts[0]} (all)" if len(texts) > 1 else texts[0]
        named = ", ".join(f"{text} ({count})" for text, count in counts[:2])
        return named if len(counts) == 2 else f"{named} and others"
    ends = dict.fromkeys(cell_text(column, end, new) for end in (min(present), max(present)))
    absent = len(cells) - len(present)
    note = f" ({absent} missing)" if absent else " (all)" * (len(ends) == 1 < len(cells))
    if len(ends) == 1 or len(present) < 3:
        return " to ".join(ends) + note
    middle = cell_text(column, sorted(present)[len(present) // 2], new)
    return f"{' to '.join(ends)}, typically {middle}{note}"


def weight_text(weight: float) -> str:
    return percent(weight, 1) if weight else "no vote"
