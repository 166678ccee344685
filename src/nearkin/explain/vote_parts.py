"""A guided model's vote in two parts: near rows, and rows that were scored alike."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Queries
from nearkin.core.voting import decide
from nearkin.explain.training_rows import TrainingRows

NEAR, SCORED_ALIKE = "near rows", "rows scored alike"

_LISTED = 6
_MOST_COMPARED = 50_000


@dataclass(frozen=True, eq=False)
class VotePart:
    name: str
    n_rows: int
    share: float
    """Of the whole vote."""
    outcome: Floats
    """Each class's share of this part; for regression, its weighted mean."""
    listed: Ints
    """The few rows that most resemble the query."""


def vote_parts(training: TrainingRows, cells: Floats) -> list[VotePart]:
    """The larger first. There are none without a guide, nor one in which no row voted."""
    model, examples = training.predictor.at_date_of(cells), training.examples
    if not any(member.space.is_guide for member in model.members):
        return []
    query = Queries(cells[None, :], new=training.new)
    ((_, found, background),) = model.blocks(model.members, query, training.n_jobs)
    voted = decide(model.members, found, background).site_weights(slice(0, 1))
    parts = []
    for name, guided in ((NEAR, False), (SCORED_ALIKE, True)):
        if not (sites := {s: voted[s] for s in voted if s.is_guide == guided}):
            continue
        voters = model.indexes.row_weights(sites, 1)
        rows, weights = training.own_rows(voters.indices), voters.data
        if model.class_weights is not None:
            weights = weights * model.class_weights[examples.targets[rows]]
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        if not len(order):
            continue
        rows, share, shares = rows[order], weights.sum(), weights[order] / weights.sum()
        if examples.n_classes:
            outcome = np.bincount(examples.targets[rows], shares, examples.n_classes).astype(float)
        else:
            outcome = shares[None, :] @ examples.targets[rows]
        # A near row's weight says how near it is. A score says nothing of resemblance.
        listed = rows[:_MOST_COMPARED]
        if guided:
            distances = training.profile.distances(cells, examples, listed, training.new)
            listed = listed[np.argsort(distances, kind="stable")]
        parts.append(VotePart(name, len(rows), float(share), outcome, listed[:_LISTED]))
    return sorted(parts, key=lambda part: -part.share)
