"""What would have turned a decision: a few cells, taken from rows that got another outcome.

The query moves towards each of several such rows, always by the one cell that helps most, until
the model decides otherwise (after NICE: Brughmans, Leyman and Martens, 2024). Each change is then
dropped, or made smaller, for as long as the decision stays turned.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.indexes import Queries
from nearkin.errors import InputError
from nearkin.explain.training_rows import TrainingRows
from nearkin.search.threads import BLOCK_NUMBERS, blocks_of
from nearkin.tables.schema import categorical_positions

MOST_CHANGES = 10
_MOST_ROWS, _TRIED_ROWS = 20_000, 256
_PATHS, _MOVES, _RUNGS = 32, 32, 16


@dataclass(frozen=True, eq=False)
class Changes:
    columns: Ints
    """Columns of cells. There are none if nothing was found."""
    rows: Ints
    """The training row whose cell each column takes."""
    values: Floats
    """What the model predicts once all are made."""
    fixed: Ints


def find_changes(training: TrainingRows, cells: Floats, values: Floats, fixed: Any) -> Changes:
    """`fixed` names columns, as a model's `categorical` does."""
    if training.policy is None:
        raise InputError("This model predicts a number, so there is no decision to turn.")
    schema = training.schema
    held = np.isin(schema.positions, list(categorical_positions(fixed, schema.names, "fixed")))
    search = _Search(training, cells, int(training.policy.choose(values)), ~held)
    donors = search.lessened(search.first_to_turn())
    columns = np.flatnonzero(donors >= 0)
    columns = columns[np.argsort(-training.profile.relevance[columns], kind="stable")]
    turned = training.predictor.predict(search.queries(donors[None]), training.n_jobs)[0]
    return Changes(columns, search.rows[donors[columns]], turned, np.flatnonzero(held))


class _Search:
    """A trial holds, for each column, the place in `rows` of its donor, or −1 for no change."""

    def __init__(self, training: TrainingRows, cells: Floats, decided: int, free: Bools) -> None:
        self._training, self._decided, profile = training, decided, training.profile
        rows = np.flatnonzero(training.examples.targets != decided)
        rows = rows[:: len(rows) // min(_MOST_ROWS, BLOCK_NUMBERS // (len(cells) + 1) + 1) + 1]
        apart = profile.differences(cells, training.examples.cells[rows], training.new)
        order = np.argsort(apart @ profile.influence, kind="stable")
        self.rows, self._apart = rows[order], apart[order]
        self._cells = np.vstack([training.examples.cells[self.rows], cells])
        # Leaving a value out is no advice.
        self._usable = (self._apart > 0) & free & profile.consulted & ~np.isnan(self._cells[:-1])

    def queries(self, trials: Ints) -> Queries:
        return Queries(np.take_along_axis(self._cells, trials, axis=0), new=self._training.new)

    def first_to_turn(self) -> Ints:
        """Of the shortest paths that turn the decision, the one whose changes are smallest."""
        donors, unchanged = self._donors(), np.full(self._cells.shape[1], -1)
        trials = np.tile(unchanged, (len(donors), 1))
        for _ in range(MOST_CHANGES):
            # On a plateau, as of a unanimous vote, the largest difference goes first.
            sizes = (self._apart * self._usable)[donors] * self._training.profile.influence
            sizes[trials >= 0] = 0
            ranked = np.argsort(-sizes, axis=1, kind="stable")[:, :_MOVES]
            paths, places = np.nonzero(np.take_along_axis(sizes, ranked, axis=1))
            if not len(paths):
                break
            moved = trials[paths]
            moved[np.arange(len(paths)), ranked[paths, places]] = donors[paths]
            turned, leads = self._judge(moved)
            if turned.any():
                return self._smallest(moved[turned])
            order = np.argsort(leads, kind="stable")
            best = order[np.unique(paths[order], return_index=True)[1]]
            donors, trials = donors[paths[best]], moved[best]
        return unchanged

    def lessened(self, trial: Ints) -> Ints:
        for _ in range(4 * np.count_nonzero(trial >= 0)):
            options = [trial]
            for j in np.flatnonzero(trial >= 0).tolist():
                options += [np.r_[trial[:j], d, trial[j + 1 :]] for d in self._between(j, trial[j])]
            trials = np.array(options)
            turned = self._judge(trials)[0]
            turned[0] = True
            if np.array_equal(best := self._smallest(trials[turned]), trial):
                break
            trial = best
        return trial

    def _donors(self) -> Ints:
        """The nearest rows whose free cells turn the decision, and those that turn it furthest."""
        places = np.arange(len(self.rows))
        tried = np.union1d(places[:_TRIED_ROWS], places[:: len(places) // _TRIED_ROWS + 1])
        if not len(tried):
            return tried
        turned, leads = self._judge(np.where(self._usable[tried], tried[:, None], -1))
        furthest = tried[np.argsort(leads, kind="stable")]
        return np.union1d(tried[turned][: _PATHS // 2], furthest[: _PATHS // 2])

    def _between(self, j: int, donor: int) -> Ints:
        """No change, then donors of numbers that lie between the query's and this donor's."""
        column = self._cells[:, j]
        low, high = np.sort(column[[-1, donor]])
        is_number = not self._training.examples.levels[j]
        inside = np.flatnonzero((column > low) & (column < high) & is_number)
        nearest = inside[np.unique(column[inside], return_index=True)[1]]
        return np.append(-1, nearest[:: len(nearest) // _RUNGS + 1])

    def _smallest(self, trials: Ints) -> Ints:
        """The fewest changes, then the least in standard deviations. Another category is one."""
        cells, spreads = self.queries(trials).cells, self._training.profile.spreads
        with np.errstate(all="ignore"):
            sizes = np.nan_to_num(np.abs(cells - self._cells[-1]) / spreads, nan=1.0, posinf=1.0)
        changed = trials >= 0
        return trials[np.lexsort(((sizes * changed).sum(axis=1), changed.sum(axis=1)))[0]]

    def _judge(self, trials: Ints) -> tuple[Bools, Floats]:
        """Whether each turns the decision, and by how much the decided class still leads."""
        training, turned, leads = self._training, [], []
        assert training.policy is not None
        for some in blocks_of(len(trials), trials.shape[1] + training.examples.n_classes):
            values = training.predictor.predict(self.queries(trials[some]), training.n_jobs)
            turned.append(training.policy.choose(values) != self._decided)
            leads.append(values[:, self._decided] - np.delete(values, self._decided, 1).max(axis=1))
        return np.concatenate(turned), np.concatenate(leads).round(8)
