"""The likeliest few of many classes, without a probability for every one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.blocks import search_in_blocks
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Space
from nearkin.core.voting import Background, decide
from nearkin.rules import Neighbors
from nearkin.rules.prefix import has_running_sums
from nearkin.tables.copies import turns

_FEW_CLASSES = 64


def has_many_classes(ensemble: Ensemble) -> bool:
    """And a plain vote under rules that treat all classes alike, so that only the neighbours'
    classes need be counted."""
    if ensemble.examples.n_classes <= _FEW_CLASSES or type(ensemble) is not Ensemble:
        return False
    return all(has_running_sums(member.rule) for member in ensemble.members)


def likeliest(ensemble: Ensemble, queries: Queries, n: int, n_jobs: int | None) -> Floats:
    """Two tables of queries × n: the likeliest classes' codes, and their probabilities."""
    n = min(n, ensemble.examples.n_classes)
    answer = np.empty((2, len(queries), n))
    for block, classes, values in _contenders(ensemble, queries, n, n_jobs):
        top = np.argsort(-values, axis=1, kind="stable")[:, :n]
        answer[:, block] = [np.take_along_axis(table, top, 1) for table in (classes, values)]
    return answer


def _contenders(
    ensemble: Ensemble, queries: Queries, n: int, n_jobs: int | None
) -> Iterator[tuple[slice, Ints, Floats]]:
    """For each query, classes that include its `n` likeliest, and their probabilities."""
    examples, members = ensemble.examples, ensemble.members
    if not has_many_classes(ensemble):
        for block, decision in ensemble.decisions(queries, n_jobs):
            values = decision.values
            yield block, np.broadcast_to(np.arange(examples.n_classes), values.shape), values
        return
    factors = cast(Floats, ensemble.class_weights)
    weighted = examples.totals * factors
    # One to spare, for a class that loses its place when a row is left out.
    commonest = np.lexsort((-examples.totals, -(weighted / weighted.max()).round(12)))[: n + 1]
    for block, found in search_in_blocks(ensemble.indexes, members, queries, n_jobs, 4 * (n + 1)):
        part = queries[block]
        classes, found = _narrowed(found, commonest)
        own: Any = None if part.own is None else part.own[:, None]
        taken = 0.0 if own is None else examples.mass[own]
        own_class = 0 if own is None else examples.targets[own]
        totals = (examples.totals[classes] - taken * (classes == own_class)) * (classes >= 0)
        mass = examples.total_mass - taken
        prior = np.maximum(totals, 0) / mass
        background = Background(prior, part.blank, ensemble.smoothing, factors[classes])
        decision = decide(members, found, background)
        # The classes that were left out have their part of the prior too.
        everything = (weighted.sum() - taken * factors[own_class]) / mass
        rest = everything - (prior * factors[classes]).sum(axis=1, keepdims=True)
        yield block, classes, decision.values / (1 + decision.prior_weight[:, None] * rest)


def _narrowed(
    found: Mapping[Space, Neighbors], always: Ints
) -> tuple[Ints, dict[Space, Neighbors]]:
    """For each query, the classes that it met or that are `always` wanted, padded with −1; and the
    neighbours with their classes numbered by their places there."""
    first = next(iter(found.values()))
    n_queries, n_classes = first.found.n_queries, first.n_classes
    wanted = (np.arange(n_queries)[:, None] * n_classes + always).ravel()
    slots = np.unique(np.concatenate([wanted, *(neighbors.slots for neighbors in found.values())]))
    queries, codes = np.divmod(slots, n_classes)
    places = turns(queries)
    classes = np.full((n_queries, places.max() + 1), -1)
    classes[queries, places] = codes
    return classes, {
        space: replace(n, targets=places[slots.searchsorted(n.slots)], n_classes=classes.shape[1])
        for space, n in found.items()
    }
