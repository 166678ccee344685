"""What a vote says about a query: its answer and, for a number, how far the voters disagree."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from nearkin.arrays import Floats
from nearkin.core.adjustments import Terms
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries

# Any fixed pair serves, since calibration stretches them. The nudge keeps them off exact ties.
_LEVELS = np.array([0.1 + 1e-7, 0.9 - 1e-7])
_NARROW_BAND = 100


def forecasts(
    ensemble: Ensemble, queries: Queries, n_jobs: int | None, predictor: Ensemble | None = None
) -> Floats:
    """Queries × classes probabilities; for regression, a prediction and its two `reaches`."""
    values = (predictor or ensemble).predict(queries, n_jobs)
    if ensemble.examples.n_classes:
        return values
    return np.hstack([values, reaches(ensemble, queries, n_jobs)])


def reaches(ensemble: Ensemble, queries: Queries, n_jobs: int | None) -> Floats:
    """Queries × 2: how far the voters' 10% quantile lies below their mean, and their 90% above."""
    examples = ensemble.voters
    order = np.argsort(examples.targets, kind="stable")
    ranks, ascending = np.argsort(order), examples.targets[order]
    everyone = _reaches(csr_array(examples.mass[None, order]), ascending)
    parts = []
    for run in _narrowed(ensemble).row_weights(queries, n_jobs):
        voters = run.neighbors
        by_target = csr_array((voters.data, ranks[voters.indices], voters.indptr), voters.shape)
        voted = by_target.sum(axis=1) > 0
        parts.append(everyone.repeat(len(voted), axis=0))
        parts[-1][voted] = _reaches(by_target[voted], ascending)
    terms = Terms.of(ensemble.adjustments, queries.cells, queries.new)
    return np.concatenate(parts) * terms.factors[:, None]


def _narrowed(ensemble: Ensemble) -> Ensemble:
    """A wide share of all rows spans very different ones, whose targets are bound to differ. Only
    those most like the query show what remains uncertain."""
    members = tuple(
        replace(m, k=min(m.k, _NARROW_BAND)) if m.share else m for m in ensemble.members
    )
    return replace(ensemble, members=members).searching(ensemble.indexes, ensemble.voters)


def _reaches(weights: csr_array, ascending: Floats) -> Floats:
    weights = weights.sorted_indices()
    totals = weights.sum(axis=1)
    shares = weights.data / totals.repeat(np.diff(weights.indptr))
    places = np.searchsorted(np.cumsum(shares), np.arange(len(totals))[:, None] + _LEVELS)
    quantiles, means = ascending[weights.indices[places]], weights @ ascending / totals
    return np.maximum((quantiles - means[:, None]) * [-1, 1], 0.0)
