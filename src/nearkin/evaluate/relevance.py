"""How much a model relies on each column: the skill that it loses when the column is shuffled."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Queries
from nearkin.errors import InputError, Notice
from nearkin.explain.profile import profile_of
from nearkin.progress import track

MAX_COLUMNS = 2_000
_PREDICTIONS = 40_000
_FEWEST_ROWS, _MOST_ROWS = 50, 1_000
_MOST_SHUFFLES = 5
_BLOCK_CELLS = 2**21


def column_relevance(model: Any, X: pd.DataFrame, y: Any) -> pd.DataFrame:
    """For a fitted model and rows that it has not seen: each column's `relevance` and the
    standard `error` of that, the most relevant first.

    Skill is R², or its counterpart for probabilities, the Brier skill score: 1 for a perfect
    model and 0 for one that ignores every column.
    """
    if len(X) != len(y):
        raise InputError(f"X has {len(X):,} rows and y has {len(y):,}. Give a target for each row.")
    return relevance_over_folds([(model, np.arange(len(X)))], pd.DataFrame(X), y)


def relevance_over_folds(
    folds: Sequence[tuple[Any, Ints]], X: pd.DataFrame, y: Any
) -> pd.DataFrame:
    """`folds` pairs fitted models with the positions of rows that they have not seen."""
    names, truth, rng = list(folds[0][0].column_kinds_), np.asarray(y), np.random.default_rng(0)
    if len(names) > MAX_COLUMNS:
        raise InputError(f"Relevance is measured for at most {MAX_COLUMNS:,} columns.")
    available = sum(len(test) for _, test in folds)
    wanted = min(np.clip(_PREDICTIONS // len(names), _FEWEST_ROWS, _MOST_ROWS), available)
    shuffles = int(np.clip(_MOST_ROWS // wanted, 1, _MOST_SHUFFLES))
    shuffles = min(shuffles, max(_PREDICTIONS // (len(names) * wanted), 1))
    rises, guesses = [], []
    for model, test in track(folds, "Weighing the columns", len(folds)):
        rows = rng.permutation(test)[: -(-wanted * len(test) // available)]
        trial = _Trial(model, X.iloc[rows], truth[rows], _unit(model, truth))
        rises.append(np.mean([trial.rises(rng) for _ in range(shuffles)], axis=0))
        guesses.append(trial.losses(model.ensemble_.prior()))
    lost = np.concatenate(rises, axis=1) / (np.concatenate(guesses).mean() or 1.0)
    table = {"relevance": lost.mean(axis=1), "error": lost.std(axis=1) / np.sqrt(lost.shape[1])}
    frame = pd.DataFrame(table, pd.Index(names, name="column"))
    return frame.sort_values("relevance", ascending=False, kind="stable")


def _unit(model: Any, truth: np.ndarray) -> float:
    """Keeps the squares of huge targets finite."""
    return 1.0 if hasattr(model, "classes_") else float(np.abs(truth).max()) or 1.0


class _Trial:
    """One model and some rows that it has not seen."""

    def __init__(self, model: Any, X: pd.DataFrame, truth: np.ndarray, unit: float) -> None:
        self._model, self._unit = model, unit
        with warnings.catch_warnings(action="ignore", category=Notice):
            self._cells = model._queries(X).cells
        self._wanted, self._costs = truth[:, None], np.ones(len(truth))
        if hasattr(model, "classes_"):
            self._wanted = (truth[:, None] == model.classes_).astype(np.float64)
            self._costs = self._wanted @ model.class_weights_
        self._intact = self.losses(self._predict(self._cells))

    def losses(self, values: Floats) -> Floats:
        return self._costs * (((values - self._wanted) / self._unit) ** 2).sum(axis=-1)

    def rises(self, rng: np.random.Generator) -> Floats:
        """Columns × rows: the rise in loss when a cell is taken from a random training row."""
        schema, ensemble, cells = self._model.schema_, self._model.ensemble_, self._cells
        rises = np.zeros((len(schema.columns), len(cells)))
        consulted = np.flatnonzero(profile_of(ensemble).consulted)
        size = max(_BLOCK_CELLS // max(cells.size, 1), 1)
        for start in range(0, len(consulted), size):
            columns = consulted[start : start + size]
            shuffled = np.tile(cells, (len(columns), 1, 1))
            for copy, column in zip(shuffled, columns, strict=True):
                copy[:, column] = rng.choice(ensemble.examples.cells[:, column], len(cells))
            values = self._predict(shuffled.reshape(-1, cells.shape[1]))
            losses = self.losses(values.reshape(len(columns), len(cells), -1))
            rises[schema.positions[columns]] = losses - self._intact
        return rises

    def _predict(self, cells: Floats) -> Floats:
        return self._model.ensemble_.predict(Queries(cells), self._model.n_jobs)
