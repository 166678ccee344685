"""Arithmetic on the entries of neighbourhoods, each in one pass."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.search.kernels.votes import fill_decays, fill_shares, scale_runs, sum_classes, sum_runs
from nearkin.search.neighborhoods import Neighborhoods


def shares_within(found: Neighborhoods, k: float) -> Floats:
    """Each entry's mass within the nearest k units. A tie group shares the room that is left."""
    out = np.empty(len(found.mass))
    fill_shares(found.mass, found.before, found.tied, float(k), out)
    return out


def scaled_to(found: Neighborhoods, weights: Floats, total: float) -> Floats:
    """Weights that add up to `total` for each query, unless they are all zero."""
    out = np.empty(len(weights))
    scale_runs(found.starts, _for_each_entry(found, weights), float(total), out)
    return out


def sum_by_query(found: Neighborhoods, values: Floats) -> Floats:
    out = np.empty(found.n_queries)
    sum_runs(found.starts, _for_each_entry(found, values), out)
    return out


def sum_by_class(found: Neighborhoods, classes: Ints, n_classes: int, values: Floats) -> Floats:
    """The entries' values, summed into a table of queries × classes."""
    out, values = np.zeros((found.n_queries, n_classes)), _for_each_entry(found, values)
    if len(classes) != len(values) or not sum_classes(found.queries, classes, values, out):
        raise ValueError("the neighbours' classes are inconsistent")
    return out


def decays(found: Neighborhoods, bandwidth: float, most: float) -> Floats:
    """−(distance − nearest distance) / bandwidth for each entry, but no lower than −`most`."""
    out = np.empty(len(found.distances))
    fill_decays(found.starts, found.distances, float(bandwidth), most * bandwidth, out)
    return out


def _for_each_entry(found: Neighborhoods, values: Floats) -> Floats:
    if values.shape != found.mass.shape:
        raise ValueError(f"{len(found.mass)} entries got values of shape {values.shape}")
    return np.ascontiguousarray(values, np.float64)
