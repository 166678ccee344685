"""Two cells of rows meet, and each row notes the nearest that it has met.

A cell holds its rows as bytes on a grid about its centre, and visitors are coded on the same grid.
Cutting codes short, or leaving columns out, only shortens a distance. So the first columns lie in
tiles of words × TILE rows, followed by half the rows' squared lengths at each stage, and a tile is
given up after the first stage at which nearly all its pairs are out of reach. The few that last are
tried one by one on all their codes, and only then get a float32 distance.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import (
    F32,
    F64,
    I8,
    I32,
    I64,
    Builder,
    Lanes,
    Memory,
    constant,
    fold,
    fold_while,
    multiples,
    types,
    vectorised,
)
from nearkin.jit.target import (
    BLOCK_VECTORS,
    GROUP,
    HAS_VNNI,
    VECTOR_WORDS,
    WORDS_A_STEP,
    add_byte_products,
    as_bytes,
)
from nearkin.search.kernels.screening import PANEL, Codes, lowest_bit
from nearkin.search.kernels.tree import prefetch_whole

TILE = BLOCK_VECTORS * VECTOR_WORDS
# What makes a row's codes unsigned. Without VNNI, four products must fit 16 bits.
SHIFT = 128 if HAS_VNNI else 64
KEY_LANES = 8
# So many pairs, tried one by one, cost less than another stage.
_FEW_PAIRS = 8
CODE_WORDS = VECTOR_WORDS * WORDS_A_STEP
# In steps, more than float32 can lose in coding two rows.
_SLACK = 0.01


class JoinCell(NamedTuple):
    points: Singles  # Padded with zeros to whole PANELs of columns.
    names: Ints
    centre: Singles
    scale: np.float32  # Grid steps to a unit of distance.
    tiles: Codes  # Every stage but the last, unless there is only one.
    codes: Codes  # Row by row, padded to whole CODE_WORDS. No columns if the tiles have them all.
    blurs: Floats  # By the end of each stage, the longest error in a row's codes.
    keys: Ints  # For each row, in order: a squared distance's bits, above a name.
    radii: Singles  # For each row, how far a neighbour may seem to be. Padded to whole tiles.
    margins: Singles  # The part of a radius that allows for the rounding of the row.


class MeetingPlan(NamedTuple):
    stages: Ints  # The word at which each begins, and where the last one ends.
    k: int
    stretch: np.float32  # Allows for the rounding of a distance.


class Visitors(NamedTuple):
    rows: Ints
    codes: Codes  # Each one's words, and then what its sum must reach at each stage.
    radii: Singles  # In steps.
    blurs: Singles  # Steps by which codes may overstate a distance, at each stage.
    hits: Ints
    waiting: Ints


def room_for_visitors(cell: JoinCell) -> Visitors:
    n_words = max(cell.points.shape[1] // 4, cell.codes.shape[1])
    codes = np.zeros((GROUP, n_words + len(cell.blurs)), np.int32)
    rows, hits, waiting = (np.zeros(size, np.int64) for size in (GROUP, GROUP, GROUP * TILE))
    radii, blurs = (np.zeros(size, np.float32) for size in (VECTOR_WORDS, len(cell.blurs)))
    return Visitors(rows, codes, radii, blurs, hits, waiting)


@kernel
def meet(
    ours: JoinCell,
    theirs: JoinCell,
    mutual: bool,
    way: Singles,
    to_rows: float,
    to_reach: float,
    plan: MeetingPlan,
    group: Visitors,
) -> None:
    """Along the unit vector `way` from our centre, their rows begin at `to_rows`, and what those
    can reach at `to_reach`. Unless `mutual`, only our rows take notes."""
    count = 0
    for row in range(len(ours.points)):
        along = _along(ours.points[row], ours.centre, way)
        group.rows[count] = row
        count += (along + ours.radii[row] >= to_rows) | (along >= to_reach)
        if count == GROUP or (count and row == len(ours.points) - 1):
            _visit(ours, theirs, mutual, plan, group, count)
            count = 0


@inlined
def _visit(
    ours: JoinCell, theirs: JoinCell, mutual: bool, plan: MeetingPlan, group: Visitors, count: int
) -> None:
    _admit(ours, theirs, plan.stages, group, count)
    last, has_codes, n_waiting = group.rows[count - 1], theirs.codes.shape[1] > 0, 0
    # In its own cell, a row meets itself and those before it. The others will come to it.
    at_home = mutual and ours.names[0] == theirs.names[0]
    n_tiles = last // TILE + 1 if at_home else len(theirs.tiles)
    for tile in range(n_tiles + 1):
        first, members = tile * TILE, 0
        if tile < GROUP:  # The next visitors, one at a time: all at once would stall.
            prefetch_whole(ours.points, min(last + 1 + tile, len(ours.points) - 1))
        if tile < n_tiles:
            rows = theirs.tiles[tile], theirs.radii[first:], theirs.scale * np.float32(mutual)
            members = _screen(*rows, plan.stages, group.blurs, group.codes, group.radii, group.hits)
        # The last tile's pairs have waited, while their rows were fetched.
        for pair in group.waiting[:n_waiting]:
            slot, other = np.uint64(pair & 7), np.uint64(pair >> 3)
            own = np.uint64(group.rows[slot])
            if at_home and other > own:
                continue
            if has_codes and not _may_reach(theirs, other, mutual, group, slot):
                continue
            squared = _squared(ours.points[own], theirs.points[other])
            if _note(ours, own, squared, theirs.names[other], plan):
                group.radii[slot] = ours.radii[own] * theirs.scale
            if mutual and not (at_home and other == own):
                _note(theirs, other, squared, ours.names[own], plan)
        members, n_waiting = members & (1 << count) - 1, 0
        while members:
            member, members = lowest_bit(members), members & members - 1
            hits = group.hits[np.uint64(member)]
            while hits:
                met, hits = first + lowest_bit(hits), hits & hits - 1
                if has_codes:
                    prefetch_whole(theirs.codes, met)
                else:
                    prefetch_whole(theirs.points, met)
                group.waiting[np.uint64(n_waiting)] = met << 3 | member
                n_waiting += 1


@inlined
def _admit(ours: JoinCell, theirs: JoinCell, stages: Ints, group: Visitors, count: int) -> None:
    """Code the visitors on their hosts' grid."""
    for member in range(count):
        row, codes, total = ours.points[group.rows[member]], group.codes[member], 0
        errors = 0.0
        for stage in range(len(group.blurs)):
            start, stop = stages[stage], stages[stage + 1]
            part, error = _encode(row, theirs.centre, theirs.scale, start, stop, codes)
            total, errors = total + int(part), errors + error
            blur = theirs.blurs[stage] + np.sqrt(errors) + _SLACK
            group.blurs[stage] = max(group.blurs[stage], blur) if member else blur
            codes[len(codes) - 1 - stage] = total >> 1
        group.radii[member] = ours.radii[group.rows[member]] * theirs.scale


