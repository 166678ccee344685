"""What the voters have in common, measured on all of them by weight.

A column's trait is the narrow description that fits four fifths of the vote: a range, a few
categories or a word. It is telling as far as it fits more of the vote than of the table.
"""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from nearkin.arrays import Floats
from nearkin.explain.profile import ALIKE, FULL_DIFFERENCE
from nearkin.explain.trace import Trace
from nearkin.tables.examples import Examples
from nearkin.tables.texts import TEXT, words_of

MOST_OF_THE_VOTE = 0.8
_LEAST_GAP = 0.15
_MOST_VALUES = 3


@dataclass(frozen=True)
class Trait:
    column: int
    share: float
    """Of the voters' weight."""
    overall: float
    """Of the training rows."""
    shared: bool
    """Whether the explained row has it, or comes close."""
    ends: tuple[float, ...] = ()
    cells: tuple[float, ...] = ()
    word: str | None = None


def traits(trace: Trace) -> list[Trait]:
    """The most telling first."""
    (rows, weights), examples = trace.voters(), trace.training.examples
    if not len(rows):
        return []
    table, weights = trace.training.profile.compared, weights / weights.sum()
    found = []
    for j in trace.leading_columns:
        cells, kind = examples.cells[rows, j], examples.kind(j)
        if kind in ("number", "date") and weights @ np.isnan(cells) < MOST_OF_THE_VOTE:
            trait = _range(trace, j, cells, weights, table)
        else:
            trait = _values(trace, j, cells, weights, table)
            if trait is None and kind == TEXT:
                trait = _word(trace, j, cells, weights, table)
        if trait and trait.share - trait.overall >= _LEAST_GAP:
            found.append(trait)
    return sorted(found, key=lambda t: (t.overall - t.share) * trace.importance[t.column])


def blocs(cells: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The distinct cells, the heaviest first, and the weight of each."""
    distinct, inverse = np.unique(cells, return_inverse=True)
    totals = np.bincount(inverse, weights).astype(float)
    order = np.argsort(-totals, kind="stable")
    return distinct[order], totals[order]


def _range(trace: Trace, j: int, cells: Floats, weights: Floats, table: Examples) -> Trait | None:
    """Of the ranges that hold enough of the vote, the one that the fewest training rows are in."""
    order = np.argsort(cells)[: np.count_nonzero(~np.isnan(cells))]
    ascending, reached = cells[order], np.append(0, np.cumsum(weights[order]))
    stops = np.searchsorted(reached, reached[:-1] + MOST_OF_THE_VOTE - 1e-9)
    if not (stops := stops[stops < len(reached)]).size:
        return None
    lows, highs, usual = ascending[: len(stops)], ascending[stops - 1], np.sort(table.cells[:, j])
    best = (np.searchsorted(usual, highs, "right") - np.searchsorted(usual, lows)).argmin()
    low, high, own = lows[best], highs[best], trace.query.cells[j]
    # A range that just misses the explained row is widened, so that it describes that too.
    with np.errstate(over="ignore"):
        near = ALIKE * FULL_DIFFERENCE * trace.training.profile.spreads[j]
        shared = abs(own - own.clip(low, high)) <= near
    if shared:
        low, high = min(low, own), max(high, own)
    if table.kind(j) == "number":
        low, high = _rounded_outwards(float(low), float(high))
    share = weights @ ((low <= cells) & (cells <= high))
    overall = np.average((low <= table.cells[:, j]) & (table.cells[:, j] <= high), 0, table.mass)
    return Trait(j, float(share), float(overall), bool(shared), ends=(low, high))


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """Round ends read better, and give away no cell of a row that is not listed."""
    if not 1e-300 < high - low < math.inf:
        return low, high
    step = Decimal(1).scaleb(math.floor(math.log10((high - low) / 5)))
    ends = (
        Decimal(str(low)).quantize(step, ROUND_FLOOR),
        Decimal(str(high)).quantize(step, ROUND_CEILING),
    )
    return float(ends[0]), float(ends[1])


def _values(trace: Trace, j: int, cells: Floats, weights: Floats, table: Examples) -> Trait | None:
    distinct, totals = blocs(cells, weights)
    count = np.searchsorted(np.cumsum(totals), MOST_OF_THE_VOTE - 1e-9) + 1
    # Three values of three voters only repeat their list.
    if count > min(_MOST_VALUES, (len(cells) + 1) // 2) or table.kind(j) == "vector":
        return None
    chosen, asked = np.sort(distinct[:count]), np.append(trace.query.cells[j], table.cells[:, j])
    inside = np.isin(asked, chosen) | np.isnan(asked) & np.isnan(chosen).any()
    overall = float(np.average(inside[1:], 0, table.mass))
    return Trait(j, float(totals[:count].sum()), overall, bool(inside[0]), cells=tuple(chosen))


def _word(trace: Trace, j: int, cells: Floats, weights: Floats, table: Examples) -> Trait | None:
    """The word of the explained row's text that best sets the voters apart. Half of the vote is
    enough here, since most words are in next to no rows."""
    value = trace.training.value
    own = sorted(words_of(value(j, trace.query.cells[j]) or ""))

    def shares(cells: Floats, weights: Floats) -> Floats:
        distinct, totals = blocs(cells, weights / weights.sum())
        texts = [words_of(value(j, cell) or "") for cell in distinct]
        return np.array([totals @ [word in text for text in texts] for word in own])

    voted, overall = shares(cells, weights), shares(table.cells[:, j], table.mass)
    if not (voted >= 0.5).any():
        return None
    best = np.where(voted >= 0.5, voted - overall, -1).argmax()
    return Trait(j, float(voted[best]), float(overall[best]), True, word=own[best])
