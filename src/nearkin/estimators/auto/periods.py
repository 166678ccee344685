"""A dated model is asked two questions, which the query's own date tells apart.

Members that were tuned on blocks of time serve later dates. They have learned not to trust rows of
the same day, which is the best evidence for a row within the training period, and the only evidence
where the date merely describes the row. So those rows get members of their own, which also know
best what the next few days will bring.
"""

from dataclasses import replace

import numpy as np

from nearkin.core.ensemble import Ensemble
from nearkin.core.members import Member, Period
from nearkin.tables.examples import Examples
from nearkin.tables.wild import period

_FADE = 0.1
"""Of the period: half a block, which is as far as a held-out row lay from the nearest other."""


def time_column(examples: Examples) -> int | None:
    """The column that holds the rows' time, if new rows will have it too."""
    if examples.time is None:
        return None
    numbers = np.flatnonzero(examples.levels == 0).tolist()
    same = (j for j in numbers if np.array_equal(examples.cells[:, j], examples.time, True))
    return next(same, None)


def with_own_period(later: Ensemble, within: Ensemble, column: int) -> Ensemble:
    """Each list keeps half the weight, and has the whole vote where it serves."""
    first, last = period(later.examples.cells[:, column])
    span = column, first, last, _FADE * (last - first)
    periods = {
        Period(*span, inside=False, smoothing=later.smoothing): later.members,
        Period(*span, inside=True, smoothing=within.smoothing): within.members,
    }
    members = tuple(
        replace(member, weight=member.weight / 2, period=served)
        for served, own in periods.items()
        for member in own
    )
    return replace(later, members=members)


def for_other_periods(members: tuple[Member, ...]) -> tuple[Member, ...]:
    """The members that a held-out block of time should meet, wherever it lies."""
    return tuple(replace(m, period=None) for m in members if not (m.period and m.period.inside))
