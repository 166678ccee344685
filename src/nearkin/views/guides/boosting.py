"""Boosted trees: grown by LightGBM, and then kept as arrays."""

import re
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.errors import InputError
from nearkin.numerics.projection import Projector
from nearkin.numerics.trees import Trees
from nearkin.search import map_threads
from nearkin.views.guides.features import Features
from nearkin.views.guides.oblique import ObliqueTrees, fit_directions, n_directions, with_sums
from nearkin.views.guides.skew import TWEEDIE_POWER
from nearkin.views.guides.task import CrossFitted, Task

_ROUNDS_A_CHECK = 8
_MOST_HASTE, _FASTEST_RATE = 2.5, 0.4
_ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS = 50, 96, 255
_LEAST_GAIN = 3e-4
_PAST_BEST = 1.4
"""The mean of all folds' fits overfits later than any one of them."""
_CHECKED_ROWS, _DIRECTION_ROWS = 20_000, 6_000
_OPENMP = {
    "linux": "Install the system's OpenMP library: 'apt install libgomp1' or 'dnf install libgomp'",
    "darwin": "Install the system's OpenMP library: 'brew install libomp'",
}
QUIET_AND_SERIAL = {"verbose": -1, "num_threads": 1, "force_col_wise": True}
_SETTINGS = QUIET_AND_SERIAL | {
    "deterministic": True,
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
    "boost_from_average": False,
    "use_missing": False,
    "bin_construct_sample_cnt": 50_000,
}


