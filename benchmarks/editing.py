"""Adding rows to a default model: the time it takes, and the loss beside a fresh fit's."""

import time
from collections.abc import Callable
from copy import copy

from sklearn.metrics import log_loss

from benchmarks.common import at_most, print_table
from benchmarks.mixed_table import mixed_table
from nearkin import AutoKNNClassifier

ROWS, FEW, TESTED = 50_000, 100, 10_000


def seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def main() -> None:
    X, test = mixed_table(ROWS + ROWS // 10, seed=0), mixed_table(TESTED, seed=1)
    y, truth = X.pop("label"), test.pop("label")
    AutoKNNClassifier(effort=0.1).fit(X[:3000], y[:3000]).predict(test[:1])  # loads the kernels
    model = AutoKNNClassifier()
    fitting = seconds(lambda: model.fit(X[:ROWS], y[:ROWS]))
    model.predict(test[:1])
    few = slice(ROWS, ROWS + FEW)
    adding = min(
        seconds(lambda: copy(model).add_rows(X[few], y[few]).predict(test[:1])) for _ in range(3)
    )
    fits = model.add_rows(X[ROWS:], y[ROWS:]), AutoKNNClassifier().fit(X, y)
    edited, fresh = (log_loss(truth, fit.predict_proba(test)) for fit in fits)
    rows = [
        [
            f"CPU time to add {FEW} rows and predict one, over the fit's",
            f"{adding:.2f} s and {fitting:.1f} s",
            *at_most(adding / fitting, 0.05, "{:.1%}"),
        ],
        [
            "Log loss with a tenth more rows, above a fresh fit's",
            f"{edited:.4f} and {fresh:.4f}",
            *at_most(edited / fresh - 1, 0.02, "{:.1%}"),
        ],
    ]
    header = ["Measure", "From", "Figure", "Target", "Met"]
    print_table(f"A default model of {ROWS:,} rows and 20 columns", header, rows)


if __name__ == "__main__":
    main()
