"""What the benchmarks share: their options, timing, the public tables and the printed table."""

import argparse
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Table:
    name: str
    X: pd.DataFrame
    y: pd.Series
    task: str
    categorical: list[str]
    is_test: pd.Series | None
    """Where the suite has a split of its own."""


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that already has `--data`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, default=DEFAULT_DATA, help="the folder that holds the suites of tables"
    )
    return parser


def load_table(data: Path, suite: str, name: str) -> Table:
    """One table, with text in the columns that its catalog calls categorical."""
    entry = _catalog(data, suite)[name]
    target, task, categorical = entry["target"], entry["task"], entry["categorical"]
    text = [*categorical, target] if task == "classification" else categorical
    path = next((data / suite).glob(f"{name}.csv*"))
    frame = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""])
    is_test = frame.pop("is_test").astype(bool) if "is_test" in frame else None
    return Table(name, frame.drop(columns=target), frame[target], task, categorical, is_test)


def load_suite(data: Path, suite: str) -> Iterator[Table]:
    return (load_table(data, suite, name) for name in _catalog(data, suite))


def _catalog(data: Path, suite: str) -> dict:
    path = data / suite / "catalog.json"
    if not path.exists():
        raise SystemExit(f"{path} is absent. Name the folder of the suites with --data.")
    return json.loads(path.read_text(encoding="utf-8"))


def best_time(
    run: Callable[[], object],
    repeats: int = 3,
    budget: float = 5.0,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The least time of `repeats` runs, or of fewer once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


def at_least(value: float, target: float, form: str = "{:.2f}×") -> list[str]:
    """Three cells: the figure, its target, and whether it is met."""
    return [form.format(value), "≥ " + form.format(target), "yes" if value >= target else "NO"]


def at_most(value: float, target: float, form: str = "{:.2f}×") -> list[str]:
    """Three cells: the figure, its limit, and whether it is kept."""
    return [form.format(value), "≤ " + form.format(target), "yes" if value <= target else "NO"]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
