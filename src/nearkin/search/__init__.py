"""Exact neighbourhoods of points that have mass.

Every stage discards only what is provably too far. A sample of the points chooses the engine:

- `tree_search`: a k-d tree skips leaves whose box lies beyond a query's k-th distance so far, and
  inside a leaf points are screened as 16-bit codes. It serves every metric and size.
- `flat_search`: where no box could be skipped, all points are screened as 8-bit codes.

For very many queries, `join` has cells of them meet cells of the points instead.

In each, the survivors get a float64 distance, always from the same operations. Only that reaches
the result, so no answer depends on the engine, the processor, the batch or the threads.
The modules here check input, allocate, and share out work; those in `kernels` compute.
"""

from nearkin.search.duplicates import collapse
from nearkin.search.neighbor_index import NeighborIndex
from nearkin.search.neighborhoods import Neighborhoods, TooManyTies, merge
from nearkin.search.point_index import PointIndex
from nearkin.search.threads import map_threads, thread_count

__all__ = [
    "NeighborIndex",
    "Neighborhoods",
    "PointIndex",
    "TooManyTies",
    "collapse",
    "map_threads",
    "merge",
    "thread_count",
]
