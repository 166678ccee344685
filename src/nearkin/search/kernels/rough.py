"""Rough distances: close enough to choose among rows, and far quicker than exact ones."""

from nearkin.jit.lanes import (
    F32,
    F64,
    I32,
    Builder,
    Lanes,
    Memory,
    fold_rows,
    types,
    vectorised,
)
from nearkin.search.kernels.screening import bent

_LANES = 16


@vectorised(types.float64)
def rough_power(
    _: Builder,
    row: Memory,
    ahead: Memory,
    factor: Lanes,
    query: Memory,
    scale: Lanes,
    p: Lanes,
    table: Memory | None,
) -> Lanes:
    """Σ |scale × gap| ** p, with p = 2 if there is no table. Meanwhile, fetch the row `ahead`."""

    def step(column: Lanes, total: Lanes, x: Lanes, asked: Lanes) -> list[Lanes]:
        for offset in range(0, _LANES, 64 // row.item_size):
            ahead.prefetch(column + offset)
        gaps = x.times_plus(factor, asked * -1)
        if table is None:
            return [gaps.squared_plus(total)]
        return [total + _power(abs((gaps * scale).to(F32)), p.to(F32))]

    if table is None:
        return fold_rows([row, query], _LANES, 1, step)[0].reduce() * scale * scale
    return fold_rows([row, query], _LANES, 1, step, F32)[0].reduce().to(F64)


def _power(gaps: Lanes, p: Lanes) -> Lanes:
    logarithm = gaps.view(I32, _LANES).to(F32).times_plus(2.0**-23, -127)
    logarithm = bent(logarithm, 0.438725, -0.239057, 0.082129).times_plus(p, 127)
    power = bent(logarithm.maximum(0).minimum(250), -0.306996, -0.065446, -0.013702)
    return (power * 2.0**23).to(I32).view(F32, _LANES)


def rough_error(width: int, p: float) -> float:
    """More than the relative error of the distance that `rough_power` implies, in float32."""
    return 1e-6 if p == 2 else 2e-4 + width * 1e-8