@inlined
def _may_reach(
    cell: JoinCell, row: np.uint64, mutual: bool, group: Visitors, member: np.uint64
) -> bool:
    """The last stage of `_screen`, for one pair."""
    asked, last = group.codes[member], len(group.blurs) - 1
    radius = max(group.radii[member], cell.radii[row] * cell.scale * np.float32(mutual))
    norm = cell.tiles[row // np.uint64(TILE), cell.tiles.shape[1] - 1 - last, row % np.uint64(TILE)]
    total = _product(cell.codes[row], asked) - norm + _one_room(radius, group.blurs[last])
    return total >= asked[len(asked) - 1 - last]


@inlined
def _note(
    cell: JoinCell, row: np.uint64, squared: np.float32, name: int, plan: MeetingPlan
) -> bool:
    if squared > cell.radii[row] * cell.radii[row]:
        return False
    last = _insert(cell.keys[row], squared, name, plan.k)
    cell.radii[row] = last * plan.stretch + cell.margins[row]
    return True


@vectorised(types.float32)
def _insert(builder: Builder, keys: Memory, squared: Lanes, name: Lanes, k: Lanes) -> Lanes:
    """Put a key in its place without a branch, and return the k-th distance."""
    key = (squared.view(I32).to(I64) << 32) + name
    last = keys.load(k - 1).minimum(key.maximum(keys.load((k - 2).maximum(0)).where(k > 1, 0)))

    def step(start: Lanes, carried: Lanes) -> list[Lanes]:
        some = keys.load(start, KEY_LANES)
        turned = some.pick([KEY_LANES - 1, *range(KEY_LANES - 1)])
        before = turned.where(multiples(builder, 1, KEY_LANES) > 0, carried)
        keys.store(start, some.minimum(before.maximum(key)))
        return [turned]

    fold(keys.shape[0], KEY_LANES, [constant(builder, I64, 0, KEY_LANES)], step)
    return (last >> 32).to(I32).view(F32).call("sqrt")


def _sum_of_products(a: Memory, b: Memory, by: Memory | None) -> Lanes:
    """(a − b) · by, or else (a − b) · (a − b)."""

    def step(column: Lanes, total: Lanes) -> list[Lanes]:
        gaps = a.load(column, PANEL) - b.load(column, PANEL)
        return [gaps.times_plus(by.load(column, PANEL) if by else gaps, total)]

    return fold(a.shape[0], PANEL, [constant(a.builder, F32, 0, PANEL)], step)[0].reduce()


@vectorised(types.float32)
def _along(_: Builder, row: Memory, centre: Memory, way: Memory) -> Lanes:
    return _sum_of_products(row, centre, way)


@vectorised(types.float32)
def _squared(_: Builder, a: Memory, b: Memory) -> Lanes:
    return _sum_of_products(a, b, None)


@vectorised(types.UniTuple(types.float64, 2))
def _encode(
    builder: Builder,
    row: Memory,
    centre: Memory,
    scale: Lanes,
    start: Lanes,
    stop: Lanes,
    out: Memory,
) -> list[Lanes]:
    """Write some words of codes. Return their squares plus twice what SHIFT adds to a product, and
    the squares of their errors."""

    def step(offset: Lanes, total: Lanes, errors: Lanes) -> list[Lanes]:
        word = start + offset
        steps = (row.load(word * 4, PANEL) - centre.load(word * 4, PANEL)) * scale
        steps = steps.maximum(1 - SHIFT).minimum(SHIFT - 1)
        codes = (rounded := steps.call("rint")).to(I32)
        out.store(word, codes.to(I8))
        return [total + codes * (codes + 2 * SHIFT), (steps - rounded).squared_plus(errors)]

    zeros = [constant(builder, kind, 0, PANEL) for kind in (I32, F32)]
    return [each.reduce().to(F64) for each in fold(stop - start, PANEL // 4, zeros, step)]


@vectorised(types.int32)
def _product(builder: Builder, row: Memory, asked: Memory) -> Lanes:
    def step(word: Lanes, total: Lanes) -> list[Lanes]:
        words = [word + lane for lane in range(0, CODE_WORDS, VECTOR_WORDS)]
        sides = ([as_bytes(each.load(w, VECTOR_WORDS)) for w in words] for each in (row, asked))
        return [add_byte_products(total, [*zip(*sides, strict=True)])]

    zeros = constant(builder, I32, 0, VECTOR_WORDS)
    return fold(row.shape[0], CODE_WORDS, [zeros], step)[0].reduce()


def _room(_: Builder, radius: Lanes, blur: Lanes) -> Lanes:
    """Half the squared distance between codes that may be within `radius` steps."""
    reach = radius.minimum(30_000) + blur  # No two codes are farther apart.
    return (reach * reach * 0.5001).to(I32)


_one_room = vectorised(types.int32)(_room)


@vectorised(types.int64)
def _screen(
    builder: Builder,
    tile: Memory,
    radii: Memory,
    scale: Lanes,
    stages: Memory,
    blurs: Memory,
    codes: Memory,
    steps: Memory,
    hits: Memory,
) -> Lanes:
    """A bit for each visitor that may be within either's radius of a row. `hits` marks the rows."""
    lanes, width = range(0, TILE, VECTOR_WORDS), codes.shape[1]

    def add_words(word: Lanes, *totals: Lanes) -> list[Lanes]:
        words = [word + step for step in range(WORDS_A_STEP)]
        rows = [
            [as_bytes(tile.load(w * TILE + lane, VECTOR_WORDS)) for w in words] for lane in lanes
        ]
        added: list[Lanes] = []
        for member in range(GROUP):
            asked = [as_bytes(codes.load(width * member + w).repeat(VECTOR_WORDS)) for w in words]
            for some in rows:
                added.append(
                    add_byte_products(totals[len(added)], [*zip(some, asked, strict=True)])
                )
        return added

    def add_stage(stage: Lanes, _: Lanes, *totals: Lanes) -> tuple[Lanes, list[Lanes]]:
        start, blur = stages.load(stage), blurs.load(stage)
        passed = n_pairs = constant(builder, I64, 0)
        length = stages.load(stage + 1) - start
        sums = fold(length, WORDS_A_STEP, [*totals], lambda w, *some: add_words(start + w, *some))
        ours = _room(builder, steps.load(0, VECTOR_WORDS), blur)
        theirs = [_room(builder, radii.load(lane, VECTOR_WORDS) * scale, blur) for lane in lanes]
        norms = [
            tile.load((tile.shape[0] - 1 - stage) * TILE + lane, VECTOR_WORDS) for lane in lanes
        ]
        for member in range(GROUP):
            own, needed = (
                ours.pick([member] * VECTOR_WORDS),
                codes.load(width * (member + 1) - 1 - stage),
            )
            marks = [
                (total - norm + own.maximum(other) > needed - 1).bits() << lane
                for total, norm, other, lane in zip(
                    sums[member * BLOCK_VECTORS :], norms, theirs, lanes, strict=False
                )
            ]
            hits.store(member, marked := reduce(Lanes.__or__, marks))
            passed |= marked.is_not(0).bits() << member
            n_pairs += marked.call("ctpop")
        return (n_pairs > _FEW_PAIRS) & (stage + 2 < blurs.shape[0]), [stage + 1, passed, *sums]

    zeros = [constant(builder, I32, 0, VECTOR_WORDS)] * (GROUP * BLOCK_VECTORS)
    return fold_while([constant(builder, I64, 0)] * 2 + zeros, add_stage)[1]
