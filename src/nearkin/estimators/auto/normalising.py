"""The training rows in the form that the automatic model learns from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.crowds import Crowds, discounted
from nearkin.search import collapse
from nearkin.tables.copies import cell_keys, has_copied_rows, row_keys
from nearkin.tables.examples import Examples
from nearkin.tables.wild import WIDE_GAP, tame_targets
from nearkin.views.encodings import Encoding
from nearkin.views.scaling import mean_and_spread

_MOST_WILD = 3
"""More targets than this, far beyond the rest, are a kind of row and no mistake."""
_MOST_CROWDED = 0.05
"""So are crowds that make a larger share of the distinct rows."""
_WILD_MASS = 1e-6
_FARTHEST_TARGET = 1e9
_MOST_COPIES = 12
"""Further copies of a row say little about new rows."""


@dataclass(frozen=True, eq=False)
class NormalisedRows:
    given: Examples
    examples: Examples
    """With copies merged, and targets standardised or classes numbered as they first appear.
    Training magnifies rounding, so not even the order of a sum may follow the classes' names."""
    tamed: Examples
    """The same to learn from: with wild targets pulled in and made all but weightless, and with
    no row counted for very many copies."""
    class_weights: Floats | None
    merged_into: Ints
    """The row of `examples` for each given row."""
    codes: Ints
    """The class code in `examples` for each given code."""
    unit: tuple[float, float]
    """The mean and spread by which targets were standardised."""
    has_copies: bool
    """Whether rows with equal cells were made the groups of `examples`."""
    crowded: Bools
    """For each row, whether it has so many more copies than others that it would outvote them."""
    crowds: Crowds | None
    """Those rows, unless they were spread."""
    derived: tuple[Encoding, ...] = ()
    """What dates, texts and vectors add to every view."""

    @cached_property
    def voting_mass(self) -> Floats:
        return discounted(self.examples, self.crowds).mass

    @property
    def has_wild_targets(self) -> bool:
        return bool((self.tamed.targets != self.examples.targets).any())

    def as_given(self, rows: Ints, votes: np.ndarray) -> tuple[Ints, Floats]:
        """Votes on rows of `examples`, as votes on given rows in the given classes or units."""
        places = np.full(len(self.examples), -1)
        places[rows] = np.arange(len(rows))
        given_rows = np.flatnonzero(places[self.merged_into] >= 0)
        votes = votes[places[self.merged_into[given_rows]]]
        if self.given.n_classes:
            return given_rows, votes[:, self.codes]
        mean, spread = self.unit
        return given_rows, 2 * (mean / 2 + spread / 2 * votes)


def normalise_rows(
    given: Examples, class_weights: Floats | None, spread_crowds: bool = False
) -> NormalisedRows:
    """With `spread_crowds`, a crowd's copies stay separate rows, which every fold learns from."""
    if class_weights is None:
        codes, tamed = np.arange(0), tame_targets(given).targets
        if np.count_nonzero(tamed != given.targets) > _MOST_WILD:
            tamed = given.targets
        (mean,), (spread,) = mean_and_spread(tamed[:, None], given.mass)
        unit = float(mean), float(spread)
        targets, tamed = _standardised(given.targets, *unit), _standardised(tamed, *unit)
    else:
        codes, unit = given.class_ranks, (0.0, 1.0)
        class_weights = class_weights[np.argsort(codes)]
        targets = tamed = codes[given.targets]
    examples, kept, merged_into, crowded = _merge_copies(
        replace(given, targets=targets), spread_crowds
    )
    has_copies, crowds = not isinstance(kept, slice), None
    mass = np.where(tamed[kept] == examples.targets, 1.0, _WILD_MASS) * examples.mass
    if has_copies:
        assert examples.groups is not None
        groups = examples.groups - 1
        mass *= np.minimum(_MOST_COPIES / np.bincount(groups[merged_into])[groups], 1)
        if crowded.any() and not spread_crowds:
            usual = float(np.median(np.bincount(groups, examples.mass)))
            crowds = Crowds.of(examples.take(np.flatnonzero(crowded)), usual)
            mass = np.minimum(mass, discounted(examples, crowds).mass)
    learned = replace(examples, targets=tamed[kept], mass=mass)
    copies = has_copies, crowded, crowds
    return NormalisedRows(
        given, examples, learned, class_weights, merged_into, codes, unit, *copies
    )


def _crowded(groups: Ints, classes: Ints | None) -> Bools:
    """The few rows beyond a wide gap in the numbers of copies. Common answers to a survey leave no
    such gap. `groups` numbers the rows with equal cells."""
    counts = np.bincount(groups)
    few = max(_MOST_WILD, int(_MOST_CROWDED * len(counts)))
    upper = np.sort(counts)[(len(counts) - 1) // 2 :][-few - 1 :]
    leaps = upper[1:] > WIDE_GAP * upper[:-1]
    crowded = counts > upper[np.append(leaps, True).argmax()]
    if classes is not None and crowded.any():
        # Where most of a class's rows have so many copies, the class was oversampled.
        group, label = np.unique([groups, classes], axis=1)
        many = np.bincount(label, crowded[group])
        oversampled = many > np.maximum(np.bincount(label) / 2, _MOST_WILD)
        crowded[group[oversampled[label]]] = False
    return crowded[groups]


def _standardised(targets: Floats, mean: float, spread: float) -> Floats:
    if not spread > 1e-14 * abs(mean):
        return targets * 0.0
    with np.errstate(over="ignore"):
        return ((targets / 2 - mean / 2) / (spread / 2)).clip(-_FARTHEST_TARGET, _FARTHEST_TARGET)


def _merge_copies(
    examples: Examples, spread_crowds: bool
) -> tuple[Examples, Ints | slice, Ints, Bools]:
    """A row's copy would vouch for it from any view, and make the nearest row look infallible. So
    rows with equal cells become a group, within which those with equal targets are merged.

    Rows that are alike only because their columns are coarse are separate evidence, and stay. So
    do copies among groups or times that the user gave: the folds then meet them as the future will.
    """
    cells, targets = examples.cells, examples.targets
    if not examples.rows_are_related:
        comparable = np.fmin(cells, np.finfo(float).max)
        distinct, groups = collapse(comparable, None)
        lone_text = cells.shape[1] == 1 and examples.kind(0) == "text"
        table = examples.columns[0].contents_at(cells[:, 0]) if lone_text else cells
        if len(distinct) < len(cells) and has_copied_rows(
            table, row_keys(cells), cell_keys(targets), by_class=examples.n_classes > 0
        ):
            crowded = _crowded(groups, targets if examples.n_classes else None)
            if spread_crowds and crowded.any():
                comparable = np.column_stack([comparable, crowded * np.arange(len(cells))])
                groups = collapse(comparable, None)[1]
            kept, inverse = collapse(comparable, targets)
            mass = np.bincount(inverse, examples.mass).astype(np.float64)
            merged = replace(examples.take(kept), mass=mass, groups=groups[kept] + 1)
            return merged, kept, inverse, crowded[kept]
    return examples, slice(None), np.arange(len(cells)), np.zeros(len(cells), bool)
