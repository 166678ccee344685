"""`nearkin compare`."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nearkin.cli.options import Cluster, Columns, Reading, option
from nearkin.cli.result_folder import CHECKPOINT, Jobs, Test, check_folder, publish
from nearkin.cli.settings import parse_settings
from nearkin.errors import InputError
from nearkin.io.source_names import locate_source

if TYPE_CHECKING:
    from nearkin.io.datasets import Dataset

DEFAULT_MODELS = (
    "baseline",
    "knn",
    "auto",
    "random-forest",
    "gradient-boosting",
    "svm",
    "naive-bayes",
)

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...",
        help="Table files, folders of them, `openml:ID`, or `iris`, `wine`, `breast_cancer`, "
        "`digits`, `diabetes`.",
    ),
]
Models = Annotated[
    list[str] | None,
    option(
        "--model --models",
        "NAME",
        "`auto`, `knn`, `adaptive`, `fasbir`, `iknn`, `baseline` (scikit-learn's 5-NN), "
        "`random-forest`, `gradient-boosting`, `svm` or `naive-bayes`. Repeat it, or list several "
        "with commas. Parameters follow colons: `knn:n_neighbors=9:p=1`.",
    ),
]


@dataclass(frozen=True)
class ComparedColumns(Columns):
    """As for `fit`, but the target may be left to a suite's catalog, or else is the last column."""

    target: Annotated[
        str, option("--target", "COLUMN", "The column to predict in files; else the last.")
    ] = ""


def compare(
    sources: Sources,
    columns: ComparedColumns,
    reading: Reading,
    cluster: Cluster,
    models: Models = None,
    baseline: Annotated[
        str | None,
        option("--baseline", "NAME", "Error reduction is against this. By default, the first."),
    ] = None,
    folds: Annotated[int, option("--folds", "N", "Folds of each table.", min=2)] = 10,
    repeats: Annotated[int, option("--repeats", "N", "Rounds of those folds.", min=1)] = 1,
    scoring: Annotated[
        str | None,
        option("--scoring", "NAME", "The scikit-learn scorer that decides, in place of error."),
    ] = None,
    test: Test = "corrected",
    alpha: Annotated[float, option("--alpha", "LEVEL", "The t-test's level.", min=0, max=1)] = 0.01,
    output: Annotated[
        Path,
        option(
            "-o --output",
            "FOLDER",
            "Gets the tables, plots and report, and the finished folds from which a run resumes.",
        ),
    ] = Path("nearkin-compare"),
    jobs: Jobs = None,
) -> None:
    """Cross-validate several models on the same folds of one or more tables."""
    for source in sources:
        locate_source(source)
    check_folder(output)

    from nearkin import evaluate
    from nearkin.evaluate.comparison.report import comparison_document
    from nearkin.io.datasets import load_datasets
    from nearkin.search import thread_count

    named = _parse_models(models or [])
    untouched = columns == ComparedColumns(shuffle=columns.shuffle) and reading == Reading()
    targeted = replace(columns, target=columns.target or "last")
    read = partial(targeted.read, reading=reading, text=[])
    tables = load_datasets(sources, None if untouched else read)
    # Suites and bundled tables are not read with these options, so they are given the names.
    tables = [
        replace(
            table,
            groups=columns.group if table.groups is None else table.groups,
            time=columns.time if table.time is None else table.time,
        )
        for table in tables
    ]
    with cluster.connect() as client:
        result = evaluate.compare(
            named or _default_models(tables),
            tables,
            cv=evaluate.DefaultFolds(folds, repeats),
            shuffle=columns.shuffle,
            scoring=scoring,
            baseline=baseline,
            test=test,
            alpha=alpha,
            resume=output / CHECKPOINT,
            n_jobs=thread_count(jobs),
            client=client,
        )
    if result.scores["failure"].notna().all():
        raise InputError("Every model failed on every table; the notes above say why.")
    publish(comparison_document(result), output, [table.path for table in tables if table.path])


def _parse_models(typed: list[str]) -> dict[str, Any]:
    from nearkin.evaluate.comparison.arguments import Named
    from nearkin.evaluate.comparison.contenders import known_name

    models = {}
    # A comma before a letter starts another model; one before a digit is inside a range.
    for text in (part.strip() for item in typed for part in re.split(r",(?=\s*[A-Za-z])", item)):
        name, *settings = text.split(":")
        models[text] = Named(known_name(name), parse_settings(settings))
    return models


def _default_models(tables: "list[Dataset]") -> list[str]:
    from nearkin.evaluate.comparison.contenders import CLASSIFIERS_ONLY

    regression = any(table.task == "regression" for table in tables)
    return [name for name in DEFAULT_MODELS if not (regression and name in CLASSIFIERS_ONLY)]
