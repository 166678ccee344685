"""`nearkin score`."""

from pathlib import Path
from typing import Annotated

from nearkin.cli.console import laid_out, results, working
from nearkin.cli.options import By, JsonOutput, ModelPath, Reading, TablePath, option
from nearkin.cli.outputs import check_outputs, write_json
from nearkin.cli.session import notices_so_far
from nearkin.cli.thresholds import ThresholdOption, use_threshold
from nearkin.errors import notify
from nearkin.render.parts import Facts
from nearkin.render.text import printable


def score(
    model: ModelPath,
    table: TablePath,
    reading: Reading,
    target: Annotated[
        str | None, option("--target", "COLUMN", "The true answers, if not named as in training.")
    ] = None,
    report: Annotated[Path | None, option("--report", "PAGE.html", "Write a report.")] = None,
    by: By = None,
    json_file: JsonOutput = None,
    threshold: ThresholdOption = None,
) -> None:
    """Judge a saved model on a table, and name the columns that have drifted from training."""
    check_outputs([report, json_file], inputs=[model, table])

    from nearkin.evaluate.score import scoring
    from nearkin.io.labelled import LabelledFile
    from nearkin.persist.model_file import load_predictor

    fitted = load_predictor(model)
    use_threshold(fitted, threshold)
    with results() as show:
        read = LabelledFile(table, fitted, reading.options)
        X, y = read.X, read.target(target)
        show(laid_out(Facts(f"Read {printable(table)}", read.layout.describe())))
        if y is None:
            notify("The table lacks the target, so there are no figures. Name it with --target.")
        groups = None if y is None else read.column(fitted.row_names_.group_name, as_text=True)
        compared = None if by is None else read.layout.names[read.layout.position(by, "--by")]
        with working("Scoring"):
            result = scoring.score(fitted, X, y, groups=groups, by=read.column(compared, True))
        show(laid_out(*result.parts()))
        if json_file is not None:
            write_json(json_file, result.to_dict() | {"notices": notices_so_far()})
            show(f"Wrote the figures to {printable(json_file)}")
        if report is not None:
            result.report(report, printable(table.name), notices_so_far())
            show(f"Wrote the report to {printable(report)}")
