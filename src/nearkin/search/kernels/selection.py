"""Choosing the lowest of some scores by bisection, which takes no branch on any one of them."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import inlined
from nearkin.jit.lanes import (
    F32,
    F64,
    I32,
    Builder,
    Lanes,
    Memory,
    constant,
    fold,
    types,
    vectorised,
)
from nearkin.search.kernels.screening import PANEL, Scores, blank_from

_BISECTIONS = 20


@vectorised(types.UniTuple(types.float32, 2))
def _extremes(builder: Builder, scores: Memory, size: Lanes) -> list[Lanes]:
    """The lowest and the highest score, or zero where that is more."""

    def step(first: Lanes, low: Lanes, high: Lanes) -> list[Lanes]:
        some = scores.load(first, PANEL)
        return [some.minimum(low), some.maximum(high)]

    start = [constant(builder, F32, number, PANEL) for number in (np.inf, 0)]
    low, high = fold(size, PANEL, start, step)
    return [low.reduce(Lanes.minimum).maximum(0), high.reduce(Lanes.maximum)]


@vectorised(types.float64)
def mass_up_to(
    builder: Builder, scores: Memory, mass: Memory | None, size: Lanes, bound: Lanes
) -> Lanes:
    """Without `mass`, each score counts as one. From `size` to the next panel they must be NaN."""

    def step(first: Lanes, total: Lanes) -> list[Lanes]:
        within = scores.load(first, PANEL) <= bound
        if mass is None:
            return [total - within.to(I32)]
        return [total + mass.load(first, PANEL).where(within, 0)]

    zeros = constant(builder, I32 if mass is None else F64, 0, PANEL)
    return fold(size, PANEL, [zeros], step)[0].reduce().to(F64)


@vectorised(types.float32)
def _halfway(_: Builder, low: Lanes, high: Lanes) -> Lanes:
    """The float32 midway in rank between two that are not negative: near their geometric mean."""
    return ((low.view(I32) + high.view(I32)) >> 1).view(F32)


@inlined
def bisect(
    scores: Scores,
    mass: Floats | None,
    size: int,
    low: np.float32,
    high: np.float32,
    wanted: float,
    enough: float,
) -> tuple[np.float32, float]:
    """A score up to `high` that `wanted` mass reaches, but less than `enough`; and that mass."""
    reached = mass_up_to(scores, mass, size, high)
    for _ in range(_BISECTIONS):
        if reached < enough:
            break
        middle = _halfway(low, high)
        below = mass_up_to(scores, mass, size, middle)
        if below >= wanted:
            high, reached = middle, below
        else:
            low = middle
    return high, reached


@inlined
def cut_for_mass(scores: Scores, mass: Floats | None, size: int, wanted: float) -> np.float32:
    """A score that `wanted` mass reaches, and not much more; infinity if there is too little.

    The arrays need a word of room past `size`.
    """
    blank_from(scores, size)
    low, high = _extremes(scores, size)
    cut, reached = bisect(scores, mass, size, low, high, wanted, 1.03 * wanted + 1)
    return cut if reached >= wanted else np.float32(np.inf)


@inlined
def keep_within(
    scores: Scores, items: Ints, mass: Floats | None, count: int, bound: np.float32
) -> int:
    """Close up the scores within `bound`, and their items and mass. Return how many they are."""
    n_left = np.uint64(0)
    for position in range(count):
        score = scores[position]
        scores[n_left], items[n_left] = score, items[position]
        if mass is not None:
            mass[n_left] = mass[position]
        n_left += np.uint64(score <= bound)
    return np.int64(n_left)  # type: ignore[return-value]
