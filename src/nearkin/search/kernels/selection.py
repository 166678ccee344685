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
from nearkin.search.kernels.screening import PANEL, Scores, blank_from, halfway

_BISECTIONS = 24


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
    def step(first: Lanes, total: Lanes) -> list[Lanes]:
        within = scores.load(first, PANEL) <= bound
        if mass is None:
            return [total - within.to(I32)]
        return [total + mass.load(first, PANEL).where(within, 0)]

    zeros = constant(builder, I32 if mass is None else F64, 0, PANEL)
    return fold(size, PANEL, [zeros], step)[0].reduce().to(F64)


@inlined
def cut_for_mass(scores: Scores, mass: Floats | None, size: int, wanted: float) -> np.float32:
    """A score that `wanted` mass reaches, and not much more; infinity if there is too little.

    Without `mass`, each score counts as one. The arrays need a word of room past `size`.
    """
    blank_from(scores, size)
    low, high = _extremes(scores, size)
    reached = mass_up_to(scores, mass, size, high)
    if reached < wanted:
        return np.float32(np.inf)
    for _ in range(_BISECTIONS):
        if reached < 1.03 * wanted + 1:
            break
        middle = halfway(low, high)
        below = mass_up_to(scores, mass, size, middle)
        if below >= wanted:
            high, reached = middle, below
        else:
            low = middle
    return high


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
