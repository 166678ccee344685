"""The passes over a neighbourhood that every member makes."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import kernel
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
def fill_decays(
    starts: Ints, distances: Floats, bandwidth: float, most: float, out: Floats
) -> None:
    for query in range(len(starts) - 1):
        start, stop = np.uint64(starts[query]), np.uint64(starts[query + 1])
        run, written = distances[start:stop], out[start:stop]
        nearest = run[0] if len(run) else 0.0
        for entry in range(len(run)):
            gap = run[entry] - nearest
            written[entry] = (most if gap > most else gap) / -bandwidth


@kernel
def sum_classes(queries: Ints, classes: Ints, values: Floats, out: Floats) -> bool:
    """Add the values to `out`. Return False on meeting a class that it has no column for."""
    for entry in range(len(values)):
        if not 0 <= classes[entry] < out.shape[1]:
            return False
        out[np.uint64(queries[entry]), np.uint64(classes[entry])] += values[entry]
    return True


@kernel
def sum_runs(starts: Ints, values: Floats, out: Floats) -> None:
    for query in range(len(starts) - 1):
        total = 0.0
        for entry in range(np.uint64(starts[query]), np.uint64(starts[query + 1])):
            total += values[entry]
        out[query] = total
