"""The one test of "more than chance".

A search of noise may find something once in fifty, however many things it tries: each of its
`tests` gets an equal part of that rate, after Bonferroni. The functions are that rule on the
scales of a p-value, a normal deviate and a chi-squared.
"""

import numpy as np
from scipy.special import chdtri, ndtri

from nearkin.arrays import Floats, Ints

FALSE_ALARMS = 0.02


def chance_level(tests: float = 1) -> float:
    """The p-value below which one of so many tests counts."""
    return FALSE_ALARMS / max(tests, 1)


def chance_errors(tests: float = 1) -> float:
    """The standard errors that noise may rise by: 2.05 for one test, and 3.1 for twenty."""
    return float(-ndtri(chance_level(tests)))


def chance_chi_squared(freedom: float, tests: float = 1) -> float:
    return float(chdtri(max(freedom, 1), chance_level(tests)))


def beyond_chance(gains: Floats, units: Ints | None = None, tests: float = 1) -> bool:
    """Whether the mean gain is clearly above 0. Rows of one unit are one piece of evidence."""
    swings = gains - gains.mean()
    swings = swings if units is None else np.bincount(units, swings).astype(np.float64)
    return bool(gains.sum() > chance_errors(tests) * np.linalg.norm(swings))
