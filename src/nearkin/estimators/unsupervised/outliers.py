"""Rows that lie far from the others, and the columns that put them there."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.utils import Tags

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Member, Space
from nearkin.errors import check_number
from nearkin.estimators.unsupervised.base import UnsupervisedModel
from nearkin.rules import Neighbors
from nearkin.rules.neighbors import ratio
from nearkin.tables.examples import Examples
from nearkin.tables.frames import as_rows, as_table
from nearkin.tables.training import Training
from nearkin.tables.wild import tame
from nearkin.views.covariance import COVARIANCE_ROWS, Whitened, fit_covariance, split_flags
from nearkin.views.encodings import Encoding, Lookup, OneHot
from nearkin.views.view import Stretch, View
from nearkin.views.yardstick import by_column, yardstick_basis

_MOST_WHITENED = 512
_SAMPLE_ROWS, _SAMPLE_NEIGHBORS = 256, 16
_FENCE, _SPARSER = 3.0, 12
_LARGE_LEVEL, _RARE_ROWS = 0.1, 0.1  # shares of the rows
_RARER = 5  # Small counts differ this many times by chance.
_ROWS_BEHIND_THE_LIMIT = 10_000


@dataclass(eq=False, repr=False)
class NeighborOutliers(UnsupervisedModel):
    """Scores each row of a mixed table by how far it lies from other rows.

    Half of the score is the mean distance to the nearest training rows. The other half is that to
    the nearest of a small sample, so that a tight cluster of odd rows cannot vouch for itself. The
    distance allows for how columns go together, so usual values in an unusual combination stand out
    too. The methods are those of `LocalOutlierFactor(novelty=True)`, and X=None means the training
    rows, each without itself.

    Parameters
    ----------
    n_neighbors : int
    contamination : "auto" or float
        The share of the training rows to call outliers. "auto" calls so those beyond Tukey's outer
        fence: the scores' upper quartile plus three interquartile ranges. In one or two columns
        the limit is higher, as an ordinary tail would pass that.
    categorical, n_jobs, random_state :
        As for the models with a target.

    Examples
    --------
    >>> people = pd.DataFrame({"age": range(20, 60), "years worked": range(40)})
    >>> NeighborOutliers().fit(people).predict([[45, 25], [22, 38]])
    array([ 1, -1])
    """

    n_neighbors: int = 20
    _: KW_ONLY
    contamination: float | str = "auto"
    offset_: float = field(init=False)
    constants_: dict[int, float | str] = field(init=False)
    """By position, the value of each column that had only one."""

    novelty = True  # How scikit-learn tells that `predict` is for new rows.

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a table as it is, outliers and all. `y` is ignored."""
        examples = super().fit(X).ensemble_.examples
        cells = examples.cells
        ends = self.schema_.positions.tolist(), np.fmin.reduce(cells), np.fmax.reduce(cells)
        self.constants_ = {at: v for at, v in self.schema_.constants.items() if not pd.isna(v)}
        for j, (at, low, high) in enumerate(zip(*ends, strict=True)):
            if low == high and not examples.levels[j]:  # It varies only in being empty.
                self.constants_[at] = float(low)
        if self.contamination == "auto":
            rows = examples.sample(_ROWS_BEHIND_THE_LIMIT, self._rng())
            distances = self._distances(Queries(examples.cells[rows], rows))
            limit = _automatic_limit(distances, examples.cells.shape[1])
        else:
            limit = _limit_for_share(self._distances(self._asked(None)), float(self.contamination))
        self.offset_ = -float(limit) * (1 + 1e-9)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Ints:
        """−1 for each outlier of X, and 1 for any other row. Each is judged without itself."""
        return self.fit(X).predict()

    def score_samples(self, X: Any = None) -> Floats:
        """Minus the mean distance: higher is more usual."""
        distances = self._distances(self._asked(X))
        return -np.hypot(distances, np.sqrt(self._departures(X).sum(axis=1)))

    def decision_function(self, X: Any = None) -> Floats:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any = None) -> Ints:
        """−1 for an outlier, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def odd_columns(self, X: Any = None) -> pd.DataFrame:
        """Rows × columns: each one's share of the squared distance to the row's neighbours."""
        queries, basis = self._asked(X), self.members_[0].space.view.basis
        given = self.schema_.positions[replace(basis, flagged=np.arange(0)).sources]
        squares = np.zeros((len(queries), self.n_features_in_))
        for block, neighbors, weights in self._neighborhoods(queries):
            found = neighbors.found
            offsets = neighbors.points[found.points] - neighbors.query_points[found.queries]
            shape = len(found.starts) - 1, len(weights)
            by_query = csr_array((weights, np.arange(shape[1]), found.starts), shape) @ offsets**2
            squares[block] += by_column(by_query, given, self.n_features_in_)
        squares += self._departures(X)
        shares = ratio(squares, squares.sum(axis=1, keepdims=True))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(shares, index, self.schema_.names)

    def __sklearn_tags__(self) -> Tags:
        return replace(super().__sklearn_tags__(), estimator_type="outlier_detector")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not (isinstance(self.contamination, str) and self.contamination == "auto"):
            check_number("contamination", self.contamination, 0, 0.5)

    def _space(self, training: Training) -> Space:
        """The distance of `unfamiliar`, whitened so that each coordinate stays its column's."""
        examples = training.examples
        basis = yardstick_basis(examples)
        encodings = tuple(new for old in basis.encodings for new in _with_rarity(old, examples))
        basis = replace(basis, flagged=np.arange(0), encodings=encodings)
        view = View(basis, (Stretch(np.ones(basis.width)),))
        if basis.width <= min(_MOST_WHITENED, len(examples) / 2):
            basis, n_numbers = replace(basis, flagged=basis.numbers), len(basis.numbers)
            clip = Stretch(np.ones(basis.width))
            cells = tame(examples.take(examples.sample(COVARIANCE_ROWS, self._rng()))).cells
            values, missing = split_flags(clip.apply(basis.encode(cells)), n_numbers)
            whitened = Whitened(fit_covariance(values, missing), n_numbers)
            view = View(basis, (clip, whitened))
        return Space(view, name="all columns")

    def _asked(self, X: Any) -> Queries:
        rows = self._rows(X)
        return replace(rows, own=np.argsort(self.row_names_.positions)) if X is None else rows

    def _departures(self, X: Any) -> Floats:
        """Rows × columns: the squared distance of cells that differ where training never did.
        One such cell among n rows lies √n deviations out, and it always passes the limit."""
        schema = self.schema_
        if X is None:
            return np.zeros((1, len(schema.columns)))
        table = as_table(as_rows(X))
        sources, changed = schema.locate(table), np.zeros((len(table.data), len(schema.columns)))
        for at, value in self.constants_.items():
            column, given = schema.columns[at], table.column(sources[at])
            if isinstance(value, str):
                column, value = replace(column, levels=(value,)), 0.0
            cells = column.cells(given)
            # A float32 has the same value, in fewer digits.
            changed[:, at] = ~np.isnan(cells) & (cells != value) & (cells != np.float32(value))
        return changed * (len(self.ensemble_.examples) + self.offset_**2)

    def _distances(self, queries: Queries) -> Floats:
        distances = np.zeros(len(queries))
        for block, neighbors, weights in self._neighborhoods(queries):
            distances[block] += neighbors.by_query(weights * neighbors.found.distances)
        return distances

    def _neighborhoods(self, queries: Queries) -> Iterator[tuple[slice, Neighbors, Floats]]:
        """Over both searches, each query's weights add up to 1."""
        whole = self.ensemble_
        (member,) = whole.members
        rows = whole.examples.sample(_SAMPLE_ROWS, np.random.default_rng(0))
        wide = Member(member.space, member.rule, min(_SAMPLE_NEIGHBORS, len(rows) // 4 + 2))
        sample = Ensemble((wide,), whole.examples.take(rows), None)
        for ensemble, asked in ((whole, queries), (sample, replace(queries, own=None))):
            for block, found, _ in ensemble.blocks(ensemble.members, asked, self.n_jobs):
                neighbors = found[member.space]
                shares = neighbors.shares(ensemble.members[0].k)
                if ensemble is sample:  # Its nearest row may be the query itself.
                    shares -= neighbors.shares(1)
                totals = neighbors.by_query(shares)[neighbors.found.queries]
                yield block, neighbors, ratio(shares, 2 * totals)


def _limit_for_share(distances: Floats, share: float) -> float:
    """Tied rows are marked together, so the count is the nearest that ties allow. It is compared by
    its root, since to mark none is further off than to mark a few too many."""
    ranked = np.sort(distances)
    marked = len(ranked) - np.searchsorted(ranked, ranked * (1 + 1e-9), side="right")
    return float(ranked[np.argmin(np.abs(np.sqrt(marked) - np.sqrt(share * len(ranked))))])


def _automatic_limit(distances: Floats, n_columns: int) -> float:
    """In one or two columns most rows lie so close that any ordinary tail passes the fence. So a
    row within one deviation of its neighbours must also lie where rows are far sparser, or in the
    farthest hundredth."""
    low, high, far = np.quantile(distances, [0.25, 0.75, 0.99])
    if high == low:  # Most rows have copies, which leaves the fence no width.
        return max(high, min(far, 1))
    sparse = np.minimum(distances, 1).mean() * _SPARSER ** (1 / max(n_columns, 1))
    return max(high + _FENCE * (high - low), min(sparse, far, 1))


def _with_rarity(encoding: Encoding, examples: Examples) -> tuple[Encoding, ...]:
    """Where many levels share a coordinate, the few with their own would look the odd ones. So
    only large levels keep theirs, and one more coordinate says how much rarer than most each is."""
    if not isinstance(encoding, OneHot):
        return (encoding,)
    column, mass = encoding.column, examples.level_mass(encoding.column)
    if np.count_nonzero(mass) < encoding.width:
        return (encoding,)
    large = mass >= _LARGE_LEVEL * examples.total_mass
    usual = np.quantile(mass[examples.codes(column)], _RARE_ROWS)
    rarity = np.log(np.maximum(usual / (_RARER * np.maximum(mass, 1)), 1))
    return OneHot(column, np.where(large, np.cumsum(large), 0)), Lookup(column, rarity[:, None])
