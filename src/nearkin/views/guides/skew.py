"""A positive, skewed target is learned on the scale of its logarithm, and scored in its own.

The learners' sums pass through an exponential, so that effects multiply. They minimise a Tweedie
deviance, which weighs errors by the size of what was expected and yet estimates the mean. Fitting
the logarithm itself would estimate too little, and could not take a zero.
"""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats

TWEEDIE_POWER = 1.5
"""The variance is taken to grow as this power of the mean: 1 for counts, 2 for prices."""
_FARTHEST = 30.0


@dataclass(frozen=True)
class LogScale:
    """From sums to a standardised target. At the mean, where both are 0, its slope is 1."""

    variation: float
    """The target's spread over its mean."""

    def apply(self, points: Floats) -> Floats:
        return np.expm1((points * self.variation).clip(-_FARTHEST, _FARTHEST)) / self.variation

    def relative(self, scores: Floats) -> Floats:
        """As multiples of the mean target."""
        return np.maximum(1 + self.variation * scores, 0)

    def sums(self, scores: Floats, least: float) -> Floats:
        """The inverse, of at least `least` times the mean target."""
        return np.log(np.maximum(self.relative(scores), least)) / self.variation

    def deviances(self, scores: Floats, targets: Floats) -> Floats:
        """Near the mean, these are squared errors."""
        expected = self.relative(scores) + 1e-12
        gaps = np.sqrt(self.relative(targets)) - np.sqrt(expected)
        return 4 * gaps**2 / np.sqrt(expected) / self.variation**2

    def errors(self, scores: Floats, targets: Floats) -> Floats:
        """Half the deviance's slope along the sums."""
        return (scores - targets) / np.sqrt(self.relative(scores) + 1e-12)


def log_scale_of(targets: Floats, mean: float, spread: float) -> LogScale | None:
    """For standardised `targets` that were never negative, and that mostly lie below their mean."""
    if mean <= 0 or targets.min() * spread < -mean * (1 + 1e-9) or np.median(targets) >= 0:
        return None
    return LogScale(spread / mean) if spread > mean / 100 else None  # Else it is all but straight.
