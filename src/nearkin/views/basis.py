"""A basis turns cells into points: scaled numbers, flags for missing ones, encoded categories."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.examples import Examples
from nearkin.tables.new_values import NONE_NEW, NewValues, is_new
from nearkin.tables.wild import tame_targets
from nearkin.views.encodings import (
    Encoding,
    Lookup,
    Reading,
    check_view_size,
    fit_one_hot,
    vdm_table,
)
from nearkin.views.outside import Outside
from nearkin.views.scaling import Scaling, fit_scaling, mean_and_spread, medians
from nearkin.views.vectors import fit_whole_vector


@dataclass(frozen=True, eq=False)
class Basis:
    numbers: Ints
    """The columns of numbers and dates."""
    fills: Floats
    scaling: Scaling
    flagged: Ints
    """The columns of numbers that had missing cells in training."""
    encodings: tuple[Encoding, ...]

    @cached_property
    def sources(self) -> Ints:
        """The column behind each coordinate."""
        encoded = [np.full(encoding.width, encoding.column) for encoding in self.encodings]
        return np.concatenate([self.numbers, self.flagged, *encoded])

    @property
    def width(self) -> int:
        """At least 1: without a usable column, all rows lie at one point."""
        return max(len(self.sources), 1)

    @cached_property
    def unflagged(self) -> Ints:
        return np.setdiff1d(self.numbers, self.flagged, assume_unique=True)

    def encode(self, cells: Floats, new: NewValues = NONE_NEW) -> Floats:
        numbers = cells.take(self.numbers, axis=1)
        np.copyto(numbers, self.fills, where=np.isnan(numbers))
        scaled = self.scaling.apply(numbers)
        if len(self.numbers) == self.width:
            return scaled
        points = np.zeros((len(cells), self.width))
        start = len(self.numbers) + len(self.flagged)
        points[:, : len(self.numbers)] = scaled
        points[:, len(self.numbers) : start] = np.isnan(cells[:, self.flagged])
        for encoding in self.encodings:
            own, out = cells[:, encoding.column], points[:, start : start + encoding.width]
            if isinstance(encoding, Outside):
                encoding.fill(cells, out, new)
            else:
                encoding.fill(cells, out)
            if isinstance(encoding, Reading) and (rows := is_new(own)).any():
                out[rows] = new.coordinates(own[rows], encoding.read)
            start += encoding.width
        return points


def fit_basis(
    examples: Examples,
    *,
    scale: str | None = "standard",
    encode: str = "vdm",
    columns: Sequence[int] | Ints | None = None,
) -> Basis:
    """Learn a basis for `columns` (all by default)."""
    chosen = np.arange(len(examples.levels)) if columns is None else np.asarray(columns, np.int64)
    numeric = chosen[examples.levels[chosen] == 0]
    numbers = examples.cells.take(numeric, axis=1)
    missing = np.isnan(numbers)
    fills = medians(numbers, examples.mass)
    np.copyto(numbers, fills, where=missing)
    categorical = chosen[examples.levels[chosen] > 0].tolist()
    encodings = tuple(_fit_encoding(examples, column, encode, scale) for column in categorical)
    scaling = fit_scaling(numbers, examples.mass, scale)
    basis = Basis(numeric, fills, scaling, numeric[missing.any(axis=0)], encodings)
    check_view_size(len(examples), basis.width)
    return basis


def _fit_encoding(examples: Examples, column: int, encode: str, scale: str | None) -> Encoding:
    if examples.kind(column) == "vector":
        return fit_whole_vector(examples, column, scale)
    if encode == "onehot":
        return fit_one_hot(examples, column)
    return _fit_vdm(examples, column, scale)


def _fit_vdm(examples: Examples, column: int, scale: str | None) -> Lookup:
    examples = tame_targets(examples)
    table = vdm_table(examples, column)
    if not examples.n_classes:
        # The target's units must not decide how much a category counts beside the numbers.
        targets = examples.targets[:, None]
        ranged = scale in ("minmax", "rank")
        unit = np.ptp(targets) if ranged else mean_and_spread(targets, examples.mass)[1][0]
        table = (table - examples.prior) / (unit if np.ptp(targets) else np.inf)
    return Lookup(int(column), table)
