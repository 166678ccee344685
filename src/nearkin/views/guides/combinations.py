"""Sets of columns whose values, taken together, mark rows that share an effect.

A customer may be known only by a dozen traits, and a block of houses by two rounded coordinates.
Trees would need a leaf for each. The idea is TabPrep's (Tschalzev and others, 2026); here the sets
are searched for, by what the first learners' errors have in common.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.tables.chance import chance_errors
from nearkin.views.combined import Combinations
from nearkin.views.guides.task import Task

_MOST_ROWS, _MOST_OUTPUTS, _MOST_PARTS = 80_000, 4, 128
_BINS = 12
_LARGEST_START = 12
_STARTS_A_CLIMB, _STEPS_A_CLIMB = 12, 40
_MOST_TESTS = 1e6
_PULL, _WILDEST = 5.0, 4.0


def find_combinations(
    task: Task, held_out: Floats, n_starts: int, rng: np.random.Generator
) -> Combinations | None:
    """The best of `n_starts` random sets are improved a column at a time, and kept if they explain
    more than chance of the errors that earlier ones left. The result has no table yet."""
    rows = task.examples.sample(_MOST_ROWS, rng)
    cells = task.examples.cells[rows]
    parts = _parts(cells, task.examples.levels, rng)
    errors = task.errors(held_out[rows], rows)[:, :_MOST_OUTPUTS]
    errors = (errors / (errors.std() or 1.0)).clip(-_WILDEST, _WILDEST)
    errors -= errors.mean(axis=0)
    n_parts, folds = len(parts.factors), task.folds[rows]
    if not n_parts:
        return None
    terms = (parts.codes(cells) * parts.factors.T).T.copy()

    def shared(members: np.ndarray) -> Floats:
        return _means_of_other_folds(terms[members].sum(axis=0), folds, errors)

    def evidence(members: np.ndarray) -> float:
        """In standard errors. Each pair of rows is in the sum twice."""
        products = shared(members) * errors
        return float(products.sum() / np.sqrt(2 * np.sum(products**2) + 1e-9))

    def climb(members: np.ndarray, best: float) -> tuple[np.ndarray, float]:
        for part in rng.permutation(n_parts)[:_STEPS_A_CLIMB]:
            tried = members ^ (np.arange(n_parts) == part)
            if tried.any() and (value := evidence(tried)) > best:
                members, best = tried, value
        return members, best

    sizes = (min(n_parts, _LARGEST_START) + 1) ** rng.random(n_starts)
    starts = np.unique([rng.permutation(n_parts) < int(size) for size in sizes], axis=0)
    found, least = [], chance_errors(min(2.0**n_parts, _MOST_TESTS))
    for members in sorted(starts, key=evidence, reverse=True)[: 1 + n_starts // _STARTS_A_CLIMB]:
        best = evidence(members)
        for promise in (least / 4, least * 3 / 4):
            members, best = climb(members, best) if best > promise else (members, best)
        if best > least:
            found.append(members)
            means = shared(members)
            errors -= means * np.sum(means * errors) / np.sum(means**2)
    return _only(parts, np.array(found).T) if found else None


def _parts(cells: Floats, levels: Ints, rng: np.random.Generator) -> Combinations:
    """Each column whose values repeat, and each number of many values rounded, all in one set."""
    columns = np.sort(rng.permutation(len(levels))[:_MOST_PARTS])
    counts = np.array([len(np.unique(cells[:, j])) for j in columns])
    exact = columns[(counts > 1) & (counts <= len(cells) / 2)]
    rounded = columns[(counts > 2 * _BINS) & (levels[columns] == 0)]
    shares = np.arange(1, _BINS) / _BINS
    edges = np.array([np.nanquantile(cells[:, j], shares, method="lower") for j in rounded])
    factors = rng.integers(2**62, size=(len(exact) + len(rounded), 1)) * 2 + 1
    edges = edges.reshape(len(rounded), len(shares))
    return Combinations(exact, rounded, edges, factors, np.empty(0, np.int64), np.empty((0, 0)))


def _only(parts: Combinations, members: np.ndarray) -> Combinations:
    """`members` is parts × sets. Each set has its own factors, so that no two share a key."""
    used = members.any(axis=1)
    exact, rounded = np.split(used, [len(parts.exact)])
    factors = parts.factors * members * (2 * np.arange(members.shape[1]) + 1)
    kept = replace(parts, exact=parts.exact[exact], rounded=parts.rounded[rounded])
    return replace(kept, edges=parts.edges[rounded], factors=factors[used])


def _means_of_other_folds(keys: Ints, folds: Ints, errors: Floats) -> Floats:
    """Rows of one group or time share a fold, so what only they have in common is no evidence."""
    whole = pd.factorize(keys)[0]
    own = whole * (folds.max() + 1) + folds

    def others(values: Floats | None) -> Floats:
        return np.bincount(whole, values)[whole] - np.bincount(own, values)[own]

    return np.transpose([others(column) for column in errors.T] / (others(None) + _PULL))
