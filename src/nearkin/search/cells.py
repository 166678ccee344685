"""Rows turned onto their principal axes, gathered into cells by k-means, and coded as bytes.

Rows that float32 cannot hold raise FloatingPointError.
"""

import math
from itertools import pairwise

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.jit.target import WORDS_A_STEP
from nearkin.search.boundary import frozen, place
from nearkin.search.engine import aligned_codes, scattered
from nearkin.search.kernels.distances import Cells, Metric
from nearkin.search.kernels.meeting import CODE_WORDS, SHIFT, TILE, JoinCell, MeetingPlan
from nearkin.search.kernels.screening import PANEL, Codes
from nearkin.search.threads import map_threads, spans

# A stage ends where the axes so far hold these shares of the variance, if many columns remain.
_STAGE_SHARES, _LEAST_SPARED = (0.75, 0.85, 0.95), 64
# The columns of all stages but the last are held twice, so memory limits their share.
_MOST_TILED = 5 / 8
_UNMET = int(np.float32(1e38).view(np.int32)) << 32
_strictly = np.errstate(all="raise", under="ignore")


class Axes:
    """Coordinates in which the first columns hold most of a distance."""

    @_strictly
    def __init__(self, sample: Cells, metric: Metric, k: int, n_keys: int) -> None:
        self._metric, self._n_keys = metric, n_keys
        sample = place(frozen(sample), metric)
        # Rounding grows with the distance from here, so a few wild rows must not move it.
        self._centre, width = np.median(sample, axis=0), sample.shape[1]
        self._unit = np.abs(sample - self._centre).max()
        sample = (sample - self._centre) / self._unit
        variances, axes = np.linalg.eigh(-(sample.T @ sample))
        cuts = np.searchsorted(variances.cumsum() / variances.sum(), _STAGE_SHARES) // PANEL + 1
        latest = min(width - _LEAST_SPARED, width * _MOST_TILED)
        ends = [*np.unique(cuts[cuts * PANEL <= latest]) * PANEL, width]
        # Within a stage the axes are mixed again, so that one size of step suits all of them.
        rng = np.random.default_rng(0)
        for start, stop in pairwise([0, *ends]):
            axes[:, start:stop] @= np.linalg.qr(rng.normal(size=(stop - start,) * 2))[0]
        self._axes = np.pad(axes, ((0, 0), (0, -width % PANEL)))
        stages = -(-np.array([0, *ends]) // (4 * WORDS_A_STEP)) * WORDS_A_STEP
        # Four times the error of a float32 distance, relative to it and to a row's length.
        stretch = np.float32(1 + (width + PANEL) * 2.0**-21)
        self.plan = MeetingPlan(stages, k, stretch)

    @_strictly
    def cells(self, rows: Cells, names: Ints, n_jobs: int | None) -> list[JoinCell]:
        """Any division would give the same neighbours. Tight cells give them sooner."""
        size = 3 * math.isqrt(len(names))
        sample = self._centred(rows[names[scattered(len(names), 32 * len(names) // size)]])
        centres = sample[: len(names) // size].astype(np.float32)

        @_strictly
        def nearest(points: Floats) -> Ints:
            scores = points.astype(np.float32) @ centres.T
            scores -= np.vecdot(centres, centres) / 2
            return scores.argmax(axis=1)

        for _ in range(3):
            means = [sample[members].mean(axis=0) for members in _groups(nearest(sample))]
            centres = np.array(means, np.float32)
        blocks = [names[some] for some in spans(len(names), 256)]
        labels = map_threads(lambda some: nearest(self._centred(rows[some])), blocks, n_jobs)
        parts = [
            names[part]
            for members in _groups(np.concatenate(labels))
            for part in np.array_split(members, len(members) // (3 * size) + 1)
        ]
        # Earlier cells visit later ones, and each visitor has to be coded afresh.
        parts.sort(key=len)
        return map_threads(lambda part: self._cell(rows[part], part), parts, n_jobs)

    @_strictly
    def _centred(self, rows: Cells) -> Floats:
        gaps = (place(frozen(rows), self._metric) if self._metric.cosine else rows) - self._centre
        return np.divide(gaps, self._unit, out=gaps)

    @_strictly
    def _cell(self, rows: Cells, names: Ints) -> JoinCell:
        stages = self.plan.stages
        turned = (self._centred(rows) @ self._axes).astype(np.float32)
        centre = turned.mean(axis=0)
        # Central rows are the likeliest neighbours, so meeting them first shrinks radii soonest.
        steps = (turned - centre)[:, : 4 * stages[-1]]
        order = np.vecdot(steps, steps).argsort()
        points = aligned_codes(turned.shape).view(np.float32)
        points[:], steps, names = turned[order], steps[order], names[order]
        # This overflows wherever a squared distance could come near that of an empty place.
        lengths = np.sqrt(np.vecdot(points, points) * 1e4) / 100
        noise = 1e-14 + (1e-13 if self._metric.cosine else 1e-322) / self._unit
        margins = (2 * (self.plan.stretch - 1) * lengths + noise).astype(np.float32)
        scale = np.float32((SHIFT - 1) / (1.25 * np.median(np.abs(steps[::8]).max(axis=1)) + 1e-12))
        steps = (steps * scale).clip(1 - SHIFT, SHIFT - 1)
        codes = np.rint(steps)
        blurs = np.sqrt(_squares_by_stage(steps - codes, stages).max(axis=0))
        tiles, whole = _packed(codes, stages)
        keys = np.full((len(rows), self._n_keys), _UNMET)
        radii = np.full(len(tiles) * TILE, 1e19, np.float32)
        return JoinCell(points, names, centre, scale, tiles, whole, blurs, keys, radii, margins)


def _packed(codes: Singles, stages: Ints) -> tuple[Codes, Codes]:
    """A cell's `tiles` and `codes`."""
    packed = (codes + SHIFT).astype(np.uint8).view(np.int32)
    (n_rows, n_words), n_tiled = packed.shape, stages[max(len(stages) - 2, 1)]
    words = np.zeros((n_rows + -n_rows % TILE, n_tiled + len(stages) - 1), np.int32)
    words[:n_rows, :n_tiled] = packed[:, :n_tiled]
    norms = _squares_by_stage(codes, stages)
    words[:n_rows, n_tiled:] = norms[:, ::-1] / 2.000_5  # Never rounded up.
    words[n_rows:, n_tiled:] = 2**30  # No radius reaches the padding.
    tiles = aligned_codes((len(words) // TILE, words.shape[1], TILE))
    tiles[:] = words.reshape(len(tiles), TILE, -1).mT
    whole = aligned_codes((n_rows, (n_words + -n_words % CODE_WORDS) * (n_tiled < n_words)))
    whole[:, :n_words] = packed[:, : whole.shape[1]]  # The padding meets only visitors' zeros.
    return tiles, whole


def _squares_by_stage(rows: Singles, stages: Ints) -> Floats:
    parts = np.split(rows, 4 * stages[1:-1], axis=1)
    return np.cumsum([np.vecdot(part, part) for part in parts], axis=0, dtype=np.float64).T


def _groups(labels: Ints) -> list[Ints]:
    order = labels.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
