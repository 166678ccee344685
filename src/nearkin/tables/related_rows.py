"""Finding that rows are not independent: a code that repeats, or an order in time.

Both come down to one test. Take from the target what a rough model of the other columns explains,
sort the rows by the column in question, and see whether neighbours share what is left. A column's
name counts only where its contents could be read in two ways, and the finding then says so.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import InputError, notify
from nearkin.tables.additive import binned, residuals, target_scores
from nearkin.tables.chance import beyond_chance
from nearkin.tables.columns import learn_column
from nearkin.tables.copies import MIN_DISTINCT_ROWS, Keys, cell_keys, mix, row_keys
from nearkin.tables.examples import Examples
from nearkin.tables.frames import as_table
from nearkin.tables.identifiers import nearly_all_differ
from nearkin.tables.names import names_an_identifier, things_identified, words_of
from nearkin.tables.periods import FEWEST_PERIODS, lie_among_days, may_be_periods
from nearkin.tables.series import series_columns, series_keys

_MOST_ROWS, _MOST_COLUMNS, _MOST_TRIED = 20_000, 200, 8
_FEWEST_GROUPS = 20
# A correlation between neighbours is about the share by which shuffled folds can flatter the loss.
# The slight one is enough for a date or a sure identifier; any other code needs the strong one.
_SLIGHT, _STRONG = 0.06, 0.25
# Less of the target's variance than this may be the rough model's own misfit.
_MISFIT = 0.005
_NEAR, _FAR = 2, 30
_AGES = {"birth", "birthday", "birthdate", "born", "dob", "hired", "built", "founded"}
# A count that ends within its cycle, as the months 1 to 12 do, is a season and no time.
_CYCLES = {"year": 0, "period": 0, "wave": 0, "quarter": 4, "month": 12, "week": 53, "day": 31}


@dataclass(frozen=True, eq=False)
class RelatedRows:
    """The column that relates rows, with either its `groups` or its `time`."""

    name: str
    groups: Floats | None = None
    time: Floats | None = None
    by_name: bool = False
    """Whether its name broke a tie."""
    may_predict: bool = False
    """Whether new rows may as well have the same codes, so that the model should keep them."""
    worded: bool = False
    """Whether those are words, as towns and titles are, which makes that the likelier case."""

    def __str__(self) -> str:
        name, why = repr(self.name), ", going by its name" if self.by_name else ""
        if self.groups is None:
            return (
                f"Rows near each other in {name} share their target more than the other "
                f"columns explain, so they are taken to be in time order{why}"
            )
        if self.may_predict:
            return (
                f"Rows that share {name} share their target. It may be an identifier or a "
                "predictor, so it is learned from, and judged both on new values and on known "
                f"ones. Its intervals are for the latter: for new ones, use --group {name}"
            )
        return (
            f"{name} looks like an identifier that repeats{why}, and rows that share it share "
            "their target, so they are kept together as groups"
        )


@dataclass(frozen=True, eq=False)
class _Suspect:
    name: str
    kind: str
    cells: Floats
    levels: tuple[str, ...]
    given: bool

    @cached_property
    def declared(self) -> bool:
        """Whether it is sure to name things: it was given as the identifier, or holds e-mails."""
        return self.given or 2 * sum("@" in text for text in self.levels) > len(self.levels)

    @cached_property
    def sizes(self) -> Ints:
        """The rows of each value."""
        return np.bincount(pd.factorize(self.cells)[0] + 1)[1:]

    @property
    def varies(self) -> bool:
        sizes, half = self.sizes, len(self.cells) / 2
        return bool(len(sizes) >= FEWEST_PERIODS and sizes.max() <= half <= sizes.sum())

    @property
    def has_many_values(self) -> bool:
        """A few large groups, such as 40 shops, are levels that new rows will have too."""
        return bool(len(self.sizes) >= self.sizes.mean())

    @cached_property
    def is_dated(self) -> bool:
        return self.kind == "date" or (self.may_measure and may_be_periods(self.cells))

    @property
    def counts_periods(self) -> bool:
        """Numbers from 1 to 35 may be months or ages."""
        words = [w for w in words_of(self.name) if w not in ("no", "num", "number", "index")]
        cycle = _CYCLES["day"] if words[-1:] == ["date"] else _CYCLES.get(" ".join(words), np.inf)
        return self.kind == "number" and np.fmax.reduce(self.cells) > cycle

    @property
    def may_order(self) -> bool:
        uneven_days = self.may_measure and lie_among_days(self.cells)
        return (self.is_dated or self.counts_periods or uneven_days) and self.varies

    @property
    def may_measure(self) -> bool:
        return self.kind == "number" and not names_an_identifier(self.name)

    @cached_property
    def is_code(self) -> bool:
        if self.kind == "date" or (self.cells % 1 > 0).any() or not self.varies:
            return False
        if nearly_all_differ(len(self.sizes), self.sizes.sum()):
            return False
        if self.declared or len(self.sizes) < _FEWEST_GROUPS:
            return self.declared
        unnamed = self.has_many_values and (self.kind != "number" or _are_even(self.cells))
        return self.is_named or unnamed

    @property
    def is_named(self) -> bool:
        thing = things_identified(self.name) is not None
        return thing or (self.has_many_values and names_an_identifier(self.name))


def find_related_rows(
    X: Any, y: Any, classify: bool, ids: pd.Series | None = None
) -> RelatedRows | None:
    """Look in a frame's columns, and in the named `ids` of its rows. Row order plays no part."""
    if not nw.dependencies.is_into_dataframe(X) or len(X) < MIN_DISTINCT_ROWS:
        return None
    columns = list(_read(X))
    given = [] if ids is None else list(_read(ids.astype("category").to_frame(), given=True))
    times = [c for c in columns if c.may_order]
    codes = _likeliest(c for c in (*given, *columns) if c.is_code)
    if not codes and not times:
        return None

    times, keys = _likeliest(times), mix(row_keys(X), cell_keys(y))
    test = _NeighborTest(columns, keys, target_scores(y, classify), len(codes) + 3 * len(times))
    groups = filter(None, map(test.as_groups, codes))
    group = max(groups, key=lambda pair: (not pair[1].may_predict, pair[0]), default=(0, None))[1]
    held = next((c for c in codes if group and c.name == group.name), None)
    # Shops' daily sales will go on, but patients' visits will be those of other patients.
    if held and (held.declared or held.is_named) and held.has_many_values:
        return group
    # A birth, a hiring and a sale come in that order, and it is the last that dates the row.
    times.sort(key=lambda c: (c.kind != "date", -np.nanmedian(c.cells)))
    return next(filter(None, (test.as_time(c, held) for c in times)), group)


