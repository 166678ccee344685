"""The training rows in the form that the automatic model learns from."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.search import collapse
from nearkin.tables.copies import cell_keys, has_copied_rows, row_keys
from nearkin.tables.examples import Examples
from nearkin.views.scaling import mean_and_spread

_MOST_WILD, _ROWS_PER_WILD = 3, 30
_WILD_GAP = 6.0
"""A wild target lies this many times as far from the median as the farthest of the others."""
_FARTHEST_TARGET = 1e9


@dataclass(frozen=True, eq=False)
class NormalisedRows:
    given: Examples
    examples: Examples
    """With copies merged, and targets standardised or classes numbered as they first appear.
    Training magnifies rounding, so not even the order of a sum may follow the classes' names."""
    tamed: Examples
    """The same with wild targets pulled in: for learning from, where `examples` are for voting."""
    class_weights: Floats | None
    merged_into: Ints
    """The row of `examples` for each given row."""
    codes: Ints
    """The class code in `examples` for each given code."""
    unit: tuple[float, float]
    """The mean and spread by which targets were standardised."""
    has_copies: bool
    """Whether rows with equal cells were made the groups of `examples`."""

    def as_given(self, rows: Ints, votes: Floats) -> tuple[Ints, Floats]:
        """Votes on rows of `examples`, as votes on given rows in the given classes or units."""
        places = np.full(len(self.examples), -1)
        places[rows] = np.arange(len(rows))
        given_rows = np.flatnonzero(places[self.merged_into] >= 0)
        votes = votes[places[self.merged_into[given_rows]]]
        if self.given.n_classes:
            return given_rows, votes[:, self.codes]
        mean, spread = self.unit
        return given_rows, 2 * (mean / 2 + spread / 2 * votes)


def normalise_rows(given: Examples, class_weights: Floats | None) -> NormalisedRows:
    if class_weights is None:
        codes, tamed = np.arange(0), _tamed(given.targets)
        (mean,), (spread,) = mean_and_spread(tamed[:, None], given.mass)
        unit = float(mean), float(spread)
        targets, tamed = _standardised(given.targets, *unit), _standardised(tamed, *unit)
    else:
        first = np.full(given.n_classes, len(given))
        np.minimum.at(first, given.targets, np.arange(len(given)))
        order = np.argsort(first, kind="stable")
        codes, class_weights, unit = np.argsort(order), class_weights[order], (0.0, 1.0)
        targets = tamed = codes[given.targets]
    examples, kept, merged_into = _merge_copies(replace(given, targets=targets))
    has_copies = are_independent(given) and not are_independent(examples)
    learned = replace(examples, targets=tamed[kept])
    return NormalisedRows(
        given, examples, learned, class_weights, merged_into, codes, unit, has_copies
    )


def are_independent(examples: Examples) -> bool:
    return examples.groups is None and examples.time is None


def _standardised(targets: Floats, mean: float, spread: float) -> Floats:
    if not spread > 1e-14 * abs(mean):
        return targets * 0.0
    with np.errstate(over="ignore"):
        return ((targets / 2 - mean / 2) / (spread / 2)).clip(-_FARTHEST_TARGET, _FARTHEST_TARGET)


def _tamed(targets: Floats) -> Floats:
    """A few targets far beyond all others are pulled in. A long tail has no such gap, and stays."""
    most = min(_MOST_WILD, len(targets) // _ROWS_PER_WILD)
    gaps = np.abs(targets / 16 - np.quantile(targets, 0.5, method="lower") / 16)
    farthest = np.sort(gaps)[::-1][: most + 1]
    breaks = np.flatnonzero((farthest[:-1] > _WILD_GAP * farthest[1:]) & (farthest[1:] > 0))
    if not len(breaks):
        return targets
    usual = targets[gaps <= farthest[breaks[-1] + 1]]
    return targets.clip(usual.min(), usual.max())


def _merge_copies(examples: Examples) -> tuple[Examples, Ints | slice, Ints]:
    """A row's copy would vouch for it from any view, and make the nearest row look infallible. So
    rows with equal cells become a group, within which those with equal targets are merged.

    Rows that are alike only because their columns are coarse are separate evidence, and stay. So
    do copies among groups or times that the user gave: the folds then meet them as the future will.
    """
    cells, targets = examples.cells, examples.targets
    if are_independent(examples):
        comparable = np.fmin(cells, np.finfo(float).max)
        distinct, groups = collapse(comparable, None)
        if len(distinct) < len(cells) and has_copied_rows(cells, row_keys(cells), cell_keys(targets)):
            kept, inverse = collapse(comparable, targets)
            mass = np.bincount(inverse, examples.mass).astype(np.float64)
            return replace(examples.take(kept), mass=mass, groups=groups[kept]), kept, inverse
    return examples, slice(None), np.arange(len(cells))
