"""`nearkin choose-k`."""

import re
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nearkin.cli.console import tell
from nearkin.cli.options import Cluster, Columns, Reading, Settings, TablePath, option
from nearkin.cli.outputs import check_inputs
from nearkin.cli.result_folder import Jobs, Test, check_folder, publish
from nearkin.cli.settings import parse_settings
from nearkin.errors import InputError
from nearkin.render.terminal import format_facts


def choose_k(
    table: TablePath,
    columns: Columns,
    reading: Reading,
    cluster: Cluster,
    ks: Annotated[
        str | None,
        option("--ks", "VALUES", "Such as `1-30`, `1,5,9` or `all`. By default 1 to about √rows."),
    ] = None,
    splits: Annotated[
        int | None,
        option(
            "--splits",
            "N",
            "80/20 splits, in rounds of five: 100, or fewer past 5,000 rows.",
            min=1,
        ),
    ] = None,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", "--loo", help="Leave out each row, or each group.")
    ] = False,
    scoring: Annotated[
        str | None,
        option("--scoring", "NAME", "A scikit-learn scorer. By default `accuracy`, or `r2`."),
    ] = None,
    constraint: Annotated[
        str | None, option("--constraint", "TEXT", 'Such as "recall of DIE at least 0.8".')
    ] = None,
    model: Annotated[
        Literal["knn", "adaptive"], option("--model", "NAME", "`knn` or `adaptive`.")
    ] = "knn",
    settings: Settings = None,
    test: Test = "corrected",
    output: Annotated[
        Path | None, option("-o --output", "FOLDER", "Write tables, plots and a report here.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Score many values of k on a table, and recommend one."""
    check_inputs(table)
    check_folder(output)
    if leave_one_out and splits is not None:
        raise InputError("Give --splits or --leave-one-out, not both.")
    values, parameters = _parse_ks(ks), parse_settings(settings)
    if "n_neighbors" in parameters:
        raise InputError("n_neighbors is what this command chooses. Give its values with --ks.")

    from nearkin import evaluate
    from nearkin.estimators.catalog import make_model
    from nearkin.evaluate.k_choice.report import k_document

    training = columns.read(table, reading)
    tell(format_facts(training.describe()))
    holdouts = None if splits is None else evaluate.DefaultFolds(5, (splits + 4) // 5)
    if splits is not None and training.time is not None:
        holdouts = evaluate.DefaultFolds(max(splits, 2))
    with cluster.connect() as client:
        choice = evaluate.choose_k(
            training.X,
            training.y,
            ks=values,
            cv="loo" if leave_one_out else holdouts,
            scoring=scoring,
            estimator=make_model(model, training.task, **parameters),
            groups=training.groups,
            time=training.time,
            shuffle=columns.shuffle,
            constraint=constraint,
            test=test,
            n_jobs=jobs,
            client=client,
        )
    publish(k_document(choice), output, [table])


def _parse_ks(text: str | None) -> Any:
    if text is None or text.strip().lower() == "all":
        return text and "all"
    spans = [
        re.fullmatch(r"(\d+)(?:\s*(?:-|–|\.\.|:)\s*(\d+))?", part.strip())
        for part in text.split(",")
    ]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if len(ranges) < len(spans) or not all(ranges):
        raise InputError(f"--ks {text} is not valid. Write it like 1-30, 1,5,9 or all.")
    return chain(*ranges)
