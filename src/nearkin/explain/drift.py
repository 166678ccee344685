"""The columns of a table that no longer hold what they held in training."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from nearkin.arrays import Bools, Floats
from nearkin.explain.training_rows import TrainingRows
from nearkin.explain.usual_cells import UsualCells
from nearkin.render.text import number, percent
from nearkin.tables.columns import UNSEEN

_FALSE_ALARMS = 0.001
_LEAST_RISE = 0.05
_LEAST_FACTOR, _PLAIN_FACTOR, _LEAST_GAP, _LEAST_OUTSIDE = 1.4, 8, 0.15, 0.02
_FEWEST_NOW, _FEWEST_BEFORE = 5, 20
_COMPARED_ROWS = 5_000


@dataclass(frozen=True)
class Drift:
    column: str
    kind: str
    """"emptied", "new categories", "other unit" or "shifted"."""
    share: float
    """Of the table's rows that show it."""
    relevance: float
    text: str
    """A phrase for people."""


def drifted_columns(training: TrainingRows, X: Any) -> list[Drift]:
    """The most relevant first. A change must be both large and beyond chance."""
    cells, profile = training.schema.cells(X, training.model_name), training.profile
    usual, before = profile.familiarity.usual, profile.sample(_COMPARED_ROWS).cells
    level = _FALSE_ALARMS / max(cells.shape[1], 1)
    found = []
    for j in np.argsort(-profile.relevance, kind="stable").tolist():
        column = training.schema.used[j]
        changes = list(_unknown_cells(cells[:, j], usual, j, column.kind, len(before), level))
        if column.kind != "category":
            changes += _moved(cells[:, j], before[:, j], profile.dates[j], level)
        relevance = float(profile.relevance[j])
        found += [Drift(column.name, kind, share, relevance, text) for kind, share, text in changes]
    return found


Change = tuple[str, float, str]


def _unknown_cells(
    cells: Floats, usual: UsualCells, j: int, kind: str, n_rows: int, level: float
) -> Iterator[Change]:
    if _has_risen(missing := np.isnan(cells), rate := usual.missing_rate[j], n_rows, level):
        text = f"missing in {percent(missing.mean())} of rows, against {percent(rate)} in training"
        yield "emptied", float(missing.mean()), text
    if kind == "category" and _has_risen(new := cells == UNSEEN, usual.new_rate[j], n_rows, level):
        text = f"{percent(new.mean())} of rows hold a category that training did not have"
        yield "new categories", float(new.mean()), text


def _has_risen(marks: Bools, rate: float, n_rows: int, level: float) -> bool:
    """Whether clearly more rows are marked than the `rate` of training's `n_rows`."""
    counts = (marks.sum(), len(marks)), (round(rate * n_rows), n_rows)
    table = [[count, total - count] for count, total in counts]
    return marks.mean() - rate >= _LEAST_RISE and stats.fisher_exact(table).pvalue < level


def _moved(cells: Floats, before: Floats, date: bool, level: float) -> Iterator[Change]:
    now, before = (values[~np.isnan(values)] for values in (cells, before))
    if len(now) < _FEWEST_NOW or len(before) < _FEWEST_BEFORE:
        return
    low, high = np.quantile(before, [0.005, 0.995], method="nearest")
    if date:
        low, high = 2 * low - high, 2 * high - low
    outside = (now < low) | (now > high)

    def beyond(values: Floats) -> Bools:
        return (values < 2 * low - high) | (values > 2 * high - low)

    rescalable = not date and outside.mean() >= _LEAST_OUTSIDE
    if rescalable and (factor := _unit_factor(now, before, level)):
        times = f"{number(factor, 3)} times" if factor > 1 else f"1/{number(1 / factor, 3)} of"
        text = f"values are about {times} those in training, as if in another unit"
        yield "other unit", len(now) / len(cells), text
    elif outside.mean() >= 0.25 and stats.ks_2samp(now, before, method="asymp").pvalue < level:
        share = float(outside.sum() / len(cells))
        yield "shifted", share, f"{percent(share)} of rows lie outside the usual range of training"
    elif not date and _has_risen(far := beyond(now), beyond(before).mean(), len(before), level):
        share = float(far.sum() / len(cells))  # as when one source of several changes its unit
        yield "shifted", share, f"{percent(share)} of rows lie far outside the range of training"


def _unit_factor(now: Floats, before: Floats, level: float) -> float | None:
    """The factor between typical sizes, if they differ and it accounts for that."""
    now, before = (np.log(np.abs(values[values != 0])) for values in (now, before))
    if len(now) < _FEWEST_NOW or len(before) < _FEWEST_BEFORE:
        return None
    shift = np.median(now) - np.median(before)
    if not np.log(_LEAST_FACTOR) <= abs(shift) < np.log(np.finfo(float).max):
        return None
    # Rounded, so that equal values stay equal through the logarithm.
    given, scaled = (
        stats.ks_2samp(sizes.round(6), before.round(6), method="asymp")
        for sizes in (now, now - shift)
    )
    # A season can double a column too, but then it changes the column's shape.
    explained = scaled.statistic <= 0.05 or scaled.pvalue > _FALSE_ALARMS
    explained |= abs(shift) >= np.log(_PLAIN_FACTOR) and given.statistic >= 0.5
    differs = given.statistic >= _LEAST_GAP and given.pvalue < level
    return float(np.exp(shift)) if differs and explained else None
