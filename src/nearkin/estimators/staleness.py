"""When the edits since a fit call for another.

A refit can gain only what the edited rows have to teach. That shows in their number, and in how
much worse the model predicted them than it does its own rows: its loss on them beyond the usual,
and beyond chance, as a share of its loss on the whole table. New rows of a dated table are like its
latest, so there it is a share of the loss on those.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.calibration import RECENT_SHARE, most_held_out
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.render.text import percent
from nearkin.search.threads import spans
from nearkin.tables.chance import chance_chi_squared, chance_errors
from nearkin.tables.examples import Examples
from nearkin.tables.frames import CodedTable
from nearkin.tables.schema import Schema
from nearkin.tables.wild import tamed

_MOST_EDITED = 0.25
_MOST_EXCESS = 0.05
_TRIED_ROWS = 1_000


@dataclass(frozen=True)
class Staleness:
    """It holds sums over the edited rows, by mass, so that many small edits count as one large."""

    n_fitted: int
    n_typical: float
    unit: float
    """Of the errors, which keeps the squares of huge targets finite."""
    usual: float
    """The mean loss on the fitted rows."""
    deviation: float
    edited: float = 0.0
    loss: float = 0.0
    """Beyond the usual."""
    squared_mass: float = 0.0
    lean: float = 0.0
    """The signed errors of a numeric target, which show a step sooner than their squares do."""

    @classmethod
    def of(cls, fitted: Ensemble, n_jobs: int | None) -> Self:
        """Leaving a row out flatters the model a little, which errs towards a refit."""
        examples = fitted.examples
        count = min(_TRIED_ROWS, most_held_out(examples.n_classes))
        rows = examples.sample(count, np.random.default_rng(0))
        whole = len(examples) == 1 or any(m.space.counts is not None for m in fitted.members)
        sample = examples.take(rows)
        errors = _errors(fitted, sample, Queries(sample.cells, None if whole else rows), n_jobs)
        errors = errors if examples.n_classes else tamed(errors[:, None])[:, 0]
        unit = float(np.abs(errors).max()) or 1.0
        losses = np.square(errors / unit)
        usual = float(np.average(losses, weights=sample.mass))
        typical = len(examples) * (1 if examples.time is None else RECENT_SHARE)
        return cls(len(examples), typical, unit, usual, float(losses.std()))

    def after(self, model: Ensemble, taught: Examples, removed: float, n_jobs: int | None) -> Self:
        """`taught` are the added or relabelled rows, of which `model` has not yet heard."""
        tally = replace(self, edited=self.edited + taught.total_mass + removed)
        if not len(taught) or tally.reason:
            return tally
        with np.errstate(over="ignore"):
            errors = _errors(model, taught, _as_queries(taught, model.examples), n_jobs) / self.unit
            loss = float(taught.mass @ (np.square(errors) - self.usual))
            lean = self.lean + (0.0 if taught.n_classes else float(taught.mass @ errors))
        squares = self.squared_mass + float(taught.mass @ taught.mass)
        return replace(tally, loss=self.loss + loss, squared_mass=squares, lean=lean)

    @property
    def reason(self) -> str | None:
        if (share := self.edited / self.n_fitted) > _MOST_EDITED:
            return f"the rows edited since its last fit came to {percent(share)} of those it had"
        by_chance = chance_errors() * self.deviation * self.squared_mass**0.5
        step = self.lean * self.lean / (self.squared_mass or 1) - chance_chi_squared(1) * self.usual
        if max(self.loss - by_chance, step) > _MOST_EXCESS * self.usual * self.n_typical:
            return "it predicted the rows edited since its last fit much worse than its own"
        return None


def _as_queries(taught: Examples, fitted: Examples) -> Queries:
    """The levels that these rows bring are new to the model."""
    schema = Schema(fitted.columns, False, np.arange(len(fitted.columns)))
    cells = schema.read(table := CodedTable(taught.cells, None, taught.columns))
    return Queries(cells, new=schema.new_values(table, cells))


def _errors(model: Ensemble, rows: Examples, queries: Queries, n_jobs: int | None) -> Floats:
    """For classes, how far the true one's probability is from 1."""
    if not rows.n_classes:
        return model.predict(queries, n_jobs)[:, 0] / 2 - rows.targets / 2
    parts = spans(len(rows), most_held_out(rows.n_classes))
    chances = (
        np.take_along_axis(model.predict(queries[part], n_jobs), rows.targets[part, None], axis=1)
        for part in parts
    )
    return 1 - np.concatenate(list(chances))[:, 0]
