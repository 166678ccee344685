"""Members and their training rows: everything that a prediction needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

import numpy as np
from scipy.sparse import csr_array

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Indexes, Queries, Searcher
from nearkin.core.members import Member, Space, periods_of, searches, serving
from nearkin.core.voting import Background, decide, decide_each_k, narrowed
from nearkin.rules import Neighbors
from nearkin.rules.neighbors import ratio
from nearkin.rules.prefix import has_running_sums
from nearkin.search import TooManyTies
from nearkin.search.threads import map_threads, spans, thread_count
from nearkin.tables.examples import Examples

_BLOCK_NUMBERS = 2**23
_NUMBERS_PER_ENTRY = 12
_MOST_ENTRIES = 2**20
_BLOCK_WEIGHTS = 2**20
_FEW_CLASSES = 64
_PART_ROWS = 256


@dataclass(frozen=True, eq=False)
class RowWeights:
    """The votes on some queries, row by row, before class weights."""

    values: Floats
    """Queries × classes probabilities; for regression, one column of predictions."""
    neighbors: csr_array
    """Queries × training rows."""
    prior_weight: Floats
    """What each query spreads over all rows by mass, on top of its neighbours' weights."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: tuple[Member, ...]
    examples: Examples
    class_weights: Floats | None
    """None for regression."""
    smoothing: float = 0.0

    @cached_property
    def indexes(self) -> Searcher:
        return Indexes(self.examples)

    def with_members(self, members: tuple[Member, ...], smoothing: float = 0.0) -> "Ensemble":
        """Another vote of the same rows, which shares the indexes."""
        other = replace(self, members=members, smoothing=smoothing)
        vars(other)["indexes"] = self.indexes
        return other

    def at_date_of(self, cells: Floats) -> "Ensemble":
        """With the members weighed as for this one row, whatever date a query has."""
        shares = {p: s.item() for p, s in periods_of(self.members, cells[None, :]).items()}
        if not shares:
            return self
        members = tuple(
            replace(member, weight=member.weight * share, period=None)
            for member in self.members
            if (share := shares[member.period] if member.period else 1.0)
        )
        return self.with_members(members, sum(p.smoothing * s for p, s in shares.items()))

    def predict(self, queries: Queries, n_jobs: int | None) -> Floats:
        """Queries × classes probabilities; for regression, one column of predictions."""
        values = np.empty((len(queries), max(self.examples.n_classes, 1)))
        n_threads = self._side_by_side(queries, n_jobs)

        def answer(part: slice) -> None:
            blocks = self.blocks(self.members, queries[part], n_jobs, 1 / n_threads)
            for block, found, background in blocks:
                values[part][block] = decide(self.members, found, background).values

        # Several parts a thread, so that none is left with a long one at the end.
        size = len(queries) if n_threads == 1 else max(len(queries) // (8 * n_threads), _PART_ROWS)
        map_threads(answer, spans(len(queries), size), n_threads)
        return values

    def _side_by_side(self, queries: Queries, n_jobs: int | None) -> int:
        """How many threads should each answer whole queries. A search has threads of its own, but
        with several members much of the work lies outside the searches."""
        n_queries = len(queries)
        if len(self.members) == 1 or n_queries < 2 * _PART_ROWS:
            return 1
        n_threads = thread_count(n_jobs)
        if n_queries < n_threads * _PART_ROWS or not isinstance(self.indexes, Indexes):
            return 1
        self.indexes.build(list(_needed(self.members, queries)), n_jobs)
        return n_threads

    def row_weights(self, queries: Queries, n_jobs: int | None) -> Iterator[RowWeights]:
        """The queries in runs of about a million weights, since a site may hold many rows."""
        for _, found, background in self.blocks(self.members, queries, n_jobs):
            decision = decide(self.members, found, background)
            reached = np.cumsum(sum(n.by_query(n.found.mass) for n in found.values()))
            starts = np.flatnonzero(np.diff(reached // _BLOCK_WEIGHTS, prepend=-1))
            for start, stop in pairwise([*starts, len(reached)]):
                run = slice(start, stop)
                weights = self.indexes.row_weights(decision.site_weights(run), stop - start)
                yield RowWeights(decision.values[run], weights, decision.prior_weight[run])

    def predict_each(
        self, variants: Sequence[Sequence[Member]], queries: Queries, n_jobs: int | None
    ) -> Floats:
        """What other member lists would predict, from one search of each space."""
        members = [member for variant in variants for member in variant]
        blocks = [
            np.stack([decide(variant, found, background).values for variant in variants])
            for _, found, background in self.blocks(members, queries, n_jobs)
        ]
        return np.concatenate(blocks, axis=1)

    def predict_each_k(self, ks: Ints, queries: Queries, n_jobs: int | None) -> Floats:
        """What a lone member would predict at each k, from one search."""
        (member,) = self.members
        widest = [Member(member.space, member.rule, int(ks.max()))]
        blocks = [
            decide_each_k(member, found[member.space], ks, background)
            for _, found, background in self.blocks(widest, queries, n_jobs)
        ]
        return np.concatenate(blocks, axis=1)

    @property
    def has_many_classes(self) -> bool:
        """And rules that treat all classes alike, so that only the neighbours' need be counted."""
        blind = all(has_running_sums(member.rule) for member in self.members)
        return self.examples.n_classes > _FEW_CLASSES and blind

    def likeliest(self, queries: Queries, n: int, n_jobs: int | None) -> Floats:
        """Two tables of queries × n: the likeliest classes' codes, and their probabilities."""
        n = min(n, self.examples.n_classes)
        answer = np.empty((2, len(queries), n))
        for block, classes, values in self._contenders(queries, n, n_jobs):
            top = np.argsort(-values, axis=1, kind="stable")[:, :n]
            answer[:, block] = [np.take_along_axis(table, top, 1) for table in (classes, values)]
        return answer

    def _contenders(
        self, queries: Queries, n: int, n_jobs: int | None
    ) -> Iterator[tuple[slice, Ints, Floats]]:
        """For each query, classes that include its `n` likeliest, and their probabilities."""
        examples, factors = self.examples, cast(Floats, self.class_weights)
        if not self.has_many_classes:
            for block, found, background in self.blocks(self.members, queries, n_jobs):
                values = decide(self.members, found, background).values
                yield block, np.broadcast_to(np.arange(examples.n_classes), values.shape), values
            return
        weighted = examples.totals * factors
        # One to spare, for a class that loses its place when a row is left out.
        commonest = np.lexsort((-examples.totals, -(weighted / weighted.max()).round(12)))[: n + 1]
        for block, found in self._searches(self.members, queries, n_jobs, 4 * (n + 1)):
            part = queries[block]
            classes, found = narrowed(found, commonest)
            own: Any = None if part.own is None else part.own[:, None]
            taken = 0.0 if own is None else examples.mass[own]
            own_class = 0 if own is None else examples.targets[own]
            totals = (examples.totals[classes] - taken * (classes == own_class)) * (classes >= 0)
            mass = examples.total_mass - taken
            prior = np.maximum(totals, 0) / mass
            periods = periods_of(self.members, part.cells)
            background = Background(prior, part.blank, self.smoothing, factors[classes], periods)
            decision = decide(self.members, found, background)
            # The classes that were left out have their part of the prior too.
            everything = (weighted.sum() - taken * factors[own_class]) / mass
            rest = everything - (prior * factors[classes]).sum(axis=1, keepdims=True)
            yield block, classes, decision.values / (1 + decision.prior_weight[:, None] * rest)

    def prior(self, own: Ints | None = None) -> Floats:
        """The class frequencies or mean target; with `own`, a row without each of those rows."""
        examples = self.examples
        if own is None or len(examples) == 1:
            return examples.prior[None, :]
        mass, targets = examples.mass[own, None], examples.targets[own, None]
        part = targets == np.arange(examples.n_classes) if examples.n_classes else targets
        prior = ratio(examples.totals - mass * part, examples.total_mass - mass)
        return np.maximum(prior, 0.0) if examples.n_classes else prior

    def blocks(
        self, members: Sequence[Member], queries: Queries, n_jobs: int | None, share: float = 1.0
    ) -> Iterator[tuple[slice, dict[Space, Neighbors], Background]]:
        """`share` is the part of the memory budget that they may use."""
        n_classes = self.examples.n_classes
        for block, found in self._searches(members, queries, n_jobs, n_classes, share):
            part = queries[block]
            prior, periods = self.prior(part.own), periods_of(members, part.cells)
            background = Background(prior, part.blank, self.smoothing, self.class_weights, periods)
            yield block, found, background

    def _searches(
        self,
        members: Sequence[Member],
        queries: Queries,
        n_jobs: int | None,
        n_classes: int,
        share: float = 1.0,
    ) -> Iterator[tuple[slice, dict[Space, Neighbors]]]:
        """Search in blocks sized to a budget. Ties make neighbourhoods of any size, so each
        block's size follows from what the one before it found, and one that runs far over the
        budget is given up for a smaller."""
        ks = _needed(members, queries)
        widths = {space: space.view.basis.width for space in ks}
        per_entry = _NUMBERS_PER_ENTRY + n_classes + max(widths.values(), default=0) // 4
        per_query = sum(widths.values()) + len(members) * n_classes
        entries = float(sum(ks.values()))
        start, least, most = 0, min(32, _BLOCK_NUMBERS // per_query + 1), 2048
        while start < len(queries):
            size = int(share * _BLOCK_NUMBERS / (per_query + per_entry * entries))
            block = slice(start, start + min(max(size, least), most))
            part = queries[block]
            try:
                found = self.indexes.search(ks, part, n_jobs, _MOST_ENTRIES)
            except TooManyTies:
                least, most = 1, -(-len(part) // 8)
                continue
            yield block, found
            entries = sum(len(neighbors.targets) for neighbors in found.values()) / len(part)
            start, most = block.stop, most * 4


def _needed(members: Sequence[Member], queries: Queries) -> dict[Space, int]:
    return searches(serving(members, periods_of(members, queries.cells)))
