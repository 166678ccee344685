"""Where new rows repeat old ones, a query's own copies are evidence of a kind of their own.

The other members were weighed on rows whose copies were held out with them, so they serve new rows.
This one adds to their vote only when the query is a copy.
"""

from dataclasses import replace

import numpy as np

from nearkin.arrays import Ints
from nearkin.core.members import Member, Space
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.estimators.auto.selection import HeldOutTargets
from nearkin.rules.plain import ExactMatch
from nearkin.tables.examples import Examples
from nearkin.views.basis import fit_basis
from nearkin.views.mean_targets import category_sums
from nearkin.views.view import View

_STRENGTHS = 0.0, *(2.0**power for power in range(-6, 6))
"""What one copy weighs beside all other members together."""
_LARGEST_WEIGHT = 0.1


def with_copies(
    members: tuple[Member, ...],
    rows: NormalisedRows,
    scored: Ints,
    vote: np.ndarray,
    smoothing: float,
    targets: HeldOutTargets,
) -> tuple[Member, ...]:
    """`vote` (classes × scored rows) is that of `members`."""
    examples = rows.examples
    assert examples.groups is not None
    outcomes = examples.targets[:, None]
    if examples.n_classes:
        outcomes = outcomes == np.arange(examples.n_classes)
    outcomes = np.column_stack([outcomes, np.ones(len(examples))])
    sums = category_sums(examples.groups, outcomes * examples.mass[:, None])
    one_row = examples.mass / np.bincount(rows.merged_into)
    others = (sums[examples.groups] - outcomes * one_row[:, None])[scored].T
    counts, prior = np.maximum(others[-1], 0), examples.prior[:, None]

    def surprise(strength: float) -> float:
        mixed = (vote + strength * others[:-1]) / (1 + strength * counts)
        return targets.surprise((1 - smoothing) * mixed + smoothing * prior)

    if not (strength := min(_STRENGTHS, key=surprise)):
        return members
    # The weight is for people to read: the mean share of the vote, as far as that says anything.
    weight = min(
        float(strength * counts / (1 + strength * counts) @ targets.shares), _LARGEST_WEIGHT
    )
    rule = ExactMatch(strength * (1 - weight) / weight)
    copies = Member(Space(_exact_view(rows.given), name="copies"), rule, 1, weight, "sums")
    return (*(replace(m, weight=m.weight * (1 - weight)) for m in members), copies)


def _exact_view(examples: Examples) -> View:
    """Only equal rows meet. A category stands at its code, so one that is added stands apart."""
    basis = fit_basis(replace(examples, levels=np.zeros_like(examples.levels)))
    return View(replace(basis, flagged=np.union1d(basis.flagged, np.flatnonzero(examples.levels))))
