"""Figures on the combined values of several columns."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Combinations:
    """For each of some sets of columns, the figures of the training rows that equal a row there."""

    exact: Ints
    rounded: Ints
    edges: Floats
    """Rounded columns × the edges of their bins."""
    factors: Ints
    """Exact and then rounded columns × sets: what each is multiplied by in a key, or 0."""
    keys: Ints
    """Sorted: those that training had, in any set."""
    table: Floats
    """A row for each key. Any other gets zeros."""

    @property
    def column(self) -> int:
        return int(self.exact[0] if len(self.exact) else self.rounded[0])

    @property
    def width(self) -> int:
        return self.factors.shape[1] * self.table.shape[1]

    def codes(self, cells: Floats) -> Ints:
        """Rows × columns. Model files hold keys made of these, so they must never change."""
        bins = (cells[:, self.rounded, None] > self.edges).sum(axis=2)
        values = np.hstack([cells[:, self.exact], bins])
        bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.int64)
        return (bits ^ (bits >> 32)) + 1

    def fill(self, cells: Floats, out: Floats) -> None:
        out[:] = look_up(self.keys, self.table, self.codes(cells) @ self.factors)


def look_up(known: Ints, table: Floats, keys: Ints) -> Floats:
    """The table's row for each of a row's keys, side by side, or zeros for an unknown one."""
    places = np.minimum(known.searchsorted(keys), len(known) - 1)
    figures = table[places] * (known[places] == keys)[..., None]
    return figures.reshape(len(keys), keys.shape[1] * table.shape[1])
