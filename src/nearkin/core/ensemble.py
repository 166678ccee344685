"""Members and their training rows: everything that a prediction needs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Indexes, Queries
from nearkin.core.members import Choice, Member, Space, searches
from nearkin.core.voting import Background, Decision, decide, decide_each_k
from nearkin.rules import Neighbors
from nearkin.rules.neighbors import ratio
from nearkin.tables.examples import Examples

_BLOCK_NUMBERS = 2**23
_NUMBERS_PER_ENTRY = 12
_CROSS_FITS = 10


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: tuple[Member, ...]
    examples: Examples
    class_weights: Floats | None
    """None for regression."""
    smoothing: float = 0.0

    @cached_property
    def indexes(self) -> Indexes:
        return Indexes(self.examples)

    def predict(self, queries: Queries, n_jobs: int | None) -> Floats:
        """Queries × classes probabilities; for regression, one column of predictions."""
        values = np.empty((len(queries), max(self.examples.n_classes, 1)))
        for block, decision in self.decisions(queries, n_jobs):
            values[block] = decision.values
        return values

    def decisions(self, queries: Queries, n_jobs: int | None) -> Iterator[tuple[slice, Decision]]:
        for block, found, background in self.blocks(self.members, queries, n_jobs):
            yield block, decide(self.members, found, background)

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

    def row_weights(self, decision: Decision, query: int) -> tuple[Ints, Floats]:
        """The rows of `examples` that voted on a query, with their weights before class weights.

        `decision.prior_weight` is spread over all rows on top of these.
        """
        parts = [
            self.indexes[space].rows_at(sites, weights)
            for space, (sites, weights) in decision.site_weights(query).items()
        ]
        rows, inverse = np.unique(np.concatenate([rows for rows, _ in parts]), return_inverse=True)
        weights = np.bincount(inverse, np.concatenate([weights for _, weights in parts]))
        return rows, weights.astype(np.float64)

    def search(
        self, ks: Mapping[Space, int], queries: Queries, n_jobs: int | None
    ) -> dict[Space, Neighbors]:
        return self.indexes.search(ks, queries, n_jobs)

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
            found = self.search(ks, part, n_jobs)
            blank = np.asarray(np.isnan(part.cells).all(axis=1))
            prior = self.prior(part.own)
            yield block, found, Background(prior, blank, self.smoothing, self.class_weights)
            entries = sum(len(neighbors.targets) for neighbors in found.values()) / len(part)
            start, most = block.stop, most * 4


def left_out(
    examples: Examples,
    rows: Ints,
    pick: Callable[[Examples], Choice],
    class_weights: Floats | None,
    rng: np.random.Generator,
) -> Iterator[tuple[Ints, Ensemble, Queries]]:
    """Cross-fit: for each fold of `rows`, members that were picked without the fold's labels.

    Yields positions within `rows`, an ensemble, and the queries to put to it. Where the members
    allow, they search all other rows, and not only the other folds.
    """
    folds = examples.folds(_CROSS_FITS, rng)
    for fold in np.unique(folds[rows]):
        seen = examples.take(folds != fold)
        choice = pick(seen)
        places = np.flatnonzero(folds[rows] == fold)
        own = rows[places]
        if any(member.space.is_tied_to_rows for member in choice.members):
            searched, queries = seen, Queries(examples.cells[own])
        else:
            searched, queries = examples, Queries(examples.cells[own], own)
        yield places, Ensemble(choice.members, searched, class_weights, choice.smoothing), queries
