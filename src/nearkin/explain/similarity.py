"""The columns in which a row is like, and unlike, the rows that are listed for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.tables.new_values import NONE_NEW, NewValues
from nearkin.tables.texts import TextColumn
from nearkin.tables.vectors import VectorColumn
from nearkin.views.calendar import Cycle

# Two numbers this many standard deviations apart differ as much as two categories do.
_FULL_DIFFERENCE = 2.0
_SLIGHT = 0.01
ALIKE, UNALIKE = 0.25, 0.65


@dataclass(frozen=True, eq=False)
class ColumnSimilarity:
    """Mean differences from 0 (the same) to 1, with an entry for each column of cells."""

    to_supporters: Floats
    to_others: Floats
    """To typical rows of other classes; for regression, to typical rows."""
    influence: Floats
    """How much the model attends to the column; 0 if not at all."""

    @cached_property
    def like(self) -> Ints:
        """The most telling first: it says little to share a value that nearly all rows have."""
        telling = self.to_others - self.to_supporters
        return self._ranked(telling, (self.to_supporters <= ALIKE) & (telling > 0))

    @cached_property
    def unlike(self) -> Ints:
        return self._ranked(self.to_supporters, self.to_supporters >= UNALIKE)

    def _ranked(self, scores: Floats, eligible: Bools) -> Ints:
        columns = np.flatnonzero(eligible & (self.influence > 0))
        return columns[np.argsort(-(scores * self.influence)[columns], kind="stable")]


def differences(
    query: Floats,
    cells: Floats,
    spreads: Floats,
    contents: Iterable[tuple[int, TextColumn | VectorColumn]] = (),
    cycles: Sequence[Cycle] = (),
    new: NewValues = NONE_NEW,
) -> Floats:
    """Rows × columns, from 0 to 1. A missing cell is like only another missing cell. Dates differ
    by the mean of how far apart they are in time and on each of their `cycles`. `contents` are
    the columns of texts and vectors, with their places."""
    with np.errstate(all="ignore"):
        apart = np.fmin(np.abs(cells - query) / (_FULL_DIFFERENCE * spreads), 1.0)
    for j in {cycle.column for cycle in cycles if not np.isnan(query[cycle.column])}:
        present = ~np.isnan(cells[:, j])
        around = [c.differences(query[j], cells[present, j]) for c in cycles if c.column == j]
        apart[present, j] = np.mean([apart[present, j], *around], axis=0)
    for j, column in contents:
        if not np.isnan(query[j]):
            present = ~np.isnan(cells[:, j])
            measured = column.differences(query[j], cells[present, j], new)
            apart[present, j] = np.maximum(measured, _SLIGHT)
    same = (cells == query) | (np.isnan(cells) & np.isnan(query))
    return np.where(same, 0.0, np.fmin(apart, 1.0))
