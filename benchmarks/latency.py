"""How long people wait: for one row, for a batch, and for a command to start.

Run as `python -m benchmarks.latency`; docs/scale.md explains the results. Every model gets one
thread, and times are CPU time, so that a busy machine changes little.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nearkin
from benchmarks.common import argument_parser, at_most, print_table

PARTS = ["predicting", "starting", "compiling"]
# Training rows, categorical columns among the 30, and whether the target is a class.
SHAPES = [
    (5_000, 0, True),
    (5_000, 8, True),
    (5_000, 0, False),
    (5_000, 8, False),
    (50_000, 0, True),
    (50_000, 8, False),
]
BATCH = 20_000
NEARKIN = [sys.executable, "-m", "nearkin"]
IMPORTS = [sys.executable, "-c", "import pandas, sklearn.neighbors"]


def make_table(n_rows: int, n_categorical: int, classify: bool, seed: int) -> tuple[Any, Any]:
    """30 correlated columns, of which a third bear on the target, partly through products."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 30))
    x += rng.normal(size=(n_rows, 6)) @ fixed.normal(size=(6, 30)) / 3
    signal = x[:, ::5] @ fixed.normal(size=6) + x[:, 1] * x[:, 12] + 2 * np.sin(x[:, 2] + x[:, 13])
    signal += rng.normal(size=n_rows)
    X = pd.DataFrame(x).add_prefix("x")
    for j in range(n_categorical):
        edges = np.linspace(-2, 2, 2 + 4 * j)
        X[f"x{j}"] = pd.Series(np.digitize(x[:, j], edges)).map("level {}".format)
    return X, np.where(signal > 0, "yes", "no") if classify else signal


def fitted(folder: Path, n_rows: int, n_categorical: int, classify: bool) -> Path:
    path = folder / f"{n_rows}-{n_categorical}-{classify}.nearkin"
    if not path.exists():
        model = nearkin.AutoKNNClassifier if classify else nearkin.AutoKNNRegressor
        nearkin.save(model(n_jobs=1).fit(*make_table(n_rows, n_categorical, classify, 1)), path)
    return path


def in_turns(runs: list[Callable[[], object]], rounds: int, clock: Callable[[], float]) -> Any:
    """The median time of each run. They take turns, so that all meet the same disturbances."""
    times = np.empty((rounds, len(runs)))
    for turn, which in np.ndindex(times.shape):
        start = clock()
        runs[which]()
        times[turn, which] = clock() - start
    return np.median(times, axis=0)


def predicting(folder: Path, shapes: list[tuple[int, int, bool]]) -> Iterator[list[object]]:
    from catboost import CatBoostClassifier, CatBoostRegressor
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    for n_rows, n_categorical, classify in shapes:
        X, y = make_table(n_rows, n_categorical, classify, 1)
        new, names = make_table(BATCH, n_categorical, classify, 2)[0], list(X)[:n_categorical]
        table = f"{n_rows:,} rows, {n_categorical} categorical, {'class' if classify else 'number'}"
        method = "predict_proba" if classify else "predict"
        ours = getattr(nearkin.load(fitted(folder, n_rows, n_categorical, classify)), method)
        booster = (CatBoostClassifier if classify else CatBoostRegressor)(
            cat_features=names, verbose=False, allow_writing_files=False
        )
        theirs = partial(getattr(booster.fit(X, y), method), thread_count=1)
        rows = [new.iloc[[row]] for row in range(20)]
        runs = [lambda ask=ask, rows=rows: [ask(row) for row in rows] for ask in (ours, theirs)]
        mine, peer = in_turns(runs, 15, time.process_time) * 1000 / len(rows)
        times = f"{mine:.2f} ms", f"CatBoost {peer:.2f} ms"
        yield [table, "One row", *times, *at_most(mine / peer, 2)]
        if n_rows == SHAPES[0][0]:
            forest = RandomForestClassifier() if classify else RandomForestRegressor()
            codes = make_column_transformer((OrdinalEncoder(), names), remainder="passthrough")
            theirs = getattr(make_pipeline(codes, forest).fit(X, y), method)
            mine, peer = in_turns([partial(ours, new), partial(theirs, new)], 3, time.process_time)
            times = f"{mine:.2f} s", f"forest {peer:.2f} s"
            yield [table, f"{BATCH:,} rows", *times, *at_most(mine / peer, 10)]


def _children_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(command: list[Any], folder: Path, fails: bool = False, **variables: str) -> None:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"} | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if bool(done.returncode) != fails:
        raise SystemExit(f"{command} ended with {done.returncode}:\n{done.stderr}")


def _predict_commands(folder: Path) -> dict[str, list[Any]]:
    X, y = make_table(*SHAPES[1], 1)
    nearkin.save(nearkin.KNNClassifier().fit(X, y), folder / "knn.nearkin")
    make_table(100, *SHAPES[1][1:], 2)[0].to_csv(folder / "new.csv", index=False)
    models = {"plain kNN": "knn.nearkin", "default model": fitted(folder, *SHAPES[1])}
    return {
        f"`predict`, 100 rows, {name}": [*NEARKIN, "predict", model, "new.csv", "-o", "out.csv"]
        for name, model in models.items()
    }


def starting(folder: Path) -> Iterator[list[object]]:
    commands = _predict_commands(folder)
    runs = {name: (partial(_run, command, folder), 1.35) for name, command in commands.items()}
    for typed in ("predict knn.nearkin nwe.csv", "fit nwe.csv --target y"):
        runs[f"`{typed}`"] = partial(_run, [*NEARKIN, *typed.split()], folder, True), 0.3
    turns = [partial(_run, IMPORTS, folder), *(run for run, _ in runs.values())]
    peer, *times = in_turns(turns, 3, _children_time)
    for (name, (_, limit)), mine in zip(runs.items(), times, strict=True):
        yield [name, f"{mine:.2f} s", f"{peer:.2f} s", *at_most(mine / peer, limit)]


def compiling(folder: Path) -> Iterator[list[object]]:
    for name, command in _predict_commands(folder).items():
        with tempfile.TemporaryDirectory() as cache:
            run = partial(_run, command, folder, NUMBA_CACHE_DIR=cache)
            first, later = in_turns([run, run], 1, _children_time)
            yield [name, len(list(Path(cache).rglob("*.kernel"))), f"{first - later:.1f} s"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tables", nargs="+", type=int, help="places in the list of tables")
    parser.add_argument("--keep", type=Path, help="a folder in which fitted models are reused")
    given = parser.parse_args()
    verdict = ["Ratio", "Target", "Met"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.keep or Path(temporary)).resolve()
        if "predicting" in given.only:
            rows = predicting(folder, [SHAPES[i] for i in given.tables or range(len(SHAPES))])
            print_table("The default model", ["Table", "Asked", "Time", "Peer", *verdict], rows)
        if "starting" in given.only:
            print_table("Starting", ["Command", "Time", "Imports", *verdict], starting(folder))
        if "compiling" in given.only:
            print_table("The first run", ["Command", "Kernels", "Compiling"], compiling(folder))


if __name__ == "__main__":
    main()
