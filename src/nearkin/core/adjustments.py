"""Targets adjusted from a voter to the query, as an appraiser adjusts a sale.

An adjustment is a view that gives each row a factor and an offset. A voter's target is *levelled*,
(target − offset) / factor, the vote is taken on those, and the result is *restored* with the
query's own two. As the weights sum to 1, that is the weighted mean of the adjusted targets.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats
from nearkin.search.threads import blocks_of
from nearkin.tables.examples import Examples
from nearkin.tables.new_values import NONE_NEW, NewValues
from nearkin.views.view import View

_WALKS = 8


@dataclass(frozen=True, eq=False)
class Terms:
    factors: Floats
    offsets: Floats

    @classmethod
    def of(cls, adjustments: Sequence[View], cells: Floats, new: NewValues = NONE_NEW) -> "Terms":
        """The adjustments level a target one after another."""
        factors, offsets = np.ones(len(cells)), np.zeros(len(cells))
        for view in adjustments:
            factor, offset = view.points(cells, new).T
            factors, offsets = factors * factor, offsets + factors * offset
        return cls(factors, offsets)

    def level(self, targets: Floats) -> Floats:
        return (targets - self.offsets) / self.factors

    def restore(self, levelled: Floats) -> Floats:
        return levelled * self.factors + self.offsets


def levelled(
    examples: Examples, adjustments: Sequence[View], new: NewValues = NONE_NEW
) -> Examples:
    if not adjustments:
        return examples
    terms = Terms.of(adjustments, examples.cells, new)
    return replace(examples, targets=terms.level(examples.targets))


def in_all(adjustments: Sequence[View], query: Floats, rows: Examples, new: NewValues) -> Floats:
    """What each row adds to its target in the vote on the query."""
    if not adjustments or np.isnan(query).all():
        return np.zeros(len(rows))
    own, asked = Terms.of(adjustments, rows.cells, new), Terms.of(adjustments, query[None], new)
    return (asked.factors - own.factors) * own.level(rows.targets) + (asked.offsets - own.offsets)


def by_column(adjustments: Sequence[View], query: Floats, rows: Examples, new: NewValues) -> Floats:
    """`in_all` as rows × columns. A row takes on the query's cells one by one, in several orders,
    and each column is credited with its mean change. One in which they agree gets nothing."""
    changes = np.zeros(rows.cells.shape)
    if not adjustments or np.isnan(query).all():
        return changes
    used = np.unique(np.concatenate([view.basis.sources for view in adjustments]))
    turns = np.random.default_rng(0).random((_WALKS, len(used))).argsort(axis=1)
    turns[1::2] = len(used) - 1 - turns[::2]  # A walk and its reverse err oppositely.
    taken_at = np.full((_WALKS, len(query)), len(used))
    taken_at[:, used] = turns
    values = levelled(rows, adjustments, new).targets
    reached = np.empty((_WALKS, len(used) + 1, len(rows)))
    for block in blocks_of(reached.size, len(query)):
        walk, step, row = np.unravel_index(np.arange(*block.indices(reached.size)), reached.shape)
        mixed = np.where(taken_at[walk] < step[:, None], query, rows.cells[row])
        reached.flat[block] = Terms.of(adjustments, mixed, new).restore(values[row])
    steps = np.take_along_axis(np.diff(reached, axis=1), turns[..., None], axis=1)
    changes[:, used] = steps.mean(axis=0).T
    return changes
