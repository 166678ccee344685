"""Every model is a weighted list of members, and a member is a view, a search and a rule."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.errors import check_choice, check_number, check_whole
from nearkin.rules import Neighbors, Rule
from nearkin.rules.neighbors import ratio
from nearkin.rules.ties import mean_distances, one_vote_each
from nearkin.search.votes import scaled_to
from nearkin.views.guides.view import GuideView
from nearkin.views.view import View

METRICS = ("minkowski", "chebyshev", "cosine")


@dataclass(frozen=True, eq=False)
class Space:
    """A view and how to search it. Members that hold the same Space share one search."""

    view: View
    metric: str = "minkowski"
    p: float = 2.0
    counts: NDArray[np.uint8] | None = None
    """How often a bootstrap drew each training row."""
    radii: Floats | None = None
    """What the distance to each training row is divided by."""
    name: str = ""
    """For people to read."""

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, METRICS)
        check_number("p", self.p, 1)

    @property
    def is_tied_to_rows(self) -> bool:
        return self.counts is not None or self.radii is not None

    @property
    def is_guide(self) -> bool:
        """Whether rows meet here because they were scored alike, and not because they are near."""
        return isinstance(self.view, GuideView)

    def with_absences(self, distances: Floats, cells: Floats, queries: Ints) -> Floats:
        """Add a difference of 1 for each missing number that training never lacked.

        It is the same for every row, so the search need not know; but a filled cell must not
        make an exact match. Views with steps, cosines and radii have no such unit to add.
        """
        if self.view.steps or self.metric == "cosine" or self.radii is not None:
            return distances
        if not (missing := np.isnan(cells)).any():
            return distances
        absent = missing[:, self.view.basis.unflagged].sum(axis=1)[queries]
        p = np.inf if self.metric == "chebyshev" else self.p
        added = (absent > 0) * absent ** (1 / p)
        larger = np.maximum(distances, added)
        factor = (1 + ratio(np.minimum(distances, added), larger) ** p) ** (1 / p)
        return larger * factor


@dataclass(frozen=True)
class Period:
    """The queries that some members serve: those dated inside a span, or the others.

    Just beyond either end, the vote passes gradually from the one kind to the other.
    """

    column: int
    first: float
    last: float
    fade: float
    inside: bool
    smoothing: float
    """For those queries, in place of the model's."""

    def __post_init__(self) -> None:
        check_whole("column", self.column, at_least=0)
        check_number("smoothing", self.smoothing, 0, 1)

    def shares(self, cells: Floats) -> Floats:
        """The part of each query's vote that these members have."""
        knots = [self.first - self.fade, self.first, self.last, self.last + self.fade]
        inside = np.nan_to_num(np.interp(cells[:, self.column], knots, [0, 1, 1, 0]))
        return inside if self.inside else 1 - inside


@dataclass(frozen=True, eq=False)
class Member:
    space: Space
    rule: Rule
    k: int
    weight: float = 1.0
    combine: str = "shares"
    """What it adds to the total: its weights scaled to a sum of 1 ("shares"), its weights as
    they are ("sums"), or one vote for its winning class ("winner")."""
    period: Period | None = None

    def __post_init__(self) -> None:
        check_whole("k", self.k)
        check_number("weight", self.weight, 0, 1e300)
        check_choice("combine", self.combine, ("shares", "sums", "winner"))

    def weigh(self, neighbors: Neighbors, prior: Floats) -> Floats:
        """What each entry of `neighbors` adds to the model's vote."""
        weights = self.rule.weigh(neighbors, self.k)
        if self.combine == "winner":
            scores = neighbors.by_class(weights)
            won = one_vote_each(scores, lambda: mean_distances(*self.reach(neighbors)), prior)
            weights = neighbors.spread(won, weights)
        elif self.combine == "shares":
            return scaled_to(neighbors.found, weights, self.weight)
        return weights * self.weight

    def reach(self, neighbors: Neighbors) -> Floats:
        """Two tables of queries × classes: the neighbours' summed distances, and their mass."""
        shares = neighbors.shares(self.k)
        return np.stack([neighbors.by_class(shares * d) for d in (neighbors.found.distances, 1)])


@dataclass(frozen=True, eq=False)
class Choice:
    """What an estimator's `fit` picked."""

    members: tuple[Member, ...]
    smoothing: float = 0.0
    """The share of every vote that is spread over all training rows, by mass."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """Fitted attributes to show on the estimator: arrays, plain values and dataclasses."""


def for_mass(members: Iterable[Member], factor: float) -> tuple[Member, ...]:
    """The members for `factor` times the mass of rows: a guide's band stays the same share."""
    return tuple(
        replace(m, k=max(round(m.k * factor), 1)) if m.space.is_guide else m for m in members
    )


def periods_of(members: Iterable[Member], cells: Floats) -> dict[Period, Floats]:
    """Each period that members serve, and its share of each query."""
    periods = dict.fromkeys(member.period for member in members)
    return {period: period.shares(cells) for period in periods if period}


def serving(members: Sequence[Member], periods: Mapping[Period, Floats]) -> Sequence[Member]:
    """Without those whose period has no share in any query."""
    idle = {period for period, shares in periods.items() if not shares.any()}
    return [member for member in members if member.period not in idle] if idle else members


def searches(members: Iterable[Member]) -> dict[Space, int]:
    """Each space, with the largest k that a member needs from it."""
    largest: dict[Space, int] = {}
    for member in members:
        largest[member.space] = max(member.k, largest.get(member.space, 0))
    return largest
