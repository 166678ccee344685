"""Members and their training rows: everything that a prediction needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from nearkin.arrays import Floats, Ints
from nearkin.core.adjustments import Terms, levelled
from nearkin.core.blocks import search_in_blocks
from nearkin.core.indexes import Indexes, Queries, Searcher
from nearkin.core.members import Choice, Member, Space, searches
from nearkin.core.voting import Background, Decision, decide, decide_each_k
from nearkin.rules import Neighbors
from nearkin.rules.neighbors import ratio
from nearkin.search.threads import map_threads, spans, thread_count
from nearkin.tables.examples import Examples
from nearkin.views.view import View

_BLOCK_WEIGHTS = 2**20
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
    adjustments: tuple[View, ...] = ()

    @classmethod
    def of(cls, choice: Choice, examples: Examples, class_weights: Floats | None) -> Self:
        return cls(choice.members, examples, class_weights, choice.smoothing, choice.adjustments)

    @cached_property
    def voters(self) -> Examples:
        """The examples with the targets that they vote: levelled, if there are adjustments."""
        return levelled(self.examples, self.adjustments)

    @cached_property
    def indexes(self) -> Searcher:
        return Indexes(self.voters)

    def searching(self, indexes: Searcher, voters: Examples | None = None) -> Self:
        """With these in place of its own."""
        other = replace(self)
        other.__dict__.update({"indexes": indexes} | ({} if voters is None else {"voters": voters}))
        return other

    def with_members(self, members: tuple[Member, ...], smoothing: float = 0.0) -> "Ensemble":
        """Another vote of the same rows, which shares the indexes."""
        other = Ensemble(members, self.examples, self.class_weights, smoothing, self.adjustments)
        return other.searching(self.indexes, self.voters)

    def gate(self, cells: Floats) -> Floats:
        """Where a subclass mixes two votes by the query: the second's share of each."""
        return np.zeros(len(cells))

    def at(self, share: float) -> "Ensemble":
        """The vote with the `gate` held at this share, whatever the query."""
        return self

    def decisions(
        self, queries: Queries, n_jobs: int | None, share: float = 1.0
    ) -> Iterator[tuple[slice, Decision]]:
        for block, found, background in self.blocks(self.members, queries, n_jobs, share):
            yield block, decide(self.members, found, background)

    def predict(self, queries: Queries, n_jobs: int | None) -> Floats:
        """Queries × classes probabilities; for regression, one column of predictions."""
        values = np.empty((len(queries), max(self.examples.n_classes, 1)))
        n_threads = self._side_by_side(queries, n_jobs)

        def answer(part: slice) -> None:
            for block, decision in self.decisions(queries[part], n_jobs, 1 / n_threads):
                values[part][block] = decision.values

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
        self.indexes.build(list(searches(self.members)), n_jobs)
        return n_threads

    def row_weights(self, queries: Queries, n_jobs: int | None) -> Iterator[RowWeights]:
        """The queries in runs of about a million weights, since a site may hold many rows."""
        for _, decision in self.decisions(queries, n_jobs):
            held = sum(n.by_query(n.found.mass) for n in decision.found.values())
            copies = sum(space.crowds.masses.sum() for space in decision.found if space.crowds)
            reached = np.cumsum(held + copies)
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
        """The class frequencies or the voters' mean; with `own`, without each of those rows."""
        examples = self.voters
        if own is None or len(examples) == 1:
            return examples.prior[None, :]
        mass, targets = examples.mass[own, None], examples.targets[own, None]
        part = targets == np.arange(examples.n_classes) if examples.n_classes else targets
        prior = ratio(examples.totals - mass * part, examples.total_mass - mass)
        return np.maximum(prior, 0.0) if examples.n_classes else prior

    def blocks(
        self, members: Sequence[Member], queries: Queries, n_jobs: int | None, share: float = 1.0
    ) -> Iterator[tuple[slice, dict[Space, Neighbors], Background]]:
        asked = self.indexes, members, queries, n_jobs, self.examples.n_classes, share
        for block, found in search_in_blocks(*asked):
            part = queries[block]
            judged = self.prior(part.own), part.blank, self.smoothing, self.class_weights
            yield block, found, Background(*judged, self.terms(part) if self.adjustments else None)

    def terms(self, queries: Queries) -> Terms:
        """A query with no cells gets the plain mean."""
        terms, blank = Terms.of(self.adjustments, queries.cells, queries.new), queries.blank
        return Terms(terms.factors * ~blank, np.where(blank, self.examples.prior, terms.offsets))
