"""How often intervals or sets held the truth, and how large they were."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.evaluate.scorecard.figures import Figure
from nearkin.evaluate.scorecard.intervals import share_interval
from nearkin.render.text import percent

SHOWN_COVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class Coverage:
    held: Bools
    sizes: Floats
    """Each interval's width, or the number of classes in each set."""
    units: Ints
    of_sets: bool

    @classmethod
    def of(cls, answers: np.ndarray, truth: np.ndarray, units: Ints) -> "Coverage":
        """`answers` are intervals or sets. No set holds a class that the model never saw."""
        units = np.unique(units, return_inverse=True)[1]
        if answers.dtype != bool:
            low, high = answers.T
            return cls((low <= truth) & (truth <= high), high - low, units, False)
        seen = truth < answers.shape[1]
        held = seen & answers[np.arange(len(truth)), truth * seen]
        return cls(held, answers.sum(axis=1).astype(np.float64), units, True)

    def figures(self) -> Iterator[Figure]:
        kind = f"{percent(SHOWN_COVERAGE)} {'sets' if self.of_sets else 'intervals'}"
        interval, size = share_interval(self.held, self.units), self.sizes.mean()
        yield Figure("coverage", f"Coverage of {kind}", self.held.mean(), interval, unit="share")
        if self.of_sets:
            yield Figure("set_size", f"Classes in {kind}", size)
        else:
            yield Figure("width", f"Width of {kind}", size, unit="target")
