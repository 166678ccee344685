"""Every model is a weighted list of members, and a member is a view, a search and a rule."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.core.crowds import Crowds, discounted
from nearkin.core.eligibility import Limit
from nearkin.errors import check_choice, check_number, check_whole
from nearkin.rules import Neighbors, Rule
from nearkin.rules.neighbors import ratio
from nearkin.rules.ties import mean_distances, one_vote_each
from nearkin.search.votes import scaled_to
from nearkin.tables.examples import Examples
from nearkin.views.view import View

METRICS = ("minkowski", "chebyshev", "cosine", "haversine")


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
    limits: tuple[Limit, ...] | None = None
    """If given, even empty, k counts rows and not mass, and those within the limits come first."""
    crowds: Crowds | None = None
    """Rows that count for less than their mass here."""

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, METRICS)
        check_number("p", self.p, 1)

    @property
    def is_tied_to_rows(self) -> bool:
        return self.counts is not None or self.radii is not None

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


@dataclass(frozen=True, eq=False)
class Member:
    space: Space
    rule: Rule
    k: int
    weight: float = 1.0
    combine: str = "shares"
    """What it adds to the total: its weights scaled to a sum of 1 ("shares"), its weights as
    they are ("sums"), or one vote for its winning class ("winner")."""
    share: float | None = None
    """If given, k is this share of the mass of all rows, however many they come to be."""

    def __post_init__(self) -> None:
        check_whole("k", self.k)
        check_number("weight", self.weight, 0, 1e300)
        check_choice("combine", self.combine, ("shares", "sums", "winner"))
        check_number("share", self.share or 0, 0, 1)

    def sized_for(self, examples: Examples, times: float = 1.0) -> "Member":
        """For these rows, or for so many `times` as many like them."""
        if not self.share:
            return self
        mass = times * discounted(examples, self.space.crowds).total_mass
        return replace(self, k=max(round(self.share * mass), 1))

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
    adjustments: tuple[View, ...] = ()


def searches(members: Iterable[Member]) -> dict[Space, int]:
    """Each space, with the largest k that a member needs from it."""
    largest: dict[Space, int] = {}
    for member in members:
        largest[member.space] = max(member.k, largest.get(member.space, 0))
    return largest
