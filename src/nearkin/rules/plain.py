"""Rules that look only at a neighbour's place or distance."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats
from nearkin.errors import check_number
from nearkin.rules.neighbors import Neighbors, Rule


class Pointwise(ABC):
    """A rule under which a neighbour's strength does not depend on k."""

    @abstractmethod
    def strength(self, neighbors: Neighbors) -> Floats | float: ...

    def weigh(self, neighbors: Neighbors, k: int) -> Floats:
        return neighbors.shares(k) * self.strength(neighbors)


@dataclass(frozen=True)
class Uniform(Pointwise):
    """1."""

    def strength(self, neighbors: Neighbors) -> float:
        return 1.0


@dataclass(frozen=True)
class InverseDistance(Pointwise):
    """d ** -power. Exact matches, if any, share the whole vote."""

    power: float = 1.0

    def __post_init__(self) -> None:
        check_number("power", self.power, 0)

    def strength(self, neighbors: Neighbors) -> Floats:
        # Relative to the nearest, so that no distance or power overflows.
        nearest, distances = neighbors.nearest(), neighbors.found.distances
        farther = distances > nearest
        return np.divide(nearest, distances, out=np.ones(len(nearest)), where=farther) ** self.power


@dataclass(frozen=True)
class Closeness(Pointwise):
    """1 / (1 + d)."""

    def strength(self, neighbors: Neighbors) -> Floats:
        return 1 / (1 + neighbors.found.distances)


@dataclass(frozen=True)
class ExactMatch:
    """`strength` for each unit of mass at distance 0, whatever k is; nothing for the rest."""

    strength: float

    def __post_init__(self) -> None:
        check_number("strength", self.strength, 0, 1e100)

    def weigh(self, neighbors: Neighbors, k: int) -> Floats:
        return self.strength * neighbors.found.mass * (neighbors.found.distances == 0)


@dataclass(frozen=True)
class Rank:
    """k, k − 1, … 1. Tied neighbours share the weights of the places that they span."""

    def weigh(self, neighbors: Neighbors, k: int) -> Floats:
        found = neighbors.found
        start, end = _rank_total(found.before, k), _rank_total(found.before + found.tied, k)
        return (end - start) * (found.mass / found.tied)


def _rank_total(places: Floats, k: int) -> Floats:
    """The total weight of that many first places, the last of which may be a part of one."""
    part, whole = np.modf(np.minimum(places, float(k)))
    return (k - whole) * part + whole * (k + 0.5 - whole / 2)


WEIGHTS: dict[str, Rule] = {"uniform": Uniform(), "distance": InverseDistance(), "rank": Rank()}
