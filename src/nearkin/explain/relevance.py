"""How much a model relies on each column: the skill that it loses when the column is shuffled.

Skill is R², or the Brier skill score. Without labels it is scored against the model's own answers
for the intact rows, which for a calibrated model has the same mean and far less noise.
"""

from collections.abc import Sequence

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.search.threads import BLOCK_NUMBERS, blocks_of

_PREDICTIONS, _FEWEST_ROWS, _MOST_ROWS = 4096, 64, 512
_GROUPS_A_ROUND, _MOST_ROUNDS, _PIECES = 64, 4, 8
_STANDING_OUT = 1.5
_SWAPPED = 0.1


def skill_lost(
    ensemble: Ensemble,
    queries: Queries,
    truth: Floats | None,
    groups: Sequence[Ints],
    n_jobs: int | None,
) -> Floats:
    """Groups × rows: the skill lost when a group of columns is taken from another training row.

    `truth` is shaped as the predictions are.
    """
    cells, intact = queries.cells, ensemble.predict(queries, n_jobs)
    truth = intact if truth is None else truth
    costs = 1.0 if ensemble.class_weights is None else truth @ ensemble.class_weights
    unit = np.abs(truth).max() or 1.0  # keeps the squares of huge targets finite

    def losses(values: Floats) -> Floats:
        return costs * (((values - truth) / unit) ** 2).sum(axis=-1)

    donors = draw_rows(ensemble, len(cells), np.random.default_rng(1))
    lost = np.zeros((len(groups), len(cells)))
    for some in blocks_of(len(groups), cells.size + intact.size):
        block = groups[some]
        shuffled = np.tile(cells, (len(block), 1, 1))
        for copy, columns in zip(shuffled, block, strict=True):
            copy[:, columns] = donors[:, columns]
        values = ensemble.predict(Queries(np.concatenate(shuffled), new=queries.new), n_jobs)
        lost[some] = losses(values.reshape(len(block), len(cells), -1))
    return (lost - losses(intact)) / (losses(ensemble.examples.prior).mean() or 1.0)


def relevance_shares(ensemble: Ensemble, columns: Ints, n_jobs: int | None) -> Floats:
    """Each column's share of the skill lost on rows like the training rows.

    Only `columns` are tried. Many are shuffled in groups, of which the strongest are split and
    tried again, so the cost does not grow with their number. A group that is left shares evenly.
    """
    shares = np.zeros(len(ensemble.examples.levels))
    if not len(columns):
        return shares
    groups = np.array_split(columns, min(len(columns), _GROUPS_A_ROUND))
    probes = _probes(ensemble, columns, min(_PREDICTIONS // len(groups), most_rows(ensemble)))
    waiting: list[Ints] = []
    for _ in range(_MOST_ROUNDS):
        lost = skill_lost(ensemble, Queries(probes), None, groups, n_jobs).mean(axis=1)
        for group, amount in zip(groups, lost, strict=True):
            shares[group] = amount / len(group)
        ordinary = _STANDING_OUT * np.median(shares[columns])
        waiting += [group for group in groups if len(group) > 1 and shares[group[0]] > ordinary]
        waiting.sort(key=lambda group: shares[group].sum())
        groups = []
        while waiting and len(groups) <= _GROUPS_A_ROUND - _PIECES:
            groups += filter(len, np.array_split(waiting.pop(), _PIECES))
        if not groups:
            break
    return shares / (shares.sum() or 1.0)


def _probes(ensemble: Ensemble, columns: Ints, count: int) -> Floats:
    """Training rows with a few cells from others, since a model may know its own rows by heart."""
    rng = np.random.default_rng(0)
    probes, donors = np.split(draw_rows(ensemble, 2 * count, rng), 2)
    swapped = rng.permuted(np.tile(columns, (count, 1)), axis=1)
    places = np.arange(count)[:, None], swapped[:, : int(_SWAPPED * len(columns)) + 1]
    probes[places] = donors[places]
    return probes


def most_rows(ensemble: Ensemble) -> int:
    """To probe at once: fewer where each answer holds thousands of classes."""
    return min(max(BLOCK_NUMBERS // (ensemble.examples.n_classes + 1), _FEWEST_ROWS), _MOST_ROWS)


def draw_rows(ensemble: Ensemble, count: int, rng: np.random.Generator) -> Floats:
    """The cells of training rows, drawn by mass."""
    examples = ensemble.examples
    return rng.choice(examples.cells, count, p=examples.mass / examples.total_mass)
