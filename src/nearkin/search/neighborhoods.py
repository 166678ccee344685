"""What a search returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError
from nearkin.search.boundary import check_mass_wanted
from nearkin.search.kernels.entries import ENTRY, cut_lists, lay_out
from nearkin.search.kernels.tree import Records


@dataclass(frozen=True)
class Neighborhoods:
    """The neighbours of many queries, as flat arrays with an entry for each (query, point).

    The entries of query q are `starts[q]:starts[q + 1]`, ordered by distance and then by point.
    A tie group is an entry and those that follow it within a relative 1e-9 of its distance.
    """

    starts: Ints
    queries: Ints
    points: Ints
    distances: Floats
    mass: Floats  # The point's mass, less what its own query gave up.
    before: Floats  # The mass nearer than the entry's tie group.
    tied: Floats  # The mass of that group.

    @property
    def n_queries(self) -> int:
        return len(self.starts) - 1


class TooManyTies(Exception):
    """A search would return more entries than it was allowed. Ask about fewer queries at once."""


class Lists(NamedTuple):
    """The sorted neighbours of some queries, one list after another."""

    rows: Ints
    sizes: Ints
    entries: Records


def assemble(n_queries: int, pieces: list[Lists]) -> Neighborhoods:
    """Put lists into the order of their queries. It empties `pieces`, to free them as it goes."""
    starts = np.zeros(n_queries + 1, np.int64)
    if n_queries == len(pieces) == 1:
        starts[1] = size = pieces[0].sizes.item(0)
    else:
        for piece in pieces:
            starts[1:][piece.rows] = piece.sizes
        size = np.add.accumulate(starts, out=starts).item(-1)
    queries, points = np.empty(size, np.int64), np.empty(size, np.int64)
    distances, mass, before, tied = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    while pieces:
        rows, _, entries = pieces.pop()
        lay_out(rows, entries, starts, queries, points, distances, mass, before, tied)
    return Neighborhoods(starts, queries, points, distances, mass, before, tied)


def merge(parts: Sequence[Neighborhoods], k: float) -> Neighborhoods:
    """What one search would give, from searches of the same queries in several shards.

    No two shards may use the same number for a point.
    """
    check_mass_wanted(k)
    if len({part.n_queries for part in parts}) != 1:
        raise InputError("merge needs one or more searches, all of the same queries.")
    n_queries = parts[0].n_queries
    queries, points, distances, mass = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("queries", "points", "distances", "mass")
    )
    order = np.lexsort((points, distances, queries))
    entries = np.empty(len(order), ENTRY)
    entries["distance"], entries["point"] = distances[order], points[order]
    entries["mass"] = mass[order]
    sizes = np.bincount(queries, minlength=n_queries)
    cut_lists(entries, sizes, float(k))
    return assemble(n_queries, [Lists(np.arange(n_queries), sizes, entries)])
