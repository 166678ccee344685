"""The scores of small networks."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.jit.compiling import inlined, kernel
from nearkin.numerics.checks import require, require_below
from nearkin.numerics.projection import product
from nearkin.numerics.trees import BLOCK_ROWS
from nearkin.search.threads import spans

SOFT_LIMIT = 3.0


@dataclass(frozen=True, eq=False)
class Ramps:
    """Piecewise-linear encodings of some features, which let a network follow sharp bends."""

    sources: Ints
    starts: Singles
    slopes: Singles

    def __post_init__(self) -> None:
        require(np.int64, (self.sources.size,), self.sources)
        require(np.float32, self.sources.shape, self.starts, self.slopes)

    def inputs(self, features: Singles, rows: Ints) -> Singles:
        require_below(self.sources, features.shape[1])
        require_below(rows, len(features))
        out = np.empty((len(rows), features.shape[1] + len(self.sources)), np.float32)
        expand(features, rows, self.sources, self.starts, self.slopes, out)
        return out


@dataclass(frozen=True, eq=False)
class Networks:
    """A sum of networks with two layers of rectified units.

    Each layer is networks × (inputs, then a row of offsets) × outputs.
    """

    ramps: Ramps
    first: Singles
    second: Singles
    last: Singles
    direct: Singles | None = None
    """Inputs × outputs: what each input adds by itself, past all the layers."""

    def add_scores(self, features: Singles, scores: Floats) -> None:
        count, _, width = self.first.shape
        n_inputs = features.shape[1] + len(self.ramps.sources)
        require(np.float32, (count, n_inputs + 1, width), self.first)
        require(np.float32, (count, width + 1, width), self.second)
        require(np.float32, (count, width + 1, scores.shape[1]), self.last)
        shape = n_inputs, scores.shape[1]
        direct = np.zeros(shape, np.float32) if self.direct is None else self.direct
        require(np.float32, shape, direct)
        layers = list(map(np.ascontiguousarray, (self.first, self.second, self.last, direct)))
        for rows in spans(len(scores), BLOCK_ROWS):
            inputs = self.ramps.inputs(features, np.arange(rows.start, rows.stop))
            units = np.empty((2, len(inputs), width), np.float32)
            run_networks(inputs, *layers, units, scores[rows])

    def skipping(self, at: int, count: int) -> "Networks":
        """For features among which `count` more were inserted."""
        sources = self.ramps.sources + count * (self.ramps.sources >= at)
        first = np.insert(self.first, [at] * count, 0, axis=1)
        direct = None if self.direct is None else np.insert(self.direct, [at] * count, 0, axis=0)
        return replace(self, ramps=replace(self.ramps, sources=sources), first=first, direct=direct)

    def times(self, factor: float) -> "Networks":
        direct = None if self.direct is None else self.direct * factor
        return replace(self, last=self.last * factor, direct=direct)


@kernel
def expand(
    features: Singles, rows: Ints, sources: Ints, starts: Singles, slopes: Singles, out: Singles
) -> None:
    """Each feature, softly limited, and then ramps that rise from 0 to 1 along some of them."""
    width, one = features.shape[1], np.float32(1)
    for at in range(len(rows)):
        row, ramps = features[rows[at]], out[at, width:]
        for j in range(width):
            share = row[j] * np.float32(1 / SOFT_LIMIT)
            out[at, j] = row[j] / np.sqrt(one + share * share)
        for j in range(len(sources)):
            rise = (row[np.uint64(sources[j])] - starts[j]) * slopes[j]
            ramps[j] = min(max(rise, np.float32(0)), one)


@inlined
def _rectified_layer(inputs: Singles, weights: Singles, out: Singles) -> None:
    """The last row of `weights` holds the offsets."""
    product(inputs, weights, weights[-1], out)
    for row in range(len(inputs)):
        for unit in range(out.shape[1]):
            out[row, unit] = max(out[row, unit], np.float32(0))


@kernel
def run_networks(
    inputs: Singles,
    first: Singles,
    second: Singles,
    last: Singles,
    direct: Singles,
    units: Singles,
    scores: Floats,
) -> None:
    """Add each network's outputs to `scores` (rows × outputs). `units` is 2 × rows × width."""
    width = units.shape[2]
    for row in range(len(inputs)):
        for output in range(scores.shape[1]):
            total = 0.0
            for j in range(len(direct)):
                total += inputs[row, j] * direct[j, output]
            scores[row, output] += total
    for network in range(len(first)):
        _rectified_layer(inputs, first[network], units[0])
        _rectified_layer(units[0], second[network], units[1])
        for output in range(scores.shape[1]):
            for row in range(len(inputs)):
                total = np.float64(last[network, width, output])
                for unit in range(width):
                    total += units[1, row, unit] * last[network, unit, output]
                scores[row, output] += total
