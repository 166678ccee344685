"""Numbers that stand for periods, such as 20200131, 2020 or a spreadsheet's 43861."""

import numpy as np

from nearkin.arrays import Floats

FEWEST_PERIODS = 5
# Years; a spreadsheet's days from 1980 to 2040; seconds and milliseconds from 1995 to 2040.
_CALENDARS = ((1800, 2100), (29_221, 51_136), (7.9e8, 2.2e9), (7.9e11, 2.2e12))


def may_be_periods(values: Floats) -> bool:
    """Whether numbers lie where a calendar's do and, as amounts do not, at its regular steps."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2:
        return False
    inside = [low <= distinct[0] and distinct[-1] <= high for low, high in _CALENDARS]
    steps = np.diff(distinct)
    usual = np.quantile(steps, 0.5, method="lower")
    # Months differ in length by a tenth. Amounts may be regular too, but in round numbers.
    regular = np.mean(np.abs(steps / usual - 1) < 0.11) >= 0.5 and (distinct % 10).any()
    return bool(inside[0] or (inside[1] and regular) or any(inside[2:]))
