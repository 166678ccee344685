"""Editing a default model: the loss beside a fresh fit's, the coverage, and the time it takes."""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np

from benchmarks.common import at_most, print_table
from benchmarks.mixed_table import mixed_table
from nearkin import AutoKNNClassifier, Notice
from tests.models.edit_cases import CASES

ROWS, FEW, SEEDS = 50_000, 100, 3


def seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def accuracy() -> None:
    rows = []
    for name, make in CASES.items():
        figures = []
        for case in map(make, range(SEEDS)):
            edited = case.edited()
            refitted = not hasattr(edited, "staleness_")
            figures.append(
                [refitted, case.loss(edited), case.loss(case.fresh()), case.coverage(edited)]
            )
        refits, loss, fresh, coverage = np.mean(figures, axis=0)
        above = at_most(loss / fresh - 1, 0.05, "{:.1%}")
        rows.append(
            [name, f"{refits:.0%}", f"{loss:.3f} and {fresh:.3f}", *above, f"{coverage:.1%}"]
        )
    header = ["Edit", "Refitted", "Loss, and a fresh fit's", "Above", "Target", "Met", "90% covers"]
    print_table(f"Means of {SEEDS} tables", header, rows)


def speed() -> None:
    X = mixed_table(ROWS + FEW, seed=0)
    y = X.pop("label")
    AutoKNNClassifier(effort=0.1).fit(X[:3000], y[:3000]).predict(X[:1])  # loads the kernels
    model = AutoKNNClassifier()
    fitting = seconds(lambda: model.fit(X[:ROWS], y[:ROWS]))
    adding = seconds(lambda: model.add_rows(X[ROWS:], y[ROWS:]).predict(X[:1]))
    row = [f"{adding:.2f} s", f"{fitting:.1f} s", *at_most(adding / fitting, 0.05, "{:.1%}")]
    header = [f"Adding {FEW} rows and predicting one", "The fit", "Share", "Target", "Met"]
    print_table(f"CPU time, for {ROWS:,} rows and 20 columns", header, [row])


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    for part in sys.argv[1:] or ["accuracy", "speed"]:
        {"accuracy": accuracy, "speed": speed}[part]()
