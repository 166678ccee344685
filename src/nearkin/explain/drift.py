"""The columns of a table that no longer hold what they held in training.

A column's cells are counted in bins, then and now. The counts must differ beyond chance, by the
G-test, and by enough to matter, by the population stability index: the sum over the bins of
(now − then) × log(now / then), in shares.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Queries
from nearkin.explain.training_rows import TrainingRows
from nearkin.render.text import exact_number, number, percent, quoted
from nearkin.tables.chance import chance_chi_squared
from nearkin.tables.columns import UNSEEN, Column

_LEAST_INDEX = 0.1
"""Where credit scoring draws the line: about a mean that moves by a third of a deviation."""
_RAREST = 0.001
_CUTS = np.array([0.005, *np.linspace(0.1, 0.9, 9), 0.995])
_OWN_BINS = 12
_LEAST_FACTOR, _PLAIN_FACTOR = 1.4, 8
_PROBED_ROWS, _PROBED_COLUMNS = 256, 30
# The first bins. A cell is strange if it is a new category, or far outside the range.
_MISSING, _STRANGE, _ORDINARY = range(3)


@dataclass(frozen=True)
class Drift:
    column: str
    kind: str
    """"emptied", "new categories", "stuck", "other unit" or "shifted"."""
    share: float
    """Of the table's rows that show it."""
    text: str
    """A phrase for people."""
    relevance: float
    effect: float
    """How far it moves the prediction, or the probabilities, of an average row; NaN if untried."""


class _ThenAndNow(NamedTuple):
    """One column's cells, now and in training."""

    column: Column
    now: Floats
    then: Floats
    moves_on: bool

    def bins(self, cells: Floats) -> Ints:
        present = self.then[~np.isnan(self.then)]
        if self.column.levels or not len(present):
            common = pd.Series(present[present >= 0]).value_counts(sort=False).nlargest(_OWN_BINS)
            places = common.index.get_indexer(pd.Index(cells)) + 1
            strange = (cells < 0) | (not self.column.levels)
        else:
            cuts, counts = np.unique_counts(np.quantile(present, _CUTS, method="lower"))
            # A value that is much of the column, as 0 may be, has a bin of its own.
            heavy = cuts[(counts > 1) & np.isin(cuts, self.now)]
            places = 2 * np.searchsorted(cuts, cells) + np.isin(cells, heavy)
            places *= not self.moves_on
            strange = (cells < 2 * cuts[0] - cuts[-1]) | (cells > 2 * cuts[-1] - cuts[0])
        return np.select([np.isnan(cells), strange], [_MISSING, _STRANGE], _ORDINARY + places)

    def shares(self) -> tuple[Floats, Floats]:
        size = _ORDINARY + 2 * _OWN_BINS
        now, then = (np.bincount(self.bins(c), minlength=size) for c in (self.now, self.then))
        return now / len(self.now), then / len(self.then)

    def differs(self, n_tests: int, inflation: float = 1.0) -> bool:
        (now, then), n_now, n_then = self.shares(), len(self.now), len(self.then)
        pooled = (n_now * now + n_then * then) / (n_now + n_then)
        g = 2 * (n_now * xlogy(now, now) + n_then * xlogy(then, then)).sum()
        g -= 2 * (n_now + n_then) * xlogy(pooled, pooled).sum()
        freedom = int(np.count_nonzero(pooled)) - 1
        noise = freedom * inflation * (1 / n_now + 1 / n_then)
        large = _index_terms(now, then).sum() - noise >= _LEAST_INDEX
        # G runs high where bins hold few rows, so each bin counts as a test.
        return bool(large and g / inflation > chance_chi_squared(freedom, n_tests * (freedom + 1)))

    def undone(self, rng: np.random.Generator) -> Floats:
        """The cells now, with as few as can be drawn anew from training to make the bins agree."""
        (now, then), bins = self.shares(), self.bins(self.now)
        wanted = np.maximum(1 - (now + 1e-12) / (then + 1e-12), 0)[self.bins(self.then)] + 1e-12
        drawn = rng.choice(self.then, len(bins), p=wanted / wanted.sum())
        return np.where(rng.random(len(bins)) * now[bins] > then[bins], drawn, self.now)


def drifted_columns(training: TrainingRows, X: Any) -> list[Drift]:
    """Those that move the predictions most come first."""
    queries, profile, examples = training.queries(X), training.profile, training.examples
    cells, sample = queries.cells, profile.compared.cells
    found: list[Drift] = []
    units = np.arange(len(examples)) if examples.units is None else examples.units
    for j in np.argsort(-profile.relevance, kind="stable").tolist():
        column, then = training.schema.used[j], sample[:, j]
        if column.levels:
            # Categories that training met once stand for those that it has yet to meet.
            then = np.where(np.isin(then, _met_once(examples.cells[:, j], units)), UNSEEN, then)
        compared = _ThenAndNow(column, cells[:, j], then, profile.dates[j])
        if compared.differs(cells.shape[1]) and compared.differs(
            cells.shape[1], _inflation(compared.bins(examples.cells[:, j]), units)
        ):
            probed = len(found) < _PROBED_COLUMNS
            effect = _effect(training, queries, j, compared) if probed else np.nan
            relevance = float(profile.relevance[j])
            found.append(Drift(column.name, *_described(compared), relevance, effect))
    return sorted(found, key=lambda drift: -np.nan_to_num(drift.effect))


