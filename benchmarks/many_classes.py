"""Plain kNN on embeddings in very many classes: the peak memory of fitting and predicting."""

import resource
import sys
import time

import numpy as np

from benchmarks.common import at_most, print_table
from nearkin import KNNClassifier

ROWS, COLUMNS, CLASSES, QUERIES = 200_000, 128, 50_000, 10_000


def main() -> None:
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(CLASSES, COLUMNS))
    labels = np.arange(ROWS + QUERIES) % CLASSES
    rows = rng.normal(0, 0.5, (len(labels), COLUMNS))
    rows += centers[labels]
    del centers
    start = time.process_time()
    model = KNNClassifier().fit(rows[:ROWS], labels[:ROWS])
    accuracy = model.score(rows[ROWS:], labels[ROWS:])
    seconds = time.process_time() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print_table(
        f"{ROWS:,} rows of {COLUMNS} columns in {CLASSES:,} classes, and {QUERIES:,} queries",
        ["Accuracy", "CPU seconds", "Peak of the whole process", "Target", "Met"],
        [[f"{accuracy:.1%}", f"{seconds:.1f}", *at_most(peak, 1.5, "{:.2f} GB")]],
    )


if __name__ == "__main__":
    main()
