"""Which of the coordinates that dates, texts and vectors offer are worth having.

Useless coordinates blur every view, so a small forest first tries them on held-out rows. It is
then thrown away.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.estimators.auto.plan import even_sample
from nearkin.rules.neighbors import ratio
from nearkin.tables.chance import beyond_chance
from nearkin.tables.examples import Examples
from nearkin.tables.texts import TEXT, are_phrases
from nearkin.views.calendar import date_gaps, visible_cycles
from nearkin.views.content import fit_content
from nearkin.views.encodings import Encoding
from nearkin.views.learned import encode_training_points

_KNOWN_ROWS = 50_000
_TRIED_ROWS = 6_000
_TREES = 16
_MOST_COORDINATES = 48
_MOST_OUTCOMES = 16
_MOST_DATES = 16
_FOLDS = 3
_LEAST_GAIN_OF_CODES = 0.05
"""Spelling tells any codes apart, which helps the forest a little even where it means nothing."""


def derived_encodings(
    examples: Examples, class_weights: Floats | None, effort: float, rng: np.random.Generator
) -> tuple[Encoding, ...]:
    """`examples` have standardised targets, or classes numbered without regard to their names."""
    kinds = list(map(examples.kind, range(len(examples.levels))))
    dates = [j for j, kind in enumerate(kinds) if kind == "date"][:_MOST_DATES]
    contents = [j for j, kind in enumerate(kinds) if kind in (TEXT, "vector")]
    if not dates + contents:
        return ()
    known = examples.take(even_sample(examples, np.arange(len(examples)), _KNOWN_ROWS, rng)[0])
    rows, _ = even_sample(known, np.arange(len(known)), int(_TRIED_ROWS * effort**0.5), rng)
    tried, outcomes = known.take(rows), _outcomes(known)
    plain = encode_training_points(known, rows, class_weights, rng)
    points = plain.points[plain.best(_MOST_COORDINATES)].T
    trees = round(_TREES * effort**0.25 * (2 if len(rows) < _TRIED_ROWS / 4 else 1))
    trial = _Trial(tried, outcomes[rows], plain.importance, tried.folds(_FOLDS, rng), trees)

    calendar: list[Encoding] = [cycle for j in dates for cycle in visible_cycles(known, j)]
    calendar += date_gaps(known, dates)
    costs = trial.shuffling_costs(points, calendar, rng)
    kept = [e for e, cost in zip(calendar, costs, strict=True) if trial.is_clear(cost)]
    points = trial.widened(points, kept)

    errors = trial.errors(points) if contents and points.size else None
    for fit in filter(None, (fit_content(known, j, outcomes, rng) for j in contents)):
        wider = trial.widened(points, [fit.encoding(tried.codes(fit.column))])
        new_errors = trial.errors(wider)
        is_code = kinds[fit.column] == TEXT and not are_phrases(fit.values)
        least = _LEAST_GAIN_OF_CODES * is_code
        # A table that has nothing else to go by has nothing to lose.
        scores = wider[:, -outcomes.shape[1] :]
        if errors is None or any(
            trial.is_better(tried, errors, least)
            for tried in (new_errors, _corrected(errors, scores, trial.importance))
        ):
            kept.append(fit.encoding())
            points, errors = wider, new_errors
    return tuple(kept)


@dataclass(frozen=True, eq=False)
class _Trial:
    examples: Examples
    outcomes: Floats
    importance: Floats
    folds: Ints
    trees: int

    def widened(self, points: Floats, encodings: Sequence[Encoding]) -> Floats:
        parts = [np.empty((len(points), encoding.width)) for encoding in encodings]
        for encoding, part in zip(encodings, parts, strict=True):
            encoding.fill(self.examples.cells, part)
        return np.hstack([points, *parts])

    def errors(self, points: Floats) -> Floats:
        """Rows × outcomes, from the forest that did not see the row."""
        errors = np.zeros(self.outcomes.shape)
        for held_out, forest in self._forests(points):
            errors[held_out] = self._errors(forest, points[held_out], held_out)
        return errors

    def is_better(self, errors: Floats, before: Floats, least_share: float) -> bool:
        losses = self._losses(before)
        return self.is_clear(losses - self._losses(errors), least_share * losses.mean())

    def shuffling_costs(
        self, points: Floats, encodings: Sequence[Encoding], rng: np.random.Generator
    ) -> Floats:
        """Encodings × rows: how much worse a forest on all of them does when one is shuffled.

        One fit serves them all, and finds a weekday that matters only together with the hour.
        """
        costs, whole = np.zeros((len(encodings), len(points))), self.widened(points, encodings)
        ends = np.cumsum([points.shape[1], *(encoding.width for encoding in encodings)])
        for held_out, forest in self._forests(whole) if encodings else ():
            losses = self._losses(self._errors(forest, whole[held_out], held_out), held_out)
            for at, part in enumerate(map(slice, ends, ends[1:])):
                shuffled = whole[held_out]
                shuffled[:, part] = rng.permutation(shuffled[:, part])
                errors = self._errors(forest, shuffled, held_out)
                costs[at, held_out] = self._losses(errors, held_out) - losses
        return costs

    def is_clear(self, gains: Floats, least: float = 0.0) -> bool:
        """The rows of a group gain or lose together, so they are one piece of evidence."""
        units = None if self.examples.groups is None else self.examples.units
        return gains.mean() > max(least, 1e-9) and beyond_chance(gains, units)

    def _forests(self, points: Floats) -> Iterator[tuple[Bools, Any]]:
        from sklearn.ensemble import ExtraTreesRegressor  # Slow to import, and only fits need it.

        outcomes = self.outcomes[:, 0] if self.outcomes.shape[1] == 1 else self.outcomes
        for held_out in (self.folds == fold for fold in np.unique(self.folds)):
            seen = ~held_out & (self.importance > 0)
            if seen.any():
                forest = ExtraTreesRegressor(
                    self.trees, min_samples_leaf=5, max_features=0.5, random_state=0
                )
                yield held_out, forest.fit(points[seen], outcomes[seen], self.importance[seen])

    def _errors(self, forest: Any, points: Floats, rows: Bools) -> Floats:
        return forest.predict(points).reshape(len(points), -1) - self.outcomes[rows]

    def _losses(self, errors: Floats, rows: Bools | slice = slice(None)) -> Floats:
        """The Brier score, or the absolute error: a few squared ones would drown the evidence."""
        power = 2 if self.examples.n_classes else 1
        return (np.abs(errors) ** power).sum(axis=1) * self.importance[rows]


def _corrected(errors: Floats, scores: Floats, weights: Floats) -> Floats:
    """Less what a text's own cross-fitted scores explain. On few rows, a small forest's noise can
    hide that."""
    slope = ratio(weights @ (errors * scores).sum(axis=1), weights @ (scores**2).sum(axis=1))
    return errors - np.minimum(slope, 0) * scores


def _outcomes(examples: Examples) -> Floats:
    """Rows × centred columns: the target, or indicators of the commonest classes."""
    if not examples.n_classes:
        return examples.targets[:, None]
    count = 1 if examples.n_classes == 2 else _MOST_OUTCOMES
    commonest = np.argsort(-examples.totals, kind="stable")[:count]
    return (examples.targets[:, None] == commonest) - examples.prior[commonest]
