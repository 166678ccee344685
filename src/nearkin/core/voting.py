"""From each member's neighbours to a prediction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.indexes import SiteWeights
from nearkin.core.members import Member, Period, Space, serving
from nearkin.rules import Neighbors
from nearkin.rules.neighbors import ratio
from nearkin.rules.prefix import Places, has_running_sums
from nearkin.rules.ties import mean_distances, settle
from nearkin.tables.copies import turns


@dataclass(frozen=True, eq=False)
class Background:
    """What a block of queries is judged against, apart from its neighbours."""

    prior: Floats
    """The class frequencies, or the mean target: one row, or one for each query."""
    blank: Bools
    """Queries with every cell missing. They get the prior."""
    smoothing: float
    class_weights: Floats | None
    """Shaped as `prior` may be; None for regression."""
    periods: Mapping[Period, Floats] = field(default_factory=dict)

    def finish(
        self, scores: Floats, totals: Floats, distances: Callable[[], Floats]
    ) -> tuple[Floats, Floats, Floats]:
        """Normalise, smooth, weigh the classes and settle ties.

        Returns the values, and the factors by which `scores` and the prior enter them, before
        class weights.
        """
        counted = (totals > 0) & ~self.blank[:, None]
        if self.class_weights is not None:
            counted &= np.vecdot(scores, self.class_weights)[..., None] > 0
        by_period = [shares[:, None] * period.smoothing for period, shares in self.periods.items()]
        smoothing = _total(by_period) if by_period else self.smoothing
        scale = ratio(np.where(counted, 1 - smoothing, 0.0), totals)
        prior_weight = np.where(counted, smoothing, 1.0)
        values = scores * scale + self.prior * prior_weight
        if self.class_weights is None:
            return values, scale, prior_weight
        values *= self.class_weights
        total = values.sum(axis=-1, keepdims=True)
        values /= total
        # Shares that are equal on paper must be equal here, or a ROC curve would rank the noise.
        np.copyto(values, values.round(13), where=values > 1e-6)
        settle(values, lambda: np.where(counted, distances(), np.inf), self.prior)
        return values, scale / total, prior_weight / total


@dataclass(frozen=True, eq=False)
class Decision:
    """The vote on a block of queries.

    For query q, a training row weighs its class's weight times the sum of: `scale[q]` times its
    part of the ballots' weights, and `prior_weight[q]` times its share of all mass.
    """

    values: Floats
    """Queries × classes probabilities; for regression, one column of predictions."""
    found: Mapping[Space, Neighbors]
    ballots: dict[Space, Floats]
    """For each entry that was found in a space, the weight that its members gave it in all."""
    scale: Floats
    prior_weight: Floats

    def site_weights(self, queries: slice) -> dict[Space, SiteWeights]:
        """In each space, the sites that voted on a run of the queries, which count from 0."""
        voted = {}
        for space, weights in self.ballots.items():
            found = self.found[space].found
            entries = slice(found.starts[queries.start], found.starts[queries.stop])
            askers, sites = found.queries[entries], self.found[space].sites[entries]
            w = weights[entries] * self.scale[askers]
            voted[space] = SiteWeights(askers[w > 0] - queries.start, sites[w > 0], w[w > 0])
        return voted


def decide(
    members: Sequence[Member], found: Mapping[Space, Neighbors], background: Background
) -> Decision:
    ballots: dict[Space, Floats] = {}
    members = serving(members, background.periods)
    for member in members:
        weights = member.weigh(found[member.space], background.prior)
        if member.period:
            weights *= background.periods[member.period][found[member.space].found.queries]
        if member.space in ballots:
            weights += ballots[member.space]
        ballots[member.space] = weights
    scores = _total([found[space].scores(weights) for space, weights in ballots.items()])
    if background.class_weights is None:
        totals = _total([found[space].by_class(weights) for space, weights in ballots.items()])
    else:
        totals = scores.sum(axis=1, keepdims=True)

    def reach(member: Member) -> Floats:
        share = background.periods[member.period][:, None] if member.period else 1
        return member.reach(found[member.space]) * member.weight * share

    def distances() -> Floats:
        """The mean distance of each class's neighbours, over all members."""
        return mean_distances(*_total([reach(member) for member in members]))

    values, scale, prior_weight = background.finish(scores, totals, distances)
    return Decision(values, found, ballots, scale[:, 0], prior_weight[:, 0])


def decide_each_k(member: Member, neighbors: Neighbors, ks: Ints, background: Background) -> Floats:
    """The values that a lone member gives at each k: ks × queries × classes."""
    if not has_running_sums(member.rule):
        found = {member.space: neighbors}
        return np.stack([decide([replace(member, k=k)], found, background).values for k in ks])
    places = Places(neighbors, int(ks.max()))
    scores, totals = places.scores(member.rule)

    def distances() -> Floats:
        sums, shares = places.sums(neighbors.found.distances), places.sums(1.0)
        return mean_distances(sums[ks - 1], shares[ks - 1])

    return background.finish(scores[ks - 1], totals[ks - 1], distances)[0]


def narrowed(found: Mapping[Space, Neighbors], always: Ints) -> tuple[Ints, dict[Space, Neighbors]]:
    """For each query, the classes that it met or that are `always` wanted, padded with −1; and the
    neighbours with their classes numbered by their places there."""
    first = next(iter(found.values()))
    n_queries, n_classes = first.found.n_queries, first.n_classes
    wanted = (np.arange(n_queries)[:, None] * n_classes + always).ravel()
    slots = np.unique(np.concatenate([wanted, *(neighbors.slots for neighbors in found.values())]))
    queries, codes = np.divmod(slots, n_classes)
    places = turns(queries)
    classes = np.full((n_queries, places.max() + 1), -1)
    classes[queries, places] = codes
    return classes, {
        space: replace(n, targets=places[slots.searchsorted(n.slots)], n_classes=classes.shape[1])
        for space, n in found.items()
    }


def _total(tables: Sequence[Floats]) -> Floats:
    return sum(tables[1:], tables[0])
