"""Arithmetic on the entries of neighbourhoods, each in one pass."""

import numpy as np

from nearkin.arrays import Floats
from nearkin.search.kernels.votes import fill_shares, scale_runs, sum_runs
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


def _for_each_entry(found: Neighborhoods, values: Floats) -> Floats:
    if values.shape != found.mass.shape:
        raise ValueError(f"{len(found.mass)} entries got values of shape {values.shape}")
    return np.ascontiguousarray(values, np.float64)
