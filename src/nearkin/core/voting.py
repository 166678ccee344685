"""From each member's neighbours to a prediction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.adjustments import Terms
from nearkin.core.indexes import SiteWeights
from nearkin.core.members import Member, Space
from nearkin.rules import Neighbors
from nearkin.rules.neighbors import ratio
from nearkin.rules.prefix import Places, has_running_sums
from nearkin.rules.ties import mean_distances, settle


@dataclass(frozen=True, eq=False)
class Background:
    """What a block of queries is judged against, apart from its neighbours."""

    prior: Floats
    """The class frequencies, or the mean target: one row, or one for each query."""
    blank: Bools
    """Queries with every cell missing. They get the prior."""
    smoothing: float | Floats
    """One share, or a column with one for each query."""
    class_weights: Floats | None
    """Shaped as `prior` may be; None for regression."""
    terms: Terms | None = None
    """The queries' own, where the vote is on levelled targets."""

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
        scale = ratio(np.where(counted, 1 - self.smoothing, 0.0), totals)
        prior_weight = np.where(counted, self.smoothing, 1.0)
        values = scores * scale + self.prior * prior_weight
        if self.class_weights is None:
            restored = self.terms.restore(values[..., 0])[..., None] if self.terms else values
            return restored, scale, prior_weight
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
    return count(cast_ballots(members, found, background.prior), members, found, background)


def cast_ballots(
    members: Sequence[Member], found: Mapping[Space, Neighbors], prior: Floats
) -> dict[Space, Floats]:
    ballots: dict[Space, Floats] = {}
    for member in members:
        weights = member.weigh(found[member.space], prior)
        if member.space in ballots:
            weights += ballots[member.space]
        ballots[member.space] = weights
    return ballots


def count(
    ballots: dict[Space, Floats],
    members: Sequence[Member],
    found: Mapping[Space, Neighbors],
    background: Background,
) -> Decision:
    scores = _total([found[space].scores(weights) for space, weights in ballots.items()])
    if background.class_weights is None:
        totals = _total([found[space].by_class(weights) for space, weights in ballots.items()])
    else:
        totals = scores.sum(axis=1, keepdims=True)

    def distances() -> Floats:
        """The mean distance of each class's neighbours, over all members."""
        return mean_distances(*_total([m.reach(found[m.space]) * m.weight for m in members]))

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


def _total(tables: Sequence[Floats]) -> Floats:
    return sum(tables[1:], tables[0])
