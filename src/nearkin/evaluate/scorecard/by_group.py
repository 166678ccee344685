"""The figures for each value of a column. Rates and gaps are defined as Fairlearn has them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import InputError
from nearkin.evaluate.predictions import Predictions
from nearkin.evaluate.scorecard import intervals
from nearkin.evaluate.scorecard.figures import Figure, error_figures, share_figure
from nearkin.limits import MAX_GROUPS_COMPARED
from nearkin.render.parts import Cell, Row, TextTable
from nearkin.render.text import fixed, number, quoted, short_name

FEWEST_JUDGED = 30
_MOST_LISTED = 50


@dataclass(frozen=True, eq=False)
class GroupFigures:
    value: Any
    """None for the rows that have none."""
    rows: int
    figures: dict[str, Figure]

    @property
    def too_small(self) -> bool:
        return self.rows < FEWEST_JUDGED

    def cells(self) -> Row:
        name = "(empty)" if self.value is None else short_name(self.value)
        return [name + " *" * self.too_small, number(self.rows), *map(_cell, self.figures.values())]


@dataclass(frozen=True)
class ByGroup:
    column: str
    flagged: Any
    """The class that the rates speak of; None for numbers."""
    groups: list[GroupFigures]

    def to_frame(self) -> pd.DataFrame:
        """A row for each group, without the intervals."""
        rows = [
            {"rows": group.rows, "too_small": group.too_small}
            | {name: figure.value for name, figure in group.figures.items()}
            for group in self.groups
        ]
        return pd.DataFrame(rows, pd.Index([g.value for g in self.groups], name=self.column))

    @property
    def gaps(self) -> dict[str, float]:
        """Between the groups that are large enough to judge."""
        judged = self.to_frame().query("not too_small")
        if self.flagged is None or len(judged) < 2:
            return {}
        shares, errors = judged["selection_rate"], judged.filter(like="false_")
        return {
            "demographic_parity_difference": float(shares.max() - shares.min()),
            "demographic_parity_ratio": float(shares.min() / (shares.max() or np.nan)),
            "equalized_odds_difference": float((errors.max() - errors.min()).max()),
        }

    def to_dict(self) -> dict[str, Any]:
        groups = [
            {"value": group.value, "rows": group.rows, "too_small": group.too_small}
            | {"figures": {name: figure.to_dict() for name, figure in group.figures.items()}}
            for group in self.groups
        ]
        facts = {"column": self.column, "positive_class": self.flagged}
        return facts | {"groups": groups, "gaps": self.gaps}

    def table(self, rows_meant: str = "") -> TextTable:
        listed = sorted(self.groups, key=lambda group: -group.rows)[:_MOST_LISTED]
        rows = [group.cells() for group in self.groups if group in listed]
        note = "Each figure has its 95% interval."
        if self.flagged is not None:
            sought = quoted(self.flagged)
            note += (
                f" Flagged rows are those given {sought}. Misses are a share of the rows that are "
                f"truly {sought}, and false alarms of the rest. Calibration is above 0 where the "
                f"probability of {sought} runs too high."
            )
        if gaps := list(self.gaps.values()):
            note += (
                f" Flagged shares differ by up to {100 * gaps[0]:.1f} points (a ratio of "
                f"{fixed(gaps[1], 2)}), and misses or false alarms by up to {100 * gaps[2]:.1f}."
            )
        if any(group.too_small for group in listed):
            note += f" * Under {FEWEST_JUDGED} rows: too small to judge."
        if len(listed) < len(self.groups):
            note += f" These are the {len(listed)} largest of {len(self.groups):,} groups."
        header = ["Group", "Rows", *(figure.label for figure in listed[0].figures.values())]
        title = f"By {short_name(self.column)}{rows_meant}"
        return TextTable(title, header, rows, note, open_rows=20)


def check_groups(by: pd.Series) -> None:
    if (count := by.nunique()) > MAX_GROUPS_COMPARED:
        raise InputError(
            f"{quoted(by.name)} has {count:,} values, and figures are given for at most "
            f"{MAX_GROUPS_COMPARED:,} groups. Add a column that puts them into bands."
        )


def by_group(
    by: pd.Series, outputs: Predictions, units: Ints, focus: int, covered: Floats | None
) -> ByGroup:
    """`covered` is 1 where a row's interval or set held the truth, and NaN if it had none."""
    blank = [isinstance(value, str) and not value.strip() for value in by]
    codes, values = pd.factorize(by.astype(object).where(np.logical_not(blank)), sort=True)
    groups = []
    for code, value in [*enumerate(values.tolist()), (-1, None)]:
        if not len(rows := np.flatnonzero(codes == code)):
            continue
        own = np.unique(units[rows], return_inverse=True)[1]
        figures = list(_figures(outputs.take(rows), own, focus))
        if covered is not None:
            held = covered[rows]
            figures.append(_rate("coverage", "Coverage", held == 1, ~np.isnan(held), own))
        value = value if isinstance(value, str | int | float | None) else str(value)
        groups.append(GroupFigures(value, len(rows), {each.name: each for each in figures}))
    flagged = None if outputs.classes is None else np.asarray(outputs.classes).item(focus)
    return ByGroup(str(by.name), flagged, groups)


def _figures(given: Predictions, units: Ints, focus: int) -> Iterator[Figure]:
    said, truth = given.predicted[0], given.truth
    if given.classes is None:
        yield from error_figures(given, units)
        interval = intervals.plain_interval((said - truth).mean(), said - truth, units)
        yield Figure("mean_error", "Too high by", (said - truth).mean(), interval, unit="target")
        return
    flagged, inside = said == focus, truth == focus
    yield share_figure("selection_rate", "Flagged", flagged, units)
    yield _rate("false_positive_rate", "False alarms", flagged, ~inside, units)
    yield _rate("false_negative_rate", "Misses", ~flagged, inside, units)
    yield share_figure("error", "Error", said != truth, units)
    if given.probabilities is not None:
        excess = given.probabilities[-1][:, focus] - inside
        low, high = np.clip(intervals.plain_interval(excess.mean(), excess, units), -1, 1)
        yield Figure("calibration", "Calibration", excess.mean(), (low, high), unit="share")


def _rate(name: str, label: str, hits: Bools, among: Bools, units: Ints) -> Figure:
    if not among.any():
        return Figure(name, label, np.nan, unit="share")
    return share_figure(name, label, hits[among], np.unique(units[among], return_inverse=True)[1])


def _cell(figure: Figure) -> Cell:
    if np.isnan(figure.interval[0]):
        return Cell(figure.text())
    low, high = (figure.text(end).rstrip("%") for end in figure.interval)
    return Cell(figure.text(), remark=f"{low} to {high}")
