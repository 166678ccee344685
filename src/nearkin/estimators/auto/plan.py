"""How much work a fit does. Past the bounds here, more rows add no learning or scoring."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.copies import turns
from nearkin.tables.examples import Examples
from nearkin.views.learned.training_points import MOST_OUTCOMES
from nearkin.views.mean_targets import MOST_INDICATORS

_FOLDS = 5
_TRAINING_ROWS = 16_000
_TRAINING_CELLS = 2**24
_SCORED_ROWS = 6_000
_SCORED_VOTES = 1_000_000
_SEARCHED_ROWS = 100_000
_SEARCHED_CELLS = 2**25
_ROWS_AT_FIRST_PACE = 1_000
_INDEX_CELLS = 80_000_000
_GUIDE_ROWS = 100_000
_GUIDE_CELLS = 2**24
_FEWEST_GUIDE_ROWS = 500
"""On fewer rows a guide adds nothing to the distances."""
_MOST_GUIDE_CLASSES = 10
_MOST_GUIDE_FEATURES = 4096
_MOST_SPACES, _FEWEST_SPACES, _ROWS_FOR_MOST_SPACES = 16, 8, 1_000
"""On more rows a view's fits differ less, and each costs more to search."""


@dataclass(frozen=True)
class Plan:
    n_folds: int
    n_fits: int
    """Views are learned without each of the first `n_fits` folds."""
    pace: float
    """A factor on the number of training steps."""
    training_rows: int
    counted_rows: int
    """The rows behind the means of rare categories, which need more than a view learns from."""
    scored_rows: int
    """In each fit."""
    searched_rows: int
    coordinates: int
    """How many the chosen spaces may have in all: each costs memory for every training row."""
    spaces: float
    """A view that has all the vote would keep this many of its fits: each costs a search."""
    guide_rows: int
    """0 for no guide."""
    guide_pace: float


def make_plan(examples: Examples, effort: float, guides: bool) -> Plan:
    n_rows, n_columns = len(examples), max(len(examples.levels), 1)
    n_folds = min(max(round(_FOLDS * effort**0.5), 2), n_rows)
    scored = min(_SCORED_ROWS * effort**0.5, max(_SCORED_VOTES / max(examples.n_classes, 1), 200))
    n_fits = min(max(round(scored * n_folds / n_rows), 1), n_folds)
    training_rows = max(min(int(_TRAINING_ROWS * effort**0.5), _TRAINING_CELLS // n_columns), 500)
    counted_rows = _TRAINING_CELLS // (n_columns + 2 * min(examples.n_classes, MOST_OUTCOMES))
    has_rare_categories = (examples.levels > MOST_INDICATORS).any()
    spaces = _MOST_SPACES * (_ROWS_FOR_MOST_SPACES / n_rows) ** 0.5
    return Plan(
        n_folds=n_folds,
        n_fits=n_fits,
        pace=(effort * float(np.clip(n_rows / _ROWS_AT_FIRST_PACE, 1, 25))) ** 0.5,
        training_rows=training_rows,
        counted_rows=max(counted_rows if has_rare_categories else 0, training_rows),
        scored_rows=int(np.ceil(scored / n_fits)),
        searched_rows=max(min(_SEARCHED_ROWS, _SEARCHED_CELLS // n_columns), 2000),
        coordinates=_INDEX_CELLS // n_rows,
        spaces=float(np.clip(spaces, _FEWEST_SPACES, _MOST_SPACES)) * max(effort, 1) ** 0.5,
        guide_rows=_guide_rows(examples, effort) if guides else 0,
        guide_pace=effort**0.5,
    )


def _guide_rows(examples: Examples, effort: float) -> int:
    n_features = max(np.clip(examples.levels, 1, MOST_INDICATORS).sum(), 1)
    if (
        len(examples) < _FEWEST_GUIDE_ROWS
        or examples.n_classes > _MOST_GUIDE_CLASSES
        or n_features > _MOST_GUIDE_FEATURES
    ):
        return 0
    return int(min(_GUIDE_ROWS * effort**0.5, _GUIDE_CELLS // n_features))


def even_sample(
    examples: Examples, rows: Ints, most: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """At most `most` of `rows`, and how many each stands for. Common classes are thinned first."""
    if len(rows) <= most:
        return rows, np.ones(len(rows))
    rows = rng.permutation(rows)
    classes = examples.targets[rows] if examples.n_classes else np.zeros(len(rows), np.int64)
    counts = np.bincount(classes)
    # A class's share of the sample goes with the square root of its size.
    kept = np.argsort(turns(classes) / np.sqrt(counts[classes]), kind="stable")[:most]
    kept = kept[np.argsort(rows[kept])]
    return rows[kept], counts[classes[kept]] / np.bincount(classes[kept])[classes[kept]]
