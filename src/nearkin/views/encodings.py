"""Categories as coordinates. A missing category is a category, and an unseen one is neutral."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError
from nearkin.limits import MAX_VIEW_CELLS
from nearkin.tables.columns import Column
from nearkin.tables.examples import Examples, category_codes
from nearkin.views.calendar import Cycle, DateGap
from nearkin.views.combined import Combinations
from nearkin.views.content import Content
from nearkin.views.outside import Outside
from nearkin.views.spelling import Spelling
from nearkin.views.vectors import WholeVector

ENCODINGS = ("vdm", "onehot")


@dataclass(frozen=True, eq=False)
class Lookup:
    """A row of coordinates for each level, then one for missing, then one for unseen."""

    column: int
    table: Floats

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def fill(self, cells: Floats, out: Floats) -> None:
        out[:] = self.table[category_codes(cells[:, self.column], len(self.table) - 2)]


@dataclass(frozen=True, eq=False)
class OneHot:
    column: int
    slots: Ints
    """The coordinate of each level, of missing and of unseen; -1 for none."""

    @property
    def width(self) -> int:
        return int(self.slots.max()) + 1

    def fill(self, cells: Floats, out: Floats) -> None:
        slots = self.slots[category_codes(cells[:, self.column], len(self.slots) - 2)]
        out[:] = slots[:, None] == np.arange(self.width)


Reading = WholeVector | Content | Spelling
"""These can `read` a value that training did not have."""
Encoding = Lookup | OneHot | Cycle | DateGap | Combinations | Outside | Reading


def fit_one_hot(examples: Examples, column: int) -> OneHot:
    seen = examples.level_mass(column) > 0
    return OneHot(int(column), np.where(seen, np.cumsum(seen) - 1, -1))


def with_levels(encoding: Encoding, columns: Sequence[Column]) -> Encoding:
    """For a column that has gained levels since, each of which stands where it did as a query."""
    column: Any = columns[encoding.column]
    if isinstance(encoding, WholeVector):
        return replace(encoding, source=column)
    if isinstance(encoding, Outside):
        return replace(encoding, used=tuple(columns))
    if isinstance(encoding, Cycle | DateGap | Combinations):
        return encoding
    name = "slots" if isinstance(encoding, OneHot) else "table"
    rows = getattr(encoding, name)
    if not len(added := np.arange(len(rows) - 2, len(column.levels))):
        return encoding
    more = encoding.read(column.contents_at(added)) if isinstance(encoding, Reading) else rows[-1]
    grown: Any = {name: np.insert(rows, np.full(len(added), added[0]), more, axis=0)}
    return replace(encoding, **grown)


def vdm_table(examples: Examples, column: int, smoothing: float = 1.0) -> Floats:
    """P(class | category), or the mean target, pulled to the prior by `smoothing` rows' mass."""
    size, width = int(examples.levels[column]) + 2, max(examples.n_classes, 1)
    check_view_size(size, width)
    codes = examples.codes(column)
    if examples.n_classes:
        sums = np.bincount(codes * width + examples.targets, examples.mass, size * width)
    else:
        sums = np.bincount(codes, examples.mass * examples.targets, size)
    counts = examples.level_mass(column)[:, None]
    pull = np.where(counts > 0, smoothing, 1.0)
    return (sums.reshape(size, width) + pull * examples.prior) / (counts + pull)


def check_view_size(rows: int, coordinates: int) -> None:
    if rows * coordinates > MAX_VIEW_CELLS:
        raise InputError(
            f"Encoding this table takes {rows:,} × {coordinates:,} numbers; the limit is "
            f"{MAX_VIEW_CELLS:,}. Try the other `encode`, or fewer rows, categories or classes."
        )
