"""Each category's mean outcome, and the same without a row's own fold."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints

MOST_INDICATORS = 24
"""A column with more categories has indicators for its commonest only, and mean targets for all."""
INNER_FOLDS = 10


@dataclass(frozen=True, eq=False)
class MeanTargets:
    """A row's label is part of its category's mean, which would make any column of rare categories
    look decisive. Whatever learns from a row must therefore take its means from other rows."""

    outcomes: Floats
    """Rows × centred columns."""
    mass: Floats
    folds: Ints

    def means(self, codes: Ints, size: int, pull: float) -> tuple[Floats, Floats]:
        """The mean of each category, and each row's had its fold been absent. Both are pulled to
        zero by `pull` units of mass."""
        weighted = np.column_stack([self.outcomes * self.mass[:, None], self.mass])
        totals = category_sums(codes, weighted, size)
        held_out = np.empty(self.outcomes.shape)
        for fold in range(self.folds.max() + 1):
            rows = np.flatnonzero(self.folds == fold)
            mine = codes[rows]
            rest = totals[mine] - category_sums(mine, weighted[rows], size)[mine]
            held_out[rows] = rest[:, :-1] / (rest[:, -1:] + pull)
        return totals[:, :-1] / (totals[:, -1:] + pull), held_out


def category_sums(codes: Ints, values: Floats, size: int = 0) -> Floats:
    return np.column_stack([np.bincount(codes, column, size) for column in values.T])
