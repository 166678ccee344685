"""Training rows whose labels their neighbours dispute."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Member
from nearkin.explain.profile import space_weights
from nearkin.explain.training_rows import TrainingRows
from nearkin.rules import Rank

JURY_SIZE = 15
DISPUTED_ONE_IN = 20
_LEAST_USUAL_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Disputes:
    """An entry for each row."""

    strength: Floats
    """The share of the vote against the label; for regression, the size of the error."""
    suggested: NDArray[Any]
    """The code of the class that the neighbours favour, allowing for rarity, or their mean."""
    order: Ints
    """The most disputed first: by how far the vote for a row's label falls short of what the rows
    of its class get on average, since a rare class may be outvoted everywhere."""


def jury_votes(ensemble: Ensemble, queries: Queries, n_jobs: int | None) -> Floats:
    """A wide vote by rank in the model's spaces, with no class weights.

    Under the model's own k and rule, one wrong label can outvote all the sound rows around it.
    """
    weights = space_weights(ensemble.members)
    jury = tuple(Member(space, Rank(), JURY_SIZE, weight) for space, weight in weights.items())
    factors = None if ensemble.class_weights is None else np.ones_like(ensemble.class_weights)
    neutral = replace(ensemble.with_members(jury), class_weights=factors)
    return neutral.searching(ensemble.indexes).predict(queries, n_jobs)


def find_disputes(targets: NDArray[Any], votes: Floats, classify: bool) -> Disputes:
    """`votes` must be ones in which the rows' own labels had no part."""
    if not classify:
        errors = np.abs(votes[:, 0] - targets)
        return Disputes(errors, votes[:, 0], np.argsort(-errors, kind="stable"))
    against = np.round(1 - votes[np.arange(len(targets)), targets], 8)
    counts = np.maximum(np.bincount(targets, minlength=votes.shape[1]), 1)
    usual = np.bincount(targets, 1 - against, votes.shape[1]) / counts
    shortfall = np.round(against - (1 - usual[targets]), 8)
    suggested = (votes / np.sqrt(np.maximum(usual, _LEAST_USUAL_SHARE))).argmax(axis=1)
    # Among rows that no neighbour backs, those whose neighbours agree come first.
    return Disputes(against, suggested, np.lexsort((-votes.max(axis=1), -shortfall)))


def disputed(training: TrainingRows, votes: Floats, n: int | None) -> pd.DataFrame:
    """`votes` are the jury's on each training row without itself, in the order given to `fit`."""
    rows, classes = np.argsort(training.names.positions), training.classes
    disputes = find_disputes(training.examples.targets[rows], votes, classes is not None)
    top = disputes.order[:n]
    suggested = disputes.suggested[top] if classes is None else classes[disputes.suggested[top]]
    return training.frame(rows[top], dispute=disputes.strength[top], suggested=suggested)