def _likeliest(columns: Iterable[_Suspect]) -> list[_Suspect]:
    """A few, since each costs a fit."""

    def rank(c: _Suspect) -> tuple[bool, bool, int, str]:
        return not (c.declared or c.is_named), c.kind == "number", -len(c.sizes), c.name

    return sorted(columns, key=rank)[:_MOST_TRIED]


def _read(X: Any, given: bool = False) -> Iterator[_Suspect]:
    """Each column that can be read. Refusing the others is the model's business."""
    try:
        table = as_table(X)
    except InputError:
        return
    for position, name in enumerate(table.names or ()):
        try:
            column, cells = learn_column(name, table.column(position), False)
        except (InputError, TypeError):
            continue
        yield _Suspect(name, column.kind, cells, column.levels, given)


class _NeighborTest(NamedTuple):
    columns: list[_Suspect]
    keys: Keys
    scores: Floats
    n_tests: int

    def as_groups(self, column: _Suspect) -> tuple[float, RelatedRows] | None:
        """With how much the rows of a group share."""
        group_keys = mix(cell_keys(column.cells), 1)
        keys = mix(self.keys, group_keys)
        rows = _distinct_rows(column, keys)
        rows = rows[np.lexsort((keys[rows], group_keys[rows]))][:_MOST_ROWS]
        others = [c for c in self.columns if c.name != column.name]
        # A measurement, such as an age, acts through its size; a code does not.
        measured = column.may_measure
        left, unexplained = self._residuals(others + [column] * measured, rows, group_keys)
        thing = things_identified(column.name) and names_an_identifier(column.name)
        sure = column.declared or thing
        least = max(_SLIGHT if sure else _STRONG, (_SLIGHT if measured else _MISFIT) / unexplained)
        if not (shared := self._correlation(left, _NEAR, least, column.cells[rows], same=True)):
            return None
        found = RelatedRows(column.name, groups=column.cells)
        if column.declared or (not measured and _describe_groups(others, column.cells, rows)):
            return shared, found
        if column.is_named:
            return shared, replace(found, by_name=True)
        worded = not measured and not any(map(str.isdigit, "".join(column.levels[:_MOST_COLUMNS])))
        return shared, replace(found, may_predict=True, worded=worded)

    def as_time(self, column: _Suspect, groups: _Suspect | None) -> RelatedRows | None:
        if not self._shared_in_time(column, groups, []):
            return None
        # A smooth effect may be a trend, or that of an age or a salary. No test can tell which.
        age = bool(_AGES.intersection(words_of(column.name)))
        doubtful = age or not (column.is_dated or column.counts_periods)
        if not doubtful or self._shared_in_time(column, groups, [column]):
            by_name = column.counts_periods and not column.is_dated
            return RelatedRows(column.name, time=column.cells, by_name=by_name)
        if age:
            notify(
                f"The target changes with {column.name!r}, which by its name gives an age. If it "
                f"is the rows' time, use --time {column.name!r}."
            )
        return None

    def _shared_in_time(
        self, column: _Suspect, groups: _Suspect | None, own: list[_Suspect]
    ) -> bool:
        rows = _distinct_rows(column, self.keys)[:_MOST_ROWS]
        rows = rows[np.argsort(column.cells[rows], kind="stable")]
        others = [c for c in self.columns if not (c.is_dated or c.counts_periods or c is column)]
        left, unexplained = self._residuals(others + own, rows, self.keys)
        # Where little can be predicted, as of a rare class, a small drift is a large part of it.
        least = float(np.clip((1 - unexplained) / 4, _SLIGHT / 3, _SLIGHT))
        least = max(least, _MISFIT / unexplained)
        # Rows that share a code agree for that reason, be it one that looks like a day's number.
        groups = column if column.is_code else groups
        units = rows if groups is None else groups.cells[rows]
        if any(self._correlation(left, n, least, units, same=False) for n in (_NEAR, _FAR)):
            return True
        # Each of many shops may wander in its own way.
        series = _series(others[:_MOST_COLUMNS], rows, column.cells[rows], left[:, 0])
        order, swings = np.argsort(series, kind="stable"), pd.DataFrame(left)
        left = (swings - swings.groupby(series).transform("mean")).to_numpy()[order]
        return bool(series.any() and self._correlation(left, _NEAR, _STRONG, series[order], True))

    def _residuals(
        self, columns: list[_Suspect], rows: Ints, halving: Keys
    ) -> tuple[Floats, float]:
        """Also the share of the variance that they hold."""
        columns = sorted(columns, key=lambda column: column.name)[:_MOST_COLUMNS]
        numbers = [c.cells[rows] for c in columns if c.kind != "category"]
        categories = [c.cells[rows] for c in columns if c.kind == "category"]
        scores = self.scores[rows]
        left = residuals(numbers, categories, scores, mix(halving[rows], 2) % 2 == 0)
        return left, max(float(np.square(left).sum() / (np.square(scores).sum() or 1.0)), 1e-9)

    def _correlation(
        self, left: Floats, reach: int, least: float, units: np.ndarray, same: bool
    ) -> float:
        """Between rows up to `reach` apart whose `units` are the same, or differ; 0 if slight."""
        products = [
            np.einsum("ij,ij->i", left[lag:], left[:-lag])[(units[lag:] == units[:-lag]) == same]
            for lag in range(1, min(reach, len(left) - 1) + 1)
        ]
        pairs = np.concatenate([np.zeros(0), *products])
        if len(pairs) < _FEWEST_GROUPS or not beyond_chance(pairs, tests=self.n_tests):
            return 0.0
        correlation = float(pairs.mean() * len(left) / np.square(left).sum())
        return correlation if correlation >= least else 0.0


