"""Tables with dates and text: the automatic model beside skrub's `tabular_pipeline`."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import skrub
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.common import argument_parser, at_most, print_table
from nearkin.estimators.catalog import make_model

TABLES = (
    "bike_hourly",
    "king_county",
    "employee_salaries",
    "midwest_survey",
    "titanic",
    "hotel_rates",
)


def split(folder: Path, name: str, seed: int) -> tuple[str, list]:
    """Both models get one frame: dates as dates, codes as text, and no hint besides."""
    entry = json.loads((folder / "catalog.json").read_text(encoding="utf-8"))[name]
    X = pd.read_csv(
        folder / f"{name}.csv.gz",
        dtype=dict.fromkeys(entry["categorical"], str),
        keep_default_na=False,
        na_values=[""],
    )
    X = X.assign(**{column: pd.to_datetime(X[column]) for column in entry["dates"]})
    y, task = X.pop(entry["target"]), entry["task"]
    classes = y if task == "classification" else None
    return task, train_test_split(X, y, test_size=1 / 3, random_state=seed, stratify=classes)


def loss(model, task: str, parts: list) -> float:
    X, new, y, truth = parts
    model.fit(X, y)
    if task == "classification":
        return log_loss(truth, model.predict_proba(new))
    return root_mean_squared_error(truth, model.predict(new))


def rows(folder: Path, names: list[str], seed: int) -> Iterator[list[str]]:
    ratios = []
    for name in names:
        task, parts = split(folder, name, seed)
        peer = skrub.tabular_pipeline(task)
        peer[-1].set_params(random_state=seed)
        np.random.seed(seed)  # noqa: NPY002  skrub's text encoder draws from it
        ours, theirs = loss(make_model("auto", task), task, parts), loss(peer, task, parts)
        ratios.append(ours / theirs)
        yield [name, f"{ours:.4g}", f"{theirs:.4g}", *at_most(ratios[-1], 1.03)]
    yield ["Geometric mean", "", "", *at_most(np.exp(np.log(ratios).mean()), 0.90)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--seed", type=int, default=0, help="chooses the third that is held out")
    options = parser.parse_args()
    print_table(
        "RMSE or log loss on a random third",
        ["Table", "nearkin", "skrub", "Ratio", "Target", "Met"],
        rows(options.data / "everyday", options.tables, options.seed),
    )


if __name__ == "__main__":
    main()
