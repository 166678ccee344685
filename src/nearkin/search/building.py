"""Making points searchable, by whichever engine suits them."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.search.boundary import as_places, frozen, lengths_of, with_a_column
from nearkin.search.engine import Engine
from nearkin.search.flat_search import flat_search
from nearkin.search.kernels.distances import Cells, Metric, Points
from nearkin.search.tree_search import TreeSearch

_NO_RADII, _NO_LENGTHS = frozen([]), frozen(np.empty((0, 2)))


def build_engine(
    cells: Cells,
    order: Ints,
    mass: Floats,
    radii: Floats | None,
    metric: Metric,
    n_jobs: int | None,
    *,
    by_index: bool = False,
    may_scan: bool = True,
) -> Engine:
    """A search of the rows listed in `order`. `by_index` says that ties will be cut short."""
    cells = as_places(cells, "X") if metric.sphere else with_a_column(cells)
    lengths = lengths_of(cells, n_jobs) if metric.cosine else _NO_LENGTHS
    points = Points(cells, mass, _NO_RADII if radii is None else radii, lengths)
    flat = flat_search(points, order, metric, n_jobs) if may_scan else None
    return flat or TreeSearch(points, order, metric, by_index, n_jobs)
