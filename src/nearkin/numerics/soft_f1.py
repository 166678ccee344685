"""A smooth macro F1 of one vote joined by each of many others, in float32."""

import numpy as np

from nearkin.arrays import Floats, Singles
from nearkin.errors import InputError
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import F32, Builder, Lanes, Memory, constant, fold, types, vectorised
from nearkin.search.boundary import frozen

ROW_LANES = 16
_FLOOR = np.float32(1e-4)  # keeps the powers clear of denormals, which are slow


class SoftF1:
    """Macro F1 with q = p⁴ / Σp⁴ in place of the winner: the mean of 2Σqy / (Σq² + Σy).

    F1 itself moves in steps, and a greedy search chases the few rows that tip it. This also
    rewards wider margins. `truth` and every vote p are classes × rows, and sums are by mass.
    """

    def __init__(self, truth: Singles, mass: Singles) -> None:
        self._shape = truth.shape
        self._roots = np.sqrt(mass, dtype=np.float32)
        padding = (0, 0), (0, -len(mass) % ROW_LANES)
        self._truth = np.pad(truth * self._roots, padding).astype(np.float32, order="C")
        self._class_mass = np.vecdot(truth, mass, dtype=np.float64)

    def __call__(self, votes: Singles, part: float, base: Singles) -> Floats:
        """The score of `base + part * vote`, for each of `votes`."""
        if not votes.shape[1:] == base.shape == self._shape:
            raise InputError("The votes and the truth must cover the same classes and rows.")
        given = frozen(votes, np.float32), np.float32(part), frozen(base, np.float32)
        work = np.zeros_like(self._truth), np.zeros_like(self._truth[0])
        scores = np.empty(len(votes))
        fill_soft_f1(*given, self._truth, self._roots, self._class_mass, *work, scores)
        return scores


@kernel
def fill_soft_f1(
    votes: Singles,
    part: np.float32,
    base: Singles,
    truth: Singles,
    roots: Singles,
    class_mass: Floats,
    powers: Singles,
    scales: Singles,
    scores: Floats,
) -> None:
    """`truth`, `powers` and `scales` are padded with zeros to whole ROW_LANES of rows.

    `roots` are the square roots of the rows' masses, by which `truth` is already multiplied.
    """
    n_classes, n_rows = base.shape
    for entry in range(len(votes)):
        _sharpen(votes[entry], part, base, powers, scales)
        for row in range(n_rows):
            scales[row] = roots[row] / scales[row]
        total = 0.0
        for label in range(n_classes):
            hits = _scaled_dot(powers[label], scales, truth[label])
            total += 2 * hits / (_scaled_square(powers[label], scales) + class_mass[label])
        scores[entry] = total / n_classes


@inlined
def _sharpen(
    vote: Singles, part: np.float32, base: Singles, powers: Singles, sums: Singles
) -> None:
    n_classes, n_rows = base.shape
    for row in range(n_rows):
        sums[row] = 0
    for label in range(n_classes):
        for row in range(n_rows):
            share = base[label, row] + part * vote[label, row] + _FLOOR
            power = (share * share) * (share * share)
            powers[label, row] = power
            sums[row] += power


@vectorised(types.float32)
def _scaled_dot(builder: Builder, values: Memory, scales: Memory, others: Memory) -> Lanes:
    def step(row: Lanes, total: Lanes) -> list[Lanes]:
        value, scale, other = (array.load(row, ROW_LANES) for array in (values, scales, others))
        return [total + value * scale * other]

    return fold(scales.shape[0], ROW_LANES, [constant(builder, F32, 0, ROW_LANES)], step)[
        0
    ].reduce()


@vectorised(types.float32)
def _scaled_square(builder: Builder, values: Memory, scales: Memory) -> Lanes:
    def step(row: Lanes, total: Lanes) -> list[Lanes]:
        scaled = values.load(row, ROW_LANES) * scales.load(row, ROW_LANES)
        return [total + scaled * scaled]

    return fold(scales.shape[0], ROW_LANES, [constant(builder, F32, 0, ROW_LANES)], step)[
        0
    ].reduce()
