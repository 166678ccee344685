"""Searching many queries within a budget of memory."""

from collections.abc import Iterator, Sequence

from nearkin.core.indexes import Queries, Searcher
from nearkin.core.members import Member, Space, searches
from nearkin.rules import Neighbors
from nearkin.search import TooManyTies

_BLOCK_NUMBERS = 2**23
_NUMBERS_PER_ENTRY = 12
_MOST_ENTRIES = 2**20


def search_in_blocks(
    searcher: Searcher,
    members: Sequence[Member],
    queries: Queries,
    n_jobs: int | None,
    n_classes: int,
    share: float = 1.0,
) -> Iterator[tuple[slice, dict[Space, Neighbors]]]:
    """`share` is the part of the budget that it may use.

    Ties make neighbourhoods of any size, so each block's size follows from what the one before it
    found, and one that runs far over the budget is given up for a smaller.
    """
    ks = searches(members)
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
            found = searcher.search(ks, part, n_jobs, _MOST_ENTRIES)
        except TooManyTies:
            least, most = 1, -(-len(part) // 8)
            continue
        yield block, found
        entries = sum(len(neighbors.targets) for neighbors in found.values()) / len(part)
        start, most = block.stop, most * 4
