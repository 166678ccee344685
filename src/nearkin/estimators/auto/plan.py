"""How much work a fit does. Past the bounds here, more rows add no learning or scoring."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.copies import turns
from nearkin.tables.examples import Examples
from nearkin.views.guides.features import MOST_ENCODED_CLASSES
from nearkin.views.guides.task import Task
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
_GUIDE_CELLS = 80_000_000
_CELLS_A_CLASS = 12
"""A guide holds several scores for each row and class, in double precision."""
_SIZE_FOR_MOST_FOLDS, _UNITS_FOR_MORE_FOLDS = 3_000, 500
_MOST_SPACES, _FEWEST_SPACES, _ROWS_FOR_MOST_SPACES = 16, 8, 1_000
"""On more rows a view's fits differ less, and each costs more to search."""


@dataclass(frozen=True)
class FitPlan:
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


def make_plan(examples: Examples, effort: float, guides: bool) -> FitPlan:
    n_rows, n_columns = len(examples), max(len(examples.levels), 1)
    n_folds = min(max(round(_FOLDS * effort**0.5), 2), n_rows)
    scored = min(_SCORED_ROWS * effort**0.5, max(_SCORED_VOTES / max(examples.n_classes, 1), 200))
    n_fits = min(max(round(scored * n_folds / n_rows), 1), n_folds)
    training_rows = max(min(int(_TRAINING_ROWS * effort**0.5), _TRAINING_CELLS // n_columns), 500)
    counted_rows = _TRAINING_CELLS // (n_columns + 2 * min(examples.n_classes, MOST_OUTCOMES))
    has_rare_categories = (examples.levels > MOST_INDICATORS).any()
    spaces = _MOST_SPACES * (_ROWS_FOR_MOST_SPACES / n_rows) ** 0.5
    return FitPlan(
        n_folds=n_folds,
        n_fits=n_fits,
        pace=(effort * float(np.clip(n_rows / _ROWS_AT_FIRST_PACE, 1, 25))) ** 0.5,
        training_rows=training_rows,
        counted_rows=max(counted_rows if has_rare_categories else 0, training_rows),
        scored_rows=int(np.ceil(scored / n_fits)),
        searched_rows=max(min(_SEARCHED_ROWS, _SEARCHED_CELLS // n_columns), 2000),
        coordinates=_INDEX_CELLS // n_rows,
        spaces=float(np.clip(spaces, _FEWEST_SPACES, _MOST_SPACES)) * max(effort, 1) ** 0.5,
        guide_rows=_guide_rows(examples) if guides else 0,
        guide_pace=effort**0.5,
    )


def _guide_rows(examples: Examples) -> int:
    """As many as fit in memory."""
    indicators = np.clip(examples.levels, 1, MOST_INDICATORS).sum()
    outputs = examples.n_classes if examples.n_classes > 2 else 1
    means = (examples.levels > MOST_INDICATORS).sum() * min(outputs, MOST_ENCODED_CLASSES)
    return int(_GUIDE_CELLS // (indicators + means + _CELLS_A_CLASS * outputs))


def guide_work(task: Task, pace: float) -> float:
    """What a guide's learners may spend, in units of about a microsecond. They count it by formula,
    so that a busy machine fits the same model. Each row earns less than the last, until what it
    earns is just what deep trees need for its columns."""
    n_rows, n_outputs = task.outcomes.shape
    work = min(4 * n_rows * (1000 + n_rows), 4e6 + 120_000 * n_rows**0.5, 18e6)
    work = max(work, 9 * min(len(task.examples.levels), 25) * n_rows)
    return work * n_outputs ** (1 / 3) * pace**2


def guide_folds(examples: Examples, n_folds: int) -> int:
    """Twice the distances' `n_folds` where rows are scarce and fits cheap, and fewer on large or
    tiny tables. Blocks of time are no shorter than theirs, which would make an easier test."""
    size = len(examples) * max(examples.n_classes / 2, 1) * max(len(examples.levels) / 100, 1)
    n_units = len(examples) if examples.units is None else examples.units.max() + 1
    factor = min(2 * (_SIZE_FOR_MOST_FOLDS / size) ** 0.3, 0.8 + n_units / _UNITS_FOR_MORE_FOLDS)
    return max(round(n_folds * np.clip(factor, 0.6, 2 if examples.time is None else 1)), 2)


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
