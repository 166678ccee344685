"""Training rows in shards on the workers, each searched there and merged with the others."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client, Future
from scipy.sparse import csr_array

from nearkin.arrays import Floats, Ints
from nearkin.core.adjustments import levelled
from nearkin.core.indexes import Indexes, Queries, SiteWeights
from nearkin.core.members import Space
from nearkin.distributed.cluster import Parcel, clear_failures, require_workers
from nearkin.errors import InputError
from nearkin.rules import Neighbors
from nearkin.search import merge
from nearkin.tables.examples import Examples
from nearkin.tables.new_values import NewValues
from nearkin.tables.schema import Schema
from nearkin.tables.targets import read_targets, target_numbers
from nearkin.views.view import View

WEIGHT = "\0weight"
"""The column in which a partition carries its sample weights."""
_MERGED_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class Blueprint:
    """What a worker needs of a fitted model. It holds no training row."""

    schema: Schema
    classes: np.ndarray | None
    target: Hashable
    ks: dict[Space, int]
    adjustments: tuple[View, ...]
    needs_points: bool
    n_rows: int
    mean_weight: float


@dataclass(frozen=True, eq=False)
class ShardNeighbors(Neighbors):
    """Neighbours that can travel: each entry is its own point, with the site that it came from."""

    origins: Ints
    """For each entry, its shard's first position in the table plus its site in that shard."""

    @property
    def sites(self) -> Ints:
        return self.origins


class Shard:
    def __init__(self, part: pd.DataFrame, sent: Parcel) -> None:
        """The index of `part` holds its rows' positions in the table."""
        self.blueprint: Blueprint = sent.content
        self.positions = part.index.to_numpy(np.int64)
        self.start = start = int(self.positions[0])
        try:
            self.examples, self.new = _read(part, self.blueprint)
        except InputError as error:
            raise InputError(f"In the partition that starts at row {start:,}: {error}") from error
        self.voters = levelled(self.examples, self.blueprint.adjustments, self.new)
        self.indexes = Indexes(self.voters, self.new)

    def __sizeof__(self) -> int:
        """Tells Dask to bring tasks to a shard, and not the shard to them."""
        return self.examples.cells.nbytes * (1 + len(self.blueprint.ks))

    def totals(self) -> Floats:
        return self.voters.totals

    def search(self, queries: Parcel, numbered_ks: Parcel) -> Parcel:
        found = self.indexes.search(self._by_space(numbered_ks), queries.content, None)
        return Parcel([self._candidates(neighbors) for neighbors in found.values()])

    def row_weights(self, voted: Parcel, n_queries: int) -> csr_array:
        """This shard's part of the weights, from the sites that voted in each space."""
        mine = {}
        for space, (queries, sites, weights) in self._by_space(voted).items():
            here = (self.start <= sites) & (sites < self.start + len(self.examples))
            mine[space] = SiteWeights(queries[here], sites[here] - self.start, weights[here])
        found = self.indexes.row_weights(mine, n_queries)
        entries = found.data, self.positions[found.indices], found.indptr
        return csr_array(entries, shape=(n_queries, self.blueprint.n_rows))

    def take(self, positions: Ints) -> tuple[Examples, NewValues]:
        """Those of the table's rows that lie here."""
        examples = self.examples.take(np.isin(self.positions, positions))
        return examples, self.new.only(examples.cells)

    def _by_space(self, numbered: Parcel) -> dict[Space, Any]:
        spaces = list(self.blueprint.ks)
        return {spaces[number]: value for number, value in numbered.content.items()}

    def _candidates(self, neighbors: Neighbors) -> ShardNeighbors:
        sites, width = neighbors.found.points, None if self.blueprint.needs_points else 0
        return ShardNeighbors(
            replace(neighbors.found, points=np.arange(len(sites))),
            neighbors.targets,
            neighbors.n_classes,
            neighbors.query_points[:, :width],
            neighbors.points[sites, :width],
            sites + self.start,
        )


@dataclass(frozen=True, eq=False)
class Shards:
    """The client's `Searcher`. Its rows are positions in the whole table."""

    client: Client
    futures: Sequence[Future]
    spaces: list[Space]
    """As in the workers' blueprint. They are named by their places here."""

    def search(
        self, ks: Mapping[Space, int], queries: Queries, n_jobs: int | None, most: int | None = None
    ) -> dict[Space, Neighbors]:
        submit = self.client.submit
        require_workers(self.client)
        sent = Parcel(replace(queries, new=queries.new.only(queries.cells)))
        asked = self._numbered(ks)
        found = [submit(Shard.search, shard, sent, asked, pure=False) for shard in self.futures]
        while len(found) > 1:
            groups = [found[i : i + _MERGED_AT_ONCE] for i in range(0, len(found), _MERGED_AT_ONCE)]
            found = [submit(_merge_searches, list(ks.values()), *group) for group in groups]
        with clear_failures():
            return dict(zip(ks, found[0].result().content, strict=True))

    def row_weights(self, voted: Mapping[Space, SiteWeights], n_queries: int) -> csr_array:
        return reduce(add, self.gather(Shard.row_weights, self._numbered(voted), n_queries))

    def gather(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        asked = [self.client.submit(method, s, *arguments, pure=False) for s in self.futures]
        with clear_failures():
            return self.client.gather(asked)

    def _numbered(self, by_space: Mapping[Space, Any]) -> Parcel:
        return Parcel({self.spaces.index(space): value for space, value in by_space.items()})


def _merge_searches(ks: Sequence[int], *searches: Parcel) -> Parcel:
    """What one search of all these shards' rows would have found, in each space."""
    by_space = zip(*[search.content for search in searches], strict=True)
    return Parcel([_merge(parts, k) for parts, k in zip(by_space, ks, strict=True)])


def _merge(parts: Sequence[ShardNeighbors], k: int) -> ShardNeighbors:
    offsets = np.cumsum([0] + [len(part.targets) for part in parts[:-1]])
    renumbered = [
        replace(part.found, points=part.found.points + offset)
        for part, offset in zip(parts, offsets, strict=True)
    ]
    found = merge(renumbered, k)
    kept: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])[found.points]
        for name in ("targets", "points", "origins")
    }
    return replace(parts[0], found=replace(found, points=np.arange(len(found.points))), **kept)


def _read(part: pd.DataFrame, blueprint: Blueprint) -> tuple[Examples, NewValues]:
    schema, classes = blueprint.schema, blueprint.classes
    targets = read_targets(part[blueprint.target], len(part))
    if classes is None:
        targets = target_numbers(targets)
    else:
        codes = pd.Index(classes).get_indexer(targets).astype(np.int64)
        if codes.min() < 0:
            raise InputError(f"The model was fitted without the class {targets[codes.argmin()]!r}.")
        targets = codes
    mass = part[WEIGHT].to_numpy() if WEIGHT in part else np.ones(len(part))
    X = part.drop(columns=[blueprint.target])
    cells, mass = schema.read(X), mass / blueprint.mean_weight
    n_classes = 0 if classes is None else len(classes)
    examples = Examples(cells, schema.levels, targets, n_classes, mass, schema.used)
    return examples, schema.new_values(X, cells)