def _are_even(cells: Floats) -> bool:
    """Whether the values are spread over their range, as codes are and measurements are not."""
    values = np.unique(cells[~np.isnan(cells)])
    gaps = (values - values[0]) / np.ptp(values) - np.linspace(0, 1, len(values))
    return bool(np.abs(gaps).max() < 1 / 4)


def _series(columns: list[_Suspect], rows: Ints, time: Floats, targets: Floats) -> Keys:
    cells = np.reshape([c.cells[rows] for c in columns], (-1, len(rows))).T
    levels = np.array([len(c.levels) for c in columns], np.int64)
    examples = Examples(cells, levels, targets, 0, np.ones(len(rows)), time=time)
    return series_keys(cells, series_columns(examples))


def _distinct_rows(column: _Suspect, keys: Keys) -> Ints:
    """One of each set of copies, which would agree for no other reason, in the order of `keys`."""
    rows = np.unique(keys, return_index=True)[1]
    return rows[~np.isnan(column.cells[rows])]


def _describe_groups(columns: Sequence[_Suspect], groups: Floats, rows: Ints) -> bool:
    """Whether most columns differ far less within a group than across the table."""
    same: Bools = groups[rows[1:]] == groups[rows[:-1]]
    alike = []
    for column in columns[:_MOST_COLUMNS]:
        steps = np.abs(np.diff(binned(column.cells[rows], column.kind == "category")))
        steps = steps > 0 if column.kind == "category" else steps
        if steps.any() and same.any():
            alike.append(steps[same].mean() < steps[~same].mean() / 3)
    return len(alike) > 1 and bool(np.mean(alike) >= 0.5)
