"""How much each column counts in a model's distances."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.members import Member, Space
from nearkin.explain.profile import columns_of
from nearkin.tables.examples import Examples

_PAIRS = 256


def column_shares(members: Sequence[Member], examples: Examples) -> Floats:
    """Each column's share of the squared distance that rows move when they take another row's
    value in one column, averaged over the members by weight."""
    rng = np.random.default_rng(0)
    cells = examples.cells[rng.choice(len(examples), _PAIRS, p=examples.mass / examples.total_mass)]
    weights: Counter[Space] = Counter()
    for member in members:
        weights[member.space] += member.weight  # type: ignore[assignment]
    shares = np.zeros(len(examples.levels))
    for space, weight in weights.items():
        moves = _squared_moves(space, cells)
        shares += weight * moves / (moves.sum() or 1.0)
    return shares / (shares.sum() or 1.0)


def _squared_moves(space: Space, cells: Floats) -> Floats:
    view, moves = space.view, np.zeros(cells.shape[1])
    points = view.basis.encode(cells)
    placed, others = view.after_basis(points), np.roll(points, 1, axis=0)
    for column in columns_of(view):
        moved = view.after_basis(np.where(view.basis.sources == column, others, points))
        moves[column] = np.mean(np.linalg.norm(moved - placed, space.p, axis=1) ** 2)
    return moves
