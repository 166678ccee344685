"""Members and their training rows: everything that a prediction needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Indexes, Queries, Searcher
from nearkin.core.members import Member, Space, searches
from nearkin.core.voting import Background, decide, decide_each_k
from nearkin.rules import Neighbors
from nearkin.rules.neighbors import ratio
from nearkin.tables.examples import Examples

_BLOCK_NUMBERS = 2**23
_NUMBERS_PER_ENTRY = 12
_BLOCK_WEIGHTS = 2**20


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

    def predict(self, queries: Queries, n_jobs: int | None) -> Floats:
        """Queries × classes probabilities; for regression, one column of predictions."""
        values = np.empty((len(queries), max(self.examples.n_classes, 1)))
        for block, found, background in self.blocks(self.members, queries, n_jobs):
            values[block] = decide(self.members, found, background).values
        return values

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
        self, members: Sequence[Member], queries: Queries, n_jobs: int | None
    ) -> Iterator[tuple[slice, dict[Space, Neighbors], Background]]:
        """Search in blocks sized to a budget. Ties make neighbourhoods of any size, so each
        block's size follows from what the one before it found."""
        ks = searches(members)
        widths = {space: space.view.basis.width for space in ks}
        per_entry = _NUMBERS_PER_ENTRY + self.examples.n_classes + max(widths.values()) // 4
        per_query = sum(widths.values()) + len(members) * self.examples.n_classes
        entries = float(sum(ks.values()))
        start, most = 0, 2048
        while start < len(queries):
            size = int(_BLOCK_NUMBERS / (per_query + per_entry * entries))
            block = slice(start, start + min(max(size, 32), most))
            part = queries[block]
            found = self.indexes.search(ks, part, n_jobs)
            blank = np.asarray(np.isnan(part.cells).all(axis=1))
            prior = self.prior(part.own)
            yield block, found, Background(prior, blank, self.smoothing, self.class_weights)
            entries = sum(len(neighbors.targets) for neighbors in found.values()) / len(part)
            start, most = block.stop, most * 4
