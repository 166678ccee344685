"""Labelled rows as points, with what every learner wants to know about them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.examples import Examples
from nearkin.views.basis import Basis, fit_basis
from nearkin.views.encodings import Encoding
from nearkin.views.gain import information_gains
from nearkin.views.learned.categories import encode_column
from nearkin.views.learned.steps import LogTails
from nearkin.views.mean_targets import INNER_FOLDS, MOST_INDICATORS, MeanTargets
from nearkin.views.scaling import Affine, standardised
from nearkin.views.view import Select, Step, View

N_KNOTS = 17
MOST_OUTCOMES = 128

_MOST_COORDINATES = 1024
_SMALLEST_RANGE = 1e-9
_TAIL_START = 5.0
_TARGET_BANDS = 4


@dataclass(frozen=True, eq=False)
class TrainingPoints:
    basis: Basis
    points: Floats
    """Coordinates × rows."""
    targets: Floats
    """Class codes, or standardised numbers."""
    outcomes: Floats
    """Rows × centred columns: the target, or an indicator of each class."""
    mass: Floats
    importance: Floats
    """Each row's weight in the loss."""
    regression: bool
    tails: tuple[Step, ...] = ()
    """What brought far values of the basis within reach, if it had any."""

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def relevance(self) -> Floats:
        """The share of each coordinate's variance that the label explains, and a little for that
        of its distance from its mean: classes may differ in spread alone."""
        groups = _indicators(_bands(self.targets)) if self.regression else self.outcomes
        centred = self.points - self.points.mean(axis=1, keepdims=True)
        return np.maximum(_explained(centred, groups), _explained(np.abs(centred), groups) / 2)

    @cached_property
    def grid(self) -> tuple[Floats, Floats, np.ndarray]:
        """For each coordinate: quantiles as knots, their mid-ranks from 0 to 1, and each row's
        place among them (a knot's number plus a fraction)."""
        ordered = np.sort(self.points, axis=1)
        knots = ordered[:, np.linspace(0, len(self) - 1, N_KNOTS).round().astype(np.int64)]
        ranks, places = np.empty(knots.shape), np.empty(self.points.shape, dtype=np.float32)
        numbers = np.arange(N_KNOTS, dtype=np.float64)
        for j, (values, at) in enumerate(zip(ordered, knots, strict=True)):
            ranks[j] = values.searchsorted(at) + values.searchsorted(at, "right")
            places[j] = np.interp(self.points[j], at, numbers)
        return knots, ranks / (2 * len(self)), np.minimum(places, np.float32(N_KNOTS - 1.0001))

    def best(self, most: int) -> Ints:
        """The most relevant of the coordinates that vary."""
        varying = np.flatnonzero(np.ptp(self.points, axis=1) > _SMALLEST_RANGE)
        return np.sort(varying[np.argsort(-self.relevance[varying], kind="stable")[:most]])

    def view(self, coordinates: Ints, *steps: Step) -> View:
        selection = () if len(coordinates) == self.basis.width else (Select(coordinates),)
        return View(self.basis, (*selection, *self.tails, *steps))


def encode_training_points(
    known: Examples,
    rows: Ints,
    class_weights: Floats | None,
    rng: np.random.Generator,
    derived: tuple[Encoding, ...] = (),
) -> TrainingPoints:
    """The points of `rows`. The other known rows only add to the means of rare categories."""
    examples = known.take(rows)
    if class_weights is None:
        outcomes = standardised(known.targets, known.mass)[:, None]
        targets, importance = outcomes[rows, 0], examples.mass
    else:
        outcomes = _indicators(known.targets)
        targets, importance = examples.targets, examples.mass * class_weights[examples.targets]
    columns = _screened(examples, targets)
    has_levels = examples.levels[columns] > 0
    numeric, categorical = columns[~has_levels], columns[has_levels]
    basis = fit_basis(examples, columns=numeric)
    basis = replace(basis, encodings=derived)
    numbers = basis.encode(examples.cells)[:, : len(basis.sources)]
    means = MeanTargets(outcomes, known.mass, known.folds(INNER_FOLDS, rng))
    encoded = [encode_column(known, column, means, rows) for column in categorical.tolist()]
    points = np.hstack([numbers, *(points for _, points in encoded)])
    tails = (LogTails(_TAIL_START),) if np.abs(numbers).max(initial=0) > _TAIL_START else ()
    if not tails and isinstance(basis.scaling, Affine):  # No row lies so far: save the step.
        basis = replace(basis, scaling=replace(basis.scaling, clip=_TAIL_START))
    return TrainingPoints(
        basis=replace(
            basis, encodings=(*derived, *(lookup for lookup, _ in encoded if lookup.width))
        ),
        points=np.ascontiguousarray((tails[0].apply(points) if tails else points).T),
        tails=tails,
        targets=targets.astype(np.float64),
        outcomes=outcomes[rows] - np.average(outcomes[rows], axis=0, weights=examples.mass),
        mass=examples.mass / examples.mass.mean(),
        importance=importance / (importance.mean() or 1.0),
        regression=class_weights is None,
    )


def _screened(examples: Examples, targets: Floats) -> Ints:
    """All columns or, of a very wide table, those that say most alone."""
    widths = np.where(examples.levels > 2, np.minimum(examples.levels, MOST_INDICATORS), 1)
    if widths.sum() <= _MOST_COORDINATES:
        return np.arange(len(widths))
    if not examples.n_classes:
        examples = replace(examples, targets=_bands(targets), n_classes=_TARGET_BANDS)
    # By chance alone, a column gains in proportion to its number of groups.
    groups = np.where(examples.levels > 0, np.minimum(examples.levels, len(examples)), 10)
    chance = (groups - 1) * (examples.n_classes - 1) / len(examples)
    gains = information_gains(examples, "gini") - chance / examples.n_classes
    order = np.argsort(-gains, kind="stable")
    return np.sort(order[np.cumsum(widths[order]) <= _MOST_COORDINATES])


def _bands(targets: Floats) -> Ints:
    return np.searchsorted(
        np.quantile(targets, np.arange(1, _TARGET_BANDS) / _TARGET_BANDS), targets
    )


def _indicators(classes: Ints) -> Floats:
    """Centred indicators of the commonest classes."""
    counts = np.bincount(classes)
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_OUTCOMES)]
    return (classes[:, None] == commonest) - counts[commonest] / len(classes)


def _explained(points: Floats, groups: Floats) -> Floats:
    sizes = (groups > 0).sum(axis=0)
    between = ((points @ groups) ** 2 / np.maximum(sizes, 1)).sum(axis=1)
    return between / (points.var(axis=1) * points.shape[1] + 1e-12)
