"""A condition that the chosen k must meet, such as "recall of DIE at least 0.8"."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nearkin.arrays import Floats
from nearkin.errors import InputError, check_number
from nearkin.evaluate.metrics import PER_CLASS, Measure, Scorer, as_metric
from nearkin.evaluate.predictions import Predictions
from nearkin.tables.names import class_named

_CONDITION = re.compile(
    r"(?P<metric>\w+)(?:\s+of\s+(?P<of>.+?)|\s*\((?P<inside>.+)\)|\s*:(?P<after>.+?))?\s*"
    r"(?:(?P<floor>\bat least|>=|≥)|\bat most|<=|≤)\s*"
    r"(?P<bound>-?(?:\d+[.,]?\d*|[.,]\d+))\s*(?P<percent>%?)",
    re.IGNORECASE,
)
_LONGEST_CONDITION = 500


@dataclass(frozen=True)
class Constraint:
    """Bounds on a score. With a `label`, it is that class's "recall", "precision" or "f1"."""

    scoring: str | Scorer
    at_least: float = -np.inf
    at_most: float = np.inf
    label: Any = None

    def __post_init__(self) -> None:
        check_number("at_least", self.at_least, -np.inf)
        check_number("at_most", self.at_most, -np.inf)

    @property
    def subject(self) -> str:
        name = self.scoring if isinstance(self.scoring, str) else as_metric(self.scoring).name
        return name if self.label is None else f"{name} of {self.label}"

    def __str__(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        stated = [f"{words} {bound:g}" for words, bound in bounds.items() if np.isfinite(bound)]
        return f"{self.subject} {' and '.join(stated)}"

    def shortfall(self, values: Floats) -> Floats:
        """How far each value is from meeting the bounds: 0 if it does, but for rounding."""
        short = np.maximum(self.at_least - values, values - self.at_most)
        return np.where(np.isnan(values), np.inf, np.where(short > 1e-12 * abs(values), short, 0.0))

    def metric(self, classes: np.ndarray | None) -> Measure:
        if self.label is None:
            return as_metric(self.scoring)
        if self.scoring not in PER_CLASS or classes is None:
            raise InputError(
                f"Cannot measure {self.subject}. Only a class's {', '.join(PER_CLASS)} can be."
            )
        position = class_named(self.label, classes, "The constraint")
        return Measure(self.subject, partial(_of_class, str(self.scoring), position))


def as_constraint(constraint: Any) -> Constraint:
    if isinstance(constraint, Constraint):
        return constraint
    readable = isinstance(constraint, str) and len(constraint) <= _LONGEST_CONDITION
    match = _CONDITION.fullmatch(" ".join(constraint.split())) if readable else None
    if match is None:
        raise InputError(
            f'Cannot read the constraint {constraint!r}. Write it like "recall of DIE at least '
            '0.8", "f1_macro >= 70%" or "mae at most 3".'
        )
    bound = float(match["bound"].replace(",", ".")) / (100 if match["percent"] else 1)
    label = match["of"] or match["inside"] or match["after"]
    if label and not 0 <= bound <= 1:
        raise InputError(f"{constraint!r}: the bound is a share, such as 0.8 or 80%.")
    low, high = (bound, np.inf) if match["floor"] else (-np.inf, bound)
    return Constraint(match["metric"].lower(), low, high, label and label.strip())


def _of_class(metric: str, position: int, given: Predictions) -> Floats:
    values = PER_CLASS[metric](given)[:, position]
    # Test rows without the class say nothing about it.
    return values if given.counts.actual[position] else np.full_like(values, np.nan)
