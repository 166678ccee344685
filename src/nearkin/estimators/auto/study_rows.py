"""The training rows in the form that the automatic model learns from."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.search import collapse
from nearkin.tables.copies import cell_keys, has_copied_rows, row_keys
from nearkin.tables.examples import Examples
from nearkin.views.scaling import mean_and_spread, standardised


@dataclass(frozen=True, eq=False)
class StudyRows:
    given: Examples
    examples: Examples
    """With copies merged, and targets standardised or classes numbered as they first appear.
    Training magnifies rounding, so not even the order of a sum may follow the classes' names."""
    class_weights: Floats | None
    merged_into: Ints
    """The row of `examples` for each given row."""
    codes: Ints
    """The class code in `examples` for each given code."""

    def as_given(self, rows: Ints, votes: Floats) -> tuple[Ints, Floats]:
        """Votes on rows of `examples`, as votes on given rows in the given classes or units."""
        places = np.full(len(self.examples), -1)
        places[rows] = np.arange(len(rows))
        given_rows = np.flatnonzero(places[self.merged_into] >= 0)
        votes = votes[places[self.merged_into[given_rows]]]
        if self.given.n_classes:
            return given_rows, votes[:, self.codes]
        mean, spread = mean_and_spread(self.given.targets[:, None], self.given.mass)
        return given_rows, 2 * (mean / 2 + spread / 2 * votes)


def study_rows(given: Examples, class_weights: Floats | None) -> StudyRows:
    if class_weights is None:
        codes, targets = np.arange(0), standardised(given.targets, given.mass)
    else:
        codes, class_weights = given.class_ranks, class_weights[np.argsort(given.class_ranks)]
        targets = codes[given.targets]
    examples, merged_into = _merge_copies(replace(given, targets=targets))
    return StudyRows(given, examples, class_weights, merged_into, codes)


def _merge_copies(examples: Examples) -> tuple[Examples, Ints]:
    """A row's copy would vouch for it from any view, and make the nearest row look infallible.

    Rows that are alike only because their columns are coarse are separate evidence, and stay.
    """
    cells, targets = examples.cells, examples.targets
    first, inverse = collapse(np.fmin(cells, np.finfo(float).max), targets)
    if len(first) < len(cells) and has_copied_rows(cells, row_keys(cells), cell_keys(targets)):
        mass = np.bincount(inverse, examples.mass).astype(np.float64)
        return replace(examples.take(first), mass=mass), inverse
    return examples, np.arange(len(cells))
