"""The search that models use: points have mass, and ties are all kept."""

from functools import partial
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError
from nearkin.search.boundary import (
    all_within,
    as_matrix,
    as_metric,
    as_vector,
    check_finite,
    check_mass_wanted,
    frozen,
    place,
)
from nearkin.search.building import build_engine
from nearkin.search.engine import NO_OWN
from nearkin.search.neighborhoods import Lists, Neighborhoods, TooManyTies, assemble


class PointIndex:
    """Exact neighbourhoods among points with mass.

    A point of mass zero is absent. With `radii`, the distance to a point is divided by its radius.
    The index refers to `points` without copying them, so they must not change while it is in use.
    `may_scan=False` keeps to the tree, for a small job that should not compile a second engine.

    >>> index = PointIndex([[0.0], [2.0], [5.0]], mass=[1, 3, 1])
    >>> found = index.search([[1.0]], k=2)
    >>> found.points, found.tied
    (array([0, 1]), array([4., 4.]))
    """

    def __init__(
        self,
        points: Floats,
        mass: Floats | None = None,
        *,
        metric: str = "minkowski",
        p: float = 2.0,
        radii: Floats | None = None,
        n_jobs: int | None = 1,
        may_scan: bool = True,
    ) -> None:
        self._metric = as_metric(metric, p)
        self._points = as_matrix(points, "X", keep_float32=True)
        n_points = len(self._points)
        mass = frozen(np.ones(n_points)) if mass is None else _as_amounts(mass, "mass", n_points)
        if radii is not None:
            radii = _as_amounts(radii, "radii", n_points)
            if not radii.all():
                raise InputError("radii must be above zero.")
        self._options: dict[str, Any] = {"mass": mass, "metric": metric, "p": p, "radii": radii}
        present = mass.nonzero()[0]
        self._engine = build_engine(
            self._points, present, mass, radii, self._metric, n_jobs, may_scan=may_scan
        )

    def search(
        self,
        queries: Floats,
        k: float,
        *,
        own: Ints | None = None,
        own_mass: Floats | None = None,
        n_jobs: int | None = 1,
        most_entries: int | None = None,
    ) -> Neighborhoods:
        """The nearest `k` units of mass for each query, and every point that ties with the last.

        To leave a row out, name its point in `own` (−1 for none). For that query the point loses
        `own_mass`, or all its mass if that is not given.

        Ties make neighbourhoods of any size. Soon after finding over `most_entries` in all, a
        search of two or more queries stops with `TooManyTies`.
        """
        check_mass_wanted(k)
        queries = as_matrix(queries, "Q", self._points.shape[1])
        check_finite(queries, "Q")
        given_up, most = self._given_up(own, own_mass, len(queries)), len(self._points)
        queries = place(queries, self._metric)
        room = np.inf if most_entries is None or len(queries) == 1 else most_entries

        def count(lists: Lists) -> Lists:
            nonlocal room
            room -= len(lists.entries)
            if room < 0:
                raise TooManyTies(f"{len(queries)} queries have over {most_entries} neighbours.")
            return lists

        pieces = self._engine.search(queries, k, most, given_up, count, n_jobs)
        return assemble(len(queries), pieces)

    def _given_up(
        self, own: Ints | None, own_mass: Floats | None, n_queries: int
    ) -> tuple[Ints, Floats]:
        if own is None:
            return NO_OWN
        own = as_vector(own, "own", n_queries, np.int64)
        if not all_within(own, -1, len(self._points)):
            raise InputError(f"own must name points from 0 to {len(self._points) - 1}, or be -1.")
        if own_mass is None:
            return own, frozen(np.full(n_queries, np.inf))
        return own, _as_amounts(own_mass, "own_mass", n_queries)

    def __reduce__(self) -> tuple[Any, ...]:
        # Building again is quick, and sends each array through the checks.
        return partial(PointIndex, **self._options), (self._points,)


def _as_amounts(values: Floats, name: str, length: int) -> Floats:
    amounts = as_vector(values, name, length)
    if not all_within(amounts, 0, np.inf):
        raise InputError(f"{name} must be finite and not negative.")
    return amounts
