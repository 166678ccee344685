"""Training rows pooled by score, so that a band of thousands is a few dozen points."""

import heapq

import numpy as np

from nearkin.arrays import Floats

_SMALLEST_SPREAD = 1e-7


def choose_sites(scores: Floats, most: int) -> Floats:
    """The means of cells that are halved, widest and fullest first, across their longest axis.

    Quantiles would pool a long tail into one site, and even steps the crowd.
    """
    cells, queue = [scores], [(-_need(scores), 0)]
    while len(cells) < most and queue[0][0] < 0:
        at = heapq.heappop(queue)[1]
        centred = cells[at] - cells[at].mean(axis=0)
        above = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
        cells.append(cells[at][above])
        cells[at] = cells[at][~above]
        for changed in (at, len(cells) - 1):
            heapq.heappush(queue, (-_need(cells[changed]), changed))
    return np.array([cell.mean(axis=0) for cell in cells])


def _need(cell: Floats) -> float:
    spread = float(np.sqrt(cell.var(axis=0).sum()))
    return len(cell) * spread if spread > _SMALLEST_SPREAD else 0.0