def _index_terms(now: Floats, then: Floats) -> Floats:
    return (now - then) * np.log((now + _RAREST) / (then + _RAREST))


def _met_once(cells: Floats, units: Ints) -> Floats:
    counts = pd.Series(units).groupby(cells).nunique()
    return counts.index[counts == 1].to_numpy()


def _inflation(bins: Ints, units: Ints) -> float:
    """Rao and Scott's design effect: rows of one group or day may be one draw of the column."""
    sizes, present = np.bincount(units), np.unique(bins)
    swings = sum(
        np.square(np.bincount(units, inside) - sizes * inside.mean()).sum() / inside.sum()
        for inside in (bins == one for one in present)
    )
    return max(float(swings) / max(len(present) - 1, 1), 1.0)


def _effect(training: TrainingRows, queries: Queries, j: int, compared: _ThenAndNow) -> float:
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(queries.cells))[:_PROBED_ROWS]
    cells = np.tile(queries.cells[rows], (2, 1))
    cells[len(rows) :, j] = compared.undone(rng)[rows]
    values = training.predictor.predict(replace(queries, cells=cells), training.n_jobs)
    moves = np.abs(values[: len(rows)] - values[len(rows) :]).sum(axis=1).mean()
    return float(moves if training.classes is None else moves / 2)


def _described(compared: _ThenAndNow) -> tuple[str, float, str]:
    """The kind of the change, the share of rows that show it, and a phrase."""
    column, (now, then) = compared.column, compared.shares()
    chief, moved = _index_terms(now, then).argmax(), float(np.abs(now - then).sum() / 2)
    values, before = (pd.Series(cells).dropna() for cells in (compared.now, compared.then))
    if chief == _MISSING or values.empty or before.empty:
        share, usual = float(now[_MISSING]), then[_MISSING]
        text = f"missing in {percent(share)} of rows, against {percent(usual)} in training"
        return "emptied" if share > usual else "shifted", share, text
    if column.levels and (chief == _STRANGE or now[_STRANGE] > 0.5):
        share, was = float(now[_STRANGE]), f"against {percent(then[_STRANGE])} in training"
        return "new categories", share, f"{percent(share)} of rows hold a new category, {was}"
    filled = len(values) / len(compared.now)
    stuck = len(values) > 1 and values.nunique() == 1
    if not (stuck or column.levels or compared.moves_on) and (factor := _unit_factor(compared)):
        times = f"{number(factor, 3)} times" if factor > 1 else f"1/{number(1 / factor, 3)} of"
        text = f"values are about {times} those in training, as if in another unit"
        return "other unit", filled, text
    if chief == _STRANGE and (share := float(now[chief])) > then[chief] and not stuck:
        return "shifted", share, f"{percent(share)} of rows lie far outside the range of training"

    def shown(cell: float) -> str:
        if column.levels:
            return quoted(column.value(cell))
        return column.date_text(cell) if column.kind == "date" else exact_number(cell)

    if stuck or column.levels or before.nunique() <= _OWN_BINS:
        both = pd.concat([c.value_counts(normalize=True) for c in (values, before)], axis=1)
        both = both[(both.index >= 0) | (not column.levels)].fillna(0)
        cell = (both.iloc[:, 0] - both.iloc[:, 1]).idxmax()
        held, usual = map(percent, both.loc[cell])
        text = f"{shown(cell)} in {held} of rows, against {usual} in training"
        return "stuck" if stuck else "shifted", filled if stuck else moved, text
    halves = (cells.quantile([0.25, 0.75], "nearest") for cells in (values, before))
    middle, usual = (" to ".join(number(end) for end in half) for half in halves)
    return "shifted", moved, f"the middle half lies from {middle}, against {usual} in training"


def _unit_factor(compared: _ThenAndNow) -> float | None:
    """The factor between typical sizes, if it accounts for the change or is beyond any season."""
    now, then = (np.abs(cells[np.abs(cells) > 0]) for cells in (compared.now, compared.then))
    if not len(now) or not len(then):
        return None
    factor = float(np.median(now)) / float(np.median(then))
    if not 0 < factor < np.inf or max(factor, 1 / factor) < _LEAST_FACTOR:
        return None
    plain = max(factor, 1 / factor) >= _PLAIN_FACTOR
    return factor if plain or not compared._replace(now=compared.now / factor).differs(1) else None
