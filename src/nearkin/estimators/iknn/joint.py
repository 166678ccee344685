"""Picking a few spaces for how well they vote together.

The spaces that are best alone tend to share their best column, and so their mistakes. Here each
seat goes to the space that adds most to those already seated; then every seat is contested once
more against the rest. Only out-of-sample answers are used, so no search is repeated.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nearkin.arrays import Floats, Singles
from nearkin.estimators.iknn.scores import Sample, r_squared
from nearkin.numerics.soft_f1 import SoftF1
from nearkin.progress import track

Judge = Callable[[Singles, float, Singles], Floats]
"""The score of `base + part * answer` for each of `answers`, given (answers, part, base)."""

# A newcomer's weight, relative to the mean of the others. Where several do as well, the first wins.
_STRENGTHS = (1, 1 / 2, 2, 1 / 4, 4, 1 / 8)
_FINALISTS = 10


def pick_jointly(
    answers: Singles, sample: Sample, count: int, weighted: bool
) -> tuple[list[int], Floats]:
    """`count` of the spaces × classes × rows `answers`, which come best first, with weights."""
    classify = sample.examples.n_classes
    judge: Judge = SoftF1(sample.truth, sample.mass) if classify else partial(_fit, sample)
    seated: dict[int, float] = {}
    for turn in track(range(2 * count), "Picking spaces", 2 * count):
        holder = list(seated)[:1] if turn >= count else []
        seated = {space: weight for space, weight in seated.items() if space not in holder}
        strengths = _STRENGTHS if weighted and seated else _STRENGTHS[:1]
        winner, weight = _contest(answers, seated, holder, strengths, judge)
        seated[winner] = weight
    return list(seated), np.array(list(seated.values()))


def _contest(
    answers: Singles,
    seated: dict[int, float],
    holder: list[int],
    strengths: tuple[float, ...],
    judge: Judge,
) -> tuple[int, float]:
    """The space and weight that add most to `seated`. The seat's holder keeps it on a tie."""
    unit = sum(seated.values()) / len(seated) if seated else 1.0
    others = np.zeros_like(answers[0])
    for space, weight in seated.items():
        others += np.float32(weight / unit) * answers[space]

    def scores(entries: Singles, strength: float) -> Floats:
        total = len(seated) + strength
        return judge(entries, strength / total, others / total).round(6)

    ranked = np.argsort(-scores(answers, 1), kind="stable").tolist()
    finalists = holder + [space for space in ranked if space not in seated][:_FINALISTS]
    entries = answers[finalists]
    table = np.array([scores(entries, strength) for strength in strengths])
    strength, finalist = np.unravel_index(table.argmax(), table.shape)
    return finalists[finalist], unit * strengths[strength]


def _fit(sample: Sample, answers: Singles, part: float, base: Singles) -> Floats:
    return r_squared(base + part * answers, sample)
