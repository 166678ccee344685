"""The passes over a neighbourhood that every member makes."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.search.kernels.compiling import kernel
from nearkin.search.kernels.entries import TOLERANCE


@kernel
def fill_shares(mass: Floats, before: Floats, tied: Floats, k: float, out: Floats) -> None:
    for entry in range(len(out)):
        room = k - before[entry]
        out[entry] = mass[entry] * min(room / tied[entry], 1.0) if room >= TOLERANCE * k else 0.0


@kernel
def scale_runs(starts: Ints, weights: Floats, total: float, out: Floats) -> None:
    for query in range(len(starts) - 1):
        start, stop, found = np.uint64(starts[query]), np.uint64(starts[query + 1]), 0.0
        for entry in range(start, stop):
            found += weights[entry]
        for entry in range(start, stop):
            out[entry] = weights[entry] / found * total if found > 0 else 0.0


@kernel
def sum_runs(starts: Ints, values: Floats, out: Floats) -> None:
    for query in range(len(starts) - 1):
        total = 0.0
        for entry in range(np.uint64(starts[query]), np.uint64(starts[query + 1])):
            total += values[entry]
        out[query] = total
