"""What a date says beyond its trend: its place in each cycle, and the time to another date."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nearkin.arrays import Floats
from nearkin.errors import check_choice
from nearkin.tables.examples import Examples
from nearkin.tables.zones import local_seconds
from nearkin.views.scaling import mean_and_spread, medians

DAY = 86_400
_ONE_MONTH = np.timedelta64(1, "M")
_PERIODS = {"hour": DAY, "weekday": 7 * DAY, "day of month": 28 * DAY, "day of year": 365 * DAY}
# Three directions give trees more arcs to cut than a sine and a cosine do. The offset keeps hours
# that mirror each other from falling on one value.
_DIRECTIONS = 0.05 + np.arange(3) * np.pi / 3
_MOST_GAPS = 15


@dataclass(frozen=True, eq=False)
class Cycle:
    """A date as a point on a circle, so that 23:59 lies next to 00:00. Missing is the centre."""

    column: int
    name: str
    zone: str | None = None

    def __post_init__(self) -> None:
        check_choice("name", self.name, _PERIODS)

    @property
    def width(self) -> int:
        return len(_DIRECTIONS)

    def fill(self, cells: Floats, out: Floats) -> None:
        seconds = cells[:, self.column]
        missing = np.isnan(seconds)
        angles = 2 * np.pi * phases(np.where(missing, 0.0, seconds), self.name, self.zone)
        out[:] = np.sqrt(2) * np.cos(angles[:, None] - _DIRECTIONS)
        out[missing] = 0.0

    def differences(self, cell: float, cells: Floats) -> Floats:
        """From 0 at the same place on the circle to 1 opposite it."""
        turns = phases(np.append(cell, cells), self.name, self.zone)
        return 1 - 2 * np.abs(np.abs(turns[1:] - turns[0]) - 0.5)


@dataclass(frozen=True, eq=False)
class DateGap:
    """The time since the date in `since`. Long gaps are drawn in, and keep their order."""

    column: int
    since: int
    center: float
    spread: float

    @property
    def width(self) -> int:
        return 1

    def fill(self, cells: Floats, out: Floats) -> None:
        gaps = cells[:, self.column] - cells[:, self.since]
        out[:, 0] = np.nan_to_num(np.arcsinh((gaps - self.center) / self.spread))


def phases(seconds: Floats, cycle: str, zone: str | None = None) -> Floats:
    """How far through the cycle each date is, from 0 to 1."""
    seconds = local_seconds(seconds, zone)
    days = seconds // DAY
    if cycle == "hour":
        return seconds / DAY - days
    if cycle == "weekday":
        return days % 7 / 7
    dates = days.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    first, following = months.astype(dates.dtype), (months + _ONE_MONTH).astype(dates.dtype)
    through = (dates - first) / (following - first)
    return through if cycle == "day of month" else (months.astype(np.int64) % 12 + through) / 12


def visible_cycles(examples: Examples, column: int) -> list[Cycle]:
    """The cycles that a column's dates go all the way round, in steps shorter than the cycle."""
    cells, zone = examples.cells[:, column], examples.columns[column].zone
    dates = np.unique(local_seconds(cells[~np.isnan(cells)], zone))
    if len(dates) < 3:
        return []
    span, step = dates[-1] - dates[0], np.diff(dates).min()
    return [
        Cycle(column, name, zone)
        for name, period in _PERIODS.items()
        if step < period < span and np.ptp(phases(dates, name)) > 0
    ]


def date_gaps(examples: Examples, columns: list[int]) -> list[DateGap]:
    """The gaps that vary between pairs of dates. Of many pairs, those that are nearest in time."""
    typical = medians(examples.cells[:, columns], examples.mass)
    in_order = [columns[at] for at in np.argsort(typical, kind="stable")]
    pairs = sorted(combinations(range(len(columns)), 2), key=lambda pair: pair[1] - pair[0])
    gaps = []
    for first, second in pairs[: max(_MOST_GAPS, len(columns) - 1)]:
        since, column = in_order[first], in_order[second]
        seconds = examples.cells[:, column] - examples.cells[:, since]
        present = ~np.isnan(seconds)
        seconds, mass = seconds[present, None], examples.mass[present]
        if len(seconds) and np.ptp(seconds):
            center = medians(seconds, mass)[0]
            spread = medians(np.abs(seconds - center), mass)[0]
            spread = spread or mean_and_spread(seconds, mass)[1][0]
            gaps.append(DateGap(column, since, float(center), float(spread)))
    return gaps
