"""The search itself: packets of nearby queries walk the tree together.

At each node the queries whose ball misses its box drop out. At a leaf the rest are scored against
its codes, and the few points that pass get an exact distance and join that query's shortlist.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import inlined, kernel
from nearkin.search.kernels.distances import Points, ball_radius, share_to_box
from nearkin.search.kernels.entries import RANKED
from nearkin.search.kernels.levels import drop_later, next_below
from nearkin.search.kernels.screening import (
    GROUP,
    PANEL,
    WORD,
    Codes,
    Scores,
    blank_from,
    encode,
    lowest_bit,
    marks,
    scan_group,
    scan_one,
    score_bound,
)
from nearkin.search.kernels.selection import bisect, mass_up_to
from nearkin.search.kernels.shortlists import SearchRequest, measure_shortlist, reach_of
from nearkin.search.kernels.tree import Records, Tree, home_of, prefetch_row

# The state of one query of the packet.
SEEKER = np.dtype(
    [
        ("row", np.int64),
        ("home", np.int64),  # Where its own leaf starts.
        ("count", np.int64),  # Entries in its shortlist,
        ("n_sorted", np.int64),  # and how many of them are in order.
        ("limit", np.float64),  # No farther point can be its neighbour.
        ("spent", np.float64),  # Its `share_to_box` for the node at hand.
    ],
    align=True,
)
_MANY_TIES = 32


class Rare(NamedTuple):
    """What orders besides 1 and 2 need. With None in its place, their code is not compiled."""

    levels: Floats  # Empty unless the order is infinite and ties go by index.


class Workspace(NamedTuple):
    seekers: Records
    shortlists: Records  # One for each seeker, and a spare for sorting.
    active: Ints  # Seekers, ordered so that those still in a node come first.
    stack: Ints
    codes: Codes
    scores: Scores
    lowest: Scores
    allowance: Ints  # One number: the points that this call may still measure.


@kernel
def search_rows(
    points: Points,
    tree: Tree,
    rare: Rare | None,
    request: SearchRequest,
    rows: Ints,
    work: Workspace,
    sizes: Ints,
    found: Records,
) -> tuple[int, int, bool]:
    """Append the neighbours of the queries `rows` to `found`, for as long as there is room.

    Returns the queries done, the entries written, and whether a packet had to be given up, as a
    shortlist overflowed or the allowance ran out.
    """
    done = filled = 0
    while done < len(rows) and filled + work.shortlists.size <= len(found):
        if work.allowance[0] < 0:
            break
        n_seekers = min(len(work.seekers), len(rows) - done)
        for slot in range(n_seekers):
            seeker, row = work.seekers[slot], rows[done + slot]
            seeker.row, seeker.home, seeker.limit = (
                row,
                home_of(tree.nodes, request.queries[row]),
                reach_of(request, row),
            )
            seeker.count = seeker.n_sorted = 0
            work.active[slot] = slot
        if not _walk(points, tree, rare, request, work, n_seekers):
            return done, filled, True
        for slot in range(n_seekers):
            seeker, shortlist = work.seekers[slot], work.shortlists[slot]
            if seeker.count > seeker.n_sorted:
                _tighten(points, request, seeker, shortlist, work.shortlists[-1])
            for position in range(seeker.count):
                found[filled + position] = shortlist[position]
            sizes[done] = seeker.count
            done, filled = done + 1, filled + seeker.count
    return done, filled, False


@inlined
def _walk(
    points: Points,
    tree: Tree,
    rare: Rare | None,
    request: SearchRequest,
    work: Workspace,
    n_seekers: int,
) -> bool:
    """Visit every leaf that a seeker may need. Return False on giving up.

    A seeker should meet its own leaf first, to get a tight limit early. So one child is visited
    twice: before its sibling, without the seekers whose home is there, and afterwards with them.
    """
    stack, depth = work.stack, 1
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, n_seekers, 0, 1
    while depth:
        depth -= 1
        index, sibling, late = stack[depth, 0], stack[depth, 2], stack[depth, 3]
        n_active = _admit(tree, request, work, index, stack[depth, 1], sibling, late)
        node = tree.nodes[index]
        if n_active and node.child:
            guide = work.seekers[work.active[n_active // 2]].row
            side = request.queries[guide, node.column] > node.cut
            near, far = node.child + side, node.child + 1 - side
            for visit in (
                (near, n_active, far, 1),
                (far, n_active, 0, 1),
                (near, n_active, far, 0),
            ):
                stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = visit
                depth += 1
        elif n_active and not _visit_leaf(points, tree, rare, request, work, index, n_active):
            return False
    return True


@inlined
def _admit(
    tree: Tree,
    request: SearchRequest,
    work: Workspace,
    index: int,
    count: int,
    sibling: int,
    late: int,
) -> int:
    """Move to the front the seekers that enter node `index`, and count them.

    If `late`, only those whose home is in `sibling` may enter; if not, only the others.
    """
    start, stop = tree.nodes[sibling].start, tree.nodes[sibling].stop
    low, high, metric = tree.lows[index], tree.highs[index], request.metric
    for position in range(count):
        seeker = work.seekers[work.active[position]]
        seeker.spent = np.inf
        if (start <= seeker.home < stop) == late:
            radius = ball_radius(seeker.limit, tree.nodes[index].widest, metric)
            seeker.spent = share_to_box(request.queries[seeker.row], low, high, radius, metric.p)
    n_admitted = 0
    for position in range(count):
        slot = work.active[position]
        work.active[position], work.active[n_admitted] = work.active[n_admitted], slot
        n_admitted += work.seekers[slot].spent <= 1
    return n_admitted


@inlined
def _visit_leaf(
    points: Points,
    tree: Tree,
    rare: Rare | None,
    request: SearchRequest,
    work: Workspace,
    index: int,
    n_active: int,
) -> bool:
    leaf, p = tree.nodes[index], request.metric.p
    low, high = tree.grid_lows[index], tree.grid_highs[index]
    panels = tree.panels[leaf.panel : leaf.panel + (leaf.stop - leaf.start + PANEL - 1) // PANEL]
    first = 0
    while first < n_active:
        n_grouped = min(GROUP, n_active - first) if n_active - first > 2 else 1
        for member in range(n_grouped):
            query = request.queries[work.seekers[work.active[first + member]].row]
            codes = work.codes[member]
            codes[panels.shape[1] - 1] = encode(query, low, high, leaf.scale, p, codes)
        if n_grouped > 1:
            scan_group(panels, work.codes, p, rare, work.scores, work.lowest)
        else:
            scan_one(panels, work.codes, p, rare, work.scores, work.lowest)
        for member in range(n_grouped):
            slot, scores = work.active[first + member], work.scores[member]
            if not _sift(
                points, tree, rare, request, work, index, slot, scores, work.lowest[member]
            ):
                return False
        first += n_grouped
    return True


@inlined
def _sift(
    points: Points,
    tree: Tree,
    rare: Rare | None,
    request: SearchRequest,
    work: Workspace,
    index: int,
    slot: int,
    scores: Scores,
    lowest: np.float32,
) -> bool:
    """Shortlist a leaf's points in batches, best scores first, until the rest are ruled out."""
    leaf, seeker, shortlist = tree.nodes[index], work.seekers[slot], work.shortlists[slot]
    size, metric = leaf.stop - leaf.start, request.metric
    taken, batch = np.float32(-1), int(min(request.k, size)) + (len(request.own) > 0)
    while True:
        radius = ball_radius(seeker.limit, leaf.widest, metric)
        bound = _highest_score(radius, seeker.spent, leaf.scale, tree.rounding, request)
        if bound < lowest or bound <= taken:
            return True
        if taken < 0:
            blank_from(scores, size)
            for position in range(size if len(points.radii) else 0):
                scores[position] *= tree.penalties[leaf.start + position]
        if rare is not None:  # noqa: SIM102 (Numba settles this test only if it stands alone.)
            if len(rare.levels) and seeker.n_sorted == request.most:
                last = shortlist[request.most - 1]
                if mass_up_to(scores, None, size, bound) > _MANY_TIES:
                    below = next_below(request.queries[seeker.row], rare.levels, last.distance)
                    radius = ball_radius(below, 1.0, metric)
                    strict = _highest_score(radius, 0.0, leaf.scale, tree.rounding, request)
                    drop_later(scores, tree.order[leaf.start : leaf.stop], last.point, strict)
        enough = batch + batch // 8 + 5
        cut, reached = bisect(scores, None, size, max(lowest, taken), bound, batch, enough)
        count = int(reached)
        if min(seeker.count + count, len(tree.order)) + RANKED > len(shortlist):
            return False
        work.allowance[0] -= count
        if work.allowance[0] < 0 and len(work.seekers) > 1:
            return False
        _shortlist(points, tree, leaf, seeker, shortlist, scores, taken, cut)
        # Waiting for a few points gives their rows time to arrive, and keeps large k from k² work.
        if 3 * (seeker.count - seeker.n_sorted) > seeker.n_sorted:
            _tighten(points, request, seeker, shortlist, work.shortlists[-1])
        taken, batch = cut, 2 * batch + 1


