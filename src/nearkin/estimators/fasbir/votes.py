"""Many ways for FASBIR's members to vote, tallied together from one search of each member.

On a small table a member's vote costs little but NumPy's call overhead. So the members'
neighbourhoods are stacked, as if they were more queries, and every k comes from running sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.voting import Background
from nearkin.rules import Neighbors, Rule
from nearkin.rules.prefix import Places, stack
from nearkin.rules.ties import mean_distances, one_vote_each


@dataclass(frozen=True, eq=False)
class Vote:
    rule: Rule
    combine: str
    ks: Ints
    """Each member's k."""


def tally(votes: Sequence[Vote], found: Sequence[Neighbors], background: Background) -> Floats:
    """Votes × queries × classes probabilities: what `decide` gives for each vote's members."""
    stacked, members = stack(found), np.arange(len(found))
    places = Places(stacked, max(int(vote.ks.max()) for vote in votes))
    scores_under = {rule: places.scores(rule)[0] for rule in {vote.rule for vote in votes}}
    distance_sums, shares = places.sums(stacked.found.distances), places.sums(1.0)

    def by_member(table: Floats, vote: Vote) -> Floats:
        """Members × queries × classes, each member at its own k."""
        split = table.swapaxes(1, 2).reshape(len(table), stacked.n_classes, len(members), -1)
        return split[vote.ks - 1, :, members].swapaxes(1, 2)

    def probabilities(vote: Vote) -> Floats:
        scores = by_member(scores_under[vote.rule], vote)
        sums, counts = by_member(distance_sums, vote), by_member(shares, vote)
        if vote.combine == "winner":
            scores = one_vote_each(scores, lambda: mean_distances(sums, counts), background.prior)
        total = scores.sum(axis=0)
        return background.finish(
            total,
            total.sum(axis=1, keepdims=True),
            lambda: mean_distances(sums.sum(axis=0), counts.sum(axis=0)),
        )[0]

    return np.stack([probabilities(vote) for vote in votes])
