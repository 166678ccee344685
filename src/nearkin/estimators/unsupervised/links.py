"""Matches as a graph of rows."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from nearkin.arrays import Bools, Ints


def clusters(links: Ints, n_rows: int) -> Ints:
    """For each row, the first that a chain of links joins it to."""
    labels = connected_components(_graph(links, n_rows))[1]
    return np.unique(labels, return_index=True)[1][labels]


def are_bridges(pairs: Ints, n_rows: int) -> Bools:
    """One false match would join two clusters. Its rows have few of their matches in common."""
    graph = _graph(pairs, n_rows)
    shared = (graph[pairs[0]] * graph[pairs[1]]).sum(axis=1) + 1
    return np.asarray(2 * shared < graph.sum(axis=1)[pairs].min(axis=0))


def _graph(links: Ints, n_rows: int) -> csr_array:
    ends = tuple(np.hstack([links, links[::-1]]))
    return csr_array((np.ones(len(ends[0]), dtype=np.int8), ends), (n_rows, n_rows))