@inlined
def _highest_score(
    radius: float, spent: float, scale: float, rounding: float, request: SearchRequest
) -> np.float32:
    """The highest score that a point within `radius` of the query can have.

    Column by column, the way to a point is the way to the box plus the way on from there, and
    (a + b) ** p ≥ a ** p + b ** p. So what is spent on reaching the box is not left for inside.
    """
    if radius == np.inf:
        return np.float32(np.inf)
    p = request.metric.p
    left = math.sqrt(1 - spent) if p == 2 else 1 - spent / p
    steps = radius * left * scale + rounding
    return np.float32(score_bound(steps, request.queries.shape[1], p))


@inlined
def _shortlist(
    points: Points,
    tree: Tree,
    leaf: Records,
    seeker: Records,
    shortlist: Records,
    scores: Scores,
    above: np.float32,
    up_to: np.float32,
) -> None:
    """Append the points whose scores lie in a range. They are measured later."""
    count = seeker.count
    for first in range(0, leaf.stop - leaf.start, WORD):
        passed = marks(scores, first, up_to)
        if above >= 0:
            passed &= ~marks(scores, first, above)
        while passed:
            point = tree.order[leaf.start + first + lowest_bit(passed)]
            prefetch_row(points.cells, point)
            prefetch_row(points.mass, point)
            shortlist[count].point = point
            count, passed = count + 1, passed & passed - 1
    seeker.count = count


@inlined
def _tighten(
    points: Points, request: SearchRequest, seeker: Records, shortlist: Records, spare: Records
) -> None:
    seeker.count, seeker.limit = measure_shortlist(
        points, request, seeker.row, shortlist, seeker.n_sorted, seeker.count, seeker.limit, spare
    )
    seeker.n_sorted = seeker.count