@dataclass(frozen=True)
class Boosting:
    leaves: int
    rate: float
    rounds: int
    """At most, at that rate. The held-out loss of all folds together says when to stop."""
    column_share: float
    leaf_rows: int
    row_share: float = 1.0
    random_thresholds: bool = False
    oblique: bool = False
    """Whether each fold's trees also get weighted sums of features, of their own."""

    def usual_steps(self, task: Task) -> float:
        return self.rounds

    def step_work(self, task: Task, features: Features) -> float:
        """A tree for each output. It tries each column at each leaf, and passes over the rows once
        for each level."""
        n_rows = len(task.splits[0][0])
        columns = (features.width + self.oblique * n_directions(features.width)) * self.column_share
        leaves = min(self.leaves, 2 + n_rows / self.leaf_rows / 2)
        passes = n_rows * (0.03 + 0.0004 * columns * np.log2(leaves))
        return len(task.baseline) * (30 + leaves * (6 + 0.4 * columns) + passes)

    def cross_fit(
        self,
        task: Task,
        features: Features,
        n_steps: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> CrossFitted:
        """With fewer rounds than usual, each goes further, and on all rows, which is quicker."""
        seeds = rng.integers(2**30, size=len(task.splits))
        haste = min(self.rounds / n_steps, _MOST_HASTE)
        settings = self._settings(task, min(self.rate * haste, _FASTEST_RATE))
        if n_steps < self.rounds:
            settings["bagging_freq"] = 0
        if features.directions is not None:
            settings["monotone_constraints"] = features.directions.tolist()

        directions = _directions(task, features, rng) if self.oblique else []

        def read(fold: int, rows: Ints) -> Singles:
            matrix = features.by_fold[fold][rows]
            return with_sums(matrix, Projector(directions[fold])) if directions else matrix

        def start(fold: int) -> Any:
            return _booster(task, partial(read, fold), fold, settings | {"seed": seeds[fold]})

        boosters = map_threads(start, range(len(seeds)), n_jobs)
        best, taken = _grow(boosters, n_steps, n_jobs)
        rounds, n_outputs = min(int(_PAST_BEST * best), taken), len(task.baseline)
        fits = [read_trees(b.model_to_string(num_iteration=rounds), n_outputs) for b in boosters]
        if task.log_scale:
            fits = [fit.times(1 / task.log_scale.variation) for fit in fits]
        held_out = np.empty(task.outcomes.shape)
        for fold, (_, rows) in enumerate(task.splits):
            sums = np.zeros((len(rows), n_outputs))
            fits[fold].add_scores(read(fold, rows), sums)
            held_out[rows] = sums
        width, added = features.width, self.oblique * n_directions(features.width)
        trees = sum_trees([fit.skipping(width, fold * added) for fold, fit in enumerate(fits)])
        trees = trees.times(1 / len(fits))
        mean = ObliqueTrees(np.hstack(directions), trees) if directions else trees
        gains = np.array([b.feature_importance("gain", rounds)[:width] for b in boosters])
        return CrossFitted(mean, held_out, taken, best >= 0.9 * n_steps, gains)

    def _settings(self, task: Task, rate: float) -> dict[str, Any]:
        n_outputs = len(task.baseline)
        objective = "multiclass" if n_outputs > 1 else "binary" if task.classify else "regression"
        if task.log_scale or task.usual_error:
            objective = "tweedie" if task.log_scale else "fair"
        return _SETTINGS | {
            "objective": objective,
            "fair_c": task.usual_error or 1.0,
            "tweedie_variance_power": TWEEDIE_POWER,
            "num_class": n_outputs,
            "num_leaves": self.leaves,
            "learning_rate": rate,
            "feature_fraction": self.column_share,
            "min_data_in_leaf": self.leaf_rows,
            "bagging_fraction": self.row_share,
            "bagging_freq": int(self.row_share < 1),
            "extra_trees": self.random_thresholds,
            "max_bin": min(max(len(task.folds) // _ROWS_A_BIN, _FEWEST_BINS), _MOST_BINS),
            "lambda_l2": 4.0,
        }


def load_lightgbm() -> Any:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        advice = _OPENMP.get(sys.platform, "") if isinstance(error, OSError) else ""
        raise InputError(
            f"Fitting guides needs LightGBM, which did not load ({error}). "
            f"{advice or 'Install it again'}. Or fit with guides=False (--set guides=false)."
        ) from error
    return lightgbm


def _directions(task: Task, features: Features, rng: np.random.Generator) -> list[Floats]:
    samples = (rng.permutation(inside)[:_DIRECTION_ROWS] for inside, _ in task.splits)
    return [
        fit_directions(matrix[rows], task.outcomes[rows], task.weights[rows], rng)
        for matrix, rows in zip(features.by_fold, samples, strict=True)
    ]


def _booster(
    task: Task, read: Callable[[Ints], Singles], fold: int, settings: dict[str, Any]
) -> Any:
    lightgbm, targets, baseline = load_lightgbm(), task.examples.targets, task.baseline
    if task.log_scale:
        targets, baseline = task.log_scale.relative(targets), baseline * task.log_scale.variation

    def dataset(rows: Ints, reference: Any = None) -> Any:
        start = np.tile(baseline, (len(rows), 1))
        return lightgbm.Dataset(
            read(rows),
            targets[rows],
            reference,
            weight=task.weights[rows] if np.ptp(task.weights) else None,
            init_score=start if start.shape[1] > 1 else start[:, 0],
            params=settings,
        )

    inside, outside = task.splits[fold]
    training, checked = dataset(inside), outside[:: 1 + len(outside) // _CHECKED_ROWS]
    return lightgbm.Booster(settings, training).add_valid(dataset(checked, training), "held out")


def _grow(boosters: list[Any], most: int, n_jobs: int | None) -> tuple[int, int]:
    """The best number of rounds, and how many were grown. One number for all folds flatters them
    less than one for each."""
    thread = threading.local()

    def advance(booster: Any) -> float:
        if not hasattr(thread, "silencer"):  # LightGBM is quiet only on threads that told it so.
            thread.silencer = load_lightgbm().Dataset(np.zeros((1, 1)), params=_SETTINGS)
            thread.silencer.construct()
        for _ in range(_ROUNDS_A_CHECK):
            booster.update()
        return booster.eval_valid()[0][2]

    least, best = np.inf, _ROUNDS_A_CHECK
    for rounds in range(_ROUNDS_A_CHECK, most + _ROUNDS_A_CHECK, _ROUNDS_A_CHECK):
        loss = sum(map_threads(advance, boosters, n_jobs))
        if loss < least * (1 - _LEAST_GAIN):
            least, best = loss, rounds
        if rounds - best >= most // 20 + best // 16:
            break
    return best, rounds


def read_trees(model: str, n_outputs: int) -> Trees:
    """From LightGBM's text format. It numbers a tree's splits as they were made, gives the right
    side of split i the leaf number i + 1, and writes leaf n as the child ~n."""

    def field(name: str, dtype: type) -> np.ndarray:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", model)).split(), dtype)

    sizes = field("num_leaves", np.int64) - 1
    starts = np.append(0, np.cumsum(sizes))
    lefts, firsts = field("left_child", np.int64), np.repeat(starts[:-1], sizes)
    leftmost = lefts.copy()
    while (inner := leftmost >= 0).any():
        leftmost[inner] = lefts[firsts[inner] + leftmost[inner]]
    exact = field("threshold", np.float64)
    rounded = exact.astype(np.float32)
    return Trees(
        starts,
        np.arange(len(sizes)) % n_outputs,
        field("split_feature", np.int64),
        np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        ~leftmost,
        field("leaf_value", np.float64).astype(np.float32),
    )


def sum_trees(parts: list[Trees]) -> Trees:
    def joined(name: str) -> Any:
        return np.concatenate([getattr(part, name) for part in parts])

    sizes = np.concatenate([np.diff(part.starts) for part in parts])
    names = "outputs", "features", "thresholds", "split_leaves", "values"
    return Trees(np.append(0, np.cumsum(sizes)), *map(joined, names))
