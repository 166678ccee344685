"""A dated model is asked two questions, which the query's own date tells apart.

Members that were tuned on blocks of time serve later dates. They have learned not to trust rows of
the same day, which is the best evidence for a row within the training period, and the only evidence
where the date merely describes the row. So those rows get members of their own, which also know
best what the next few days will bring.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Member, Space
from nearkin.core.voting import Decision, cast_ballots, count
from nearkin.errors import check_number, check_whole
from nearkin.tables.wild import period

_FADE = 0.1
"""Of the period: half a block, which is as far as a held-out row lay from the nearest other."""
_WITH_A_TREND = 0.5
"""Where targets are levelled, later dates are more like the period, and both lists serve them."""


@dataclass(frozen=True)
class Period:
    """The span of the training rows' dates."""

    column: int
    first: float
    last: float
    fade: float
    lasting: float

    def shares(self, cells: Floats) -> Floats:
        """1 for a query within it, falling to `lasting` just beyond either end."""
        knots = [self.first - self.fade, self.first, self.last, self.last + self.fade]
        shares = np.interp(cells[:, self.column], knots, [self.lasting, 1, 1, self.lasting])
        return np.nan_to_num(shares, nan=self.lasting)


@dataclass(frozen=True, eq=False, kw_only=True)
class DatedEnsemble(Ensemble):
    """Two votes of the same rows, mixed by the query's date. Each has half the members' weight."""

    period: Period
    n_later: int
    """The first members, and `smoothing`, serve other dates; the rest serve the period."""
    own_smoothing: float

    def __post_init__(self) -> None:
        check_whole("column", self.period.column, at_least=0)
        check_number("n_later", self.n_later, 1, len(self.members) - 1)
        check_number("smoothing", self.own_smoothing, 0, 1)

    def gate(self, cells: Floats) -> Floats:
        return self.period.shares(cells)

    def at(self, share: float) -> Ensemble:
        members = tuple(
            replace(member, weight=2 * member.weight * part)
            for own, part in zip(self._lists, (1 - share, share), strict=True)
            for member in own
            if part
        )
        return self.with_members(members, (1 - share) * self.smoothing + share * self.own_smoothing)

    def decisions(
        self, queries: Queries, n_jobs: int | None, share: float = 1.0
    ) -> Iterator[tuple[slice, Decision]]:
        inside = self.gate(queries.cells)
        pairs = zip(self._lists, (1 - inside, inside), strict=True)
        active = [(own, shares) for own, shares in pairs if shares.any()]
        members = [member for own, _ in active for member in own]
        smoothing = ((1 - inside) * self.smoothing + inside * self.own_smoothing)[:, None]
        for block, found, background in self.blocks(members, queries, n_jobs, share):
            ballots: dict[Space, Floats] = {}
            for own, shares in active:
                for space, weights in cast_ballots(own, found, background.prior).items():
                    ballots[space] = weights * shares[block][found[space].found.queries]
            background = replace(background, smoothing=smoothing[block])
            yield block, count(ballots, members, found, background)

    @property
    def _lists(self) -> tuple[tuple[Member, ...], tuple[Member, ...]]:
        return self.members[: self.n_later], self.members[self.n_later :]


def with_own_period(later: Ensemble, within: Ensemble, column: int) -> DatedEnsemble:
    first, last = period(later.examples.cells[:, column])
    members = tuple(replace(m, weight=m.weight / 2) for m in later.members + within.members)
    return DatedEnsemble(
        members,
        later.examples,
        later.class_weights,
        later.smoothing,
        later.adjustments,
        period=Period(
            column, first, last, _FADE * (last - first), _WITH_A_TREND * bool(later.adjustments)
        ),
        n_later=len(later.members),
        own_smoothing=within.smoothing,
    )
