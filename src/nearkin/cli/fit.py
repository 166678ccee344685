"""`nearkin fit`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from nearkin.cli.console import laid_out, results, tell, working
from nearkin.cli.options import By, Columns, JsonOutput, Reading, Settings, TablePath, option
from nearkin.cli.outputs import check_outputs, write_json
from nearkin.cli.session import notices_so_far
from nearkin.cli.settings import parse_class_weights, parse_directions, parse_limits, parse_settings
from nearkin.cli.thresholds import ThresholdOption, use_threshold
from nearkin.errors import InputError, notify
from nearkin.limits import MAX_CLASSES
from nearkin.render.parts import Facts
from nearkin.render.text import printable, quoted

if TYPE_CHECKING:
    from nearkin.estimators.base import NeighborModel
    from nearkin.io.training import TrainingTable

_DIRECTION = "The number, or the last of two classes by name, may only %s with it. Repeatable."


def fit(
    table: TablePath,
    columns: Columns,
    reading: Reading,
    output: Annotated[Path | None, option("-o --output", "MODEL", "Save the model here.")] = None,
    model_name: Annotated[
        Literal["auto", "knn", "adaptive", "fasbir", "iknn"],
        option("--model", "NAME", "`auto`, `knn`, `adaptive`, `fasbir` or `iknn`."),
    ] = "auto",
    settings: Settings = None,
    class_weights: Annotated[
        list[str] | None,
        option(
            "--class-weight",
            "CLASS=WEIGHT",
            "What missing a class costs, such as `DIE=10`. Repeatable. Or `balanced`.",
        ),
    ] = None,
    threshold: ThresholdOption = None,
    report: Annotated[
        Path | None, option("--report", "PAGE.html", "Write a report on the model.")
    ] = None,
    id_column: Annotated[
        str | None, option("--id", "COLUMN", "Names the training rows in explanations.")
    ] = None,
    text: Annotated[
        list[str] | None,
        option("--text", "COLUMN", "Read as text, though it does not look like it. Repeatable."),
    ] = None,
    voters: Annotated[
        int | None, option("--voters", "N", "Rest each prediction on N comparable rows.")
    ] = None,
    within: Annotated[
        list[str] | None,
        option(
            "--within",
            "COLUMN[=LIMIT]",
            "With --voters, who may vote: `district`, `area=30`, `sold=365days` or "
            "`lat,lon=2km`. Repeatable.",
        ),
    ] = None,
    rises: Annotated[list[str] | None, option("--rises", "COLUMN", _DIRECTION % "rise")] = None,
    falls: Annotated[list[str] | None, option("--falls", "COLUMN", _DIRECTION % "fall")] = None,
    folds: Annotated[
        int | None,
        option(
            "--folds",
            "N",
            "Folds of the estimate: 3 to 10, by the table's size. With 0 there is none.",
        ),
    ] = None,
    by: By = None,
    json_file: JsonOutput = None,
) -> None:
    """Fit a model to a table, and estimate its error on new rows."""
    check_outputs([output, report, json_file], inputs=[table])
    if folds is not None and folds != 0 and folds < 2:
        raise InputError(f"--folds {folds} is not valid. Use 2 or more, or 0 for no estimate.")
    if folds == 0 and report is not None:
        raise InputError("The report is built on the estimate. Leave out --folds 0 or --report.")
    if folds == 0 and by is not None:
        raise InputError("--by divides the estimate. Leave out --folds 0 or --by.")
    parameters = parse_settings(settings)
    if (voters is not None or within or rises or falls) and model_name != "auto":
        raise InputError(
            "--voters, --within, --rises and --falls need the automatic model. Leave out --model."
        )
    if voters is not None:
        parameters["voters"] = voters
    if within and "voters" not in parameters:
        raise InputError("--within says which rows may be comparables. Add --voters N.")
    reads_text = model_name == "auto" and parameters.get("text", "auto") == "auto"
    if text and not reads_text:
        raise InputError("--text needs the automatic model. Leave out --model and --set text.")

    from nearkin.evaluate.estimate import training_table
    from nearkin.evaluate.estimate.summary import estimate_line, estimate_parts, model_facts
    from nearkin.evaluate.scorecard.by_group import check_groups
    from nearkin.io.parts import table_parts
    from nearkin.persist.model_file import save
    from nearkin.tables.provenance import files_digest

    with results() as show:
        training = columns.read(table, reading, id_column, (text or []) if reads_text else None, by)
        digest = files_digest(table_parts(table.expanduser()))
        if training.by is not None:
            check_groups(training.by)
        if limits := parse_limits(within or (), list(training.X.columns)):
            parameters["within"] = limits
        if directions := parse_directions(rises or (), falls or (), list(training.X.columns)):
            parameters["monotonic_cst"] = directions
        model = _make_model(model_name, training, parameters, class_weights, threshold)
        training = training.with_categorical(getattr(model, "categorical", None))
        wanted = [*(columns.keep or ()), *(text or ()), *limits, *directions]
        found = None if columns.shuffle else training_table.related_rows_of(training)
        training = training_table.with_found(training, found, model, wanted)
        if reads_text and (text or reading.categorical):
            model.text = _text_parameter(training)
        show(laid_out(Facts(f"Read {printable(table)}", training.describe())))
        _tell_directions(directions, training)
        _fit_model(model, training)
        use_threshold(model, threshold)
        show(laid_out(model_facts(model)))
        estimates = []
        if len(training.y) == 1 and report is None:
            notify("A table of one row leaves none to test on, so there is no estimate.")
        elif folds != 0:
            estimates = training_table.estimates_of(
                model, training, folds, found=found, keep_models=bool(report)
            )
            show(laid_out(*estimate_parts(estimates)))
            training_table.notify_giveaways(training, estimates[0].rows)
        line = estimate_line(estimates[0]) if estimates else None
        name = table.absolute().name
        model.provenance_ = replace(model.provenance_, table=name, digest=digest, estimate=line)
        if output is None:
            tell("The model was not saved. To keep it, add -o MODEL.")
        else:
            if estimates and len(getattr(model, "classes_", ())) <= MAX_CLASSES:
                model.calibration()  # or each `predict --coverage` and `score` would make one
            save(model, output)
            show(f"Saved the model to {printable(output)}")
        if json_file is not None:
            figures = training_table.to_dict(model, training, estimates, found)
            write_json(json_file, figures | {"notices": notices_so_far()})
            show(f"Wrote the figures to {printable(json_file)}")
        if report is not None:
            from nearkin.evaluate.estimate.report import write_report

            notices = notices_so_far()
            write_report(report, model, training, estimates, source=table.name, notices=notices)
            show(f"Wrote the report to {printable(report)}")


def _tell_directions(directions: dict[str, int], training: "TrainingTable") -> None:
    """Before the wait, and of both classes: people often have the first in mind."""
    if not directions or training.task != "classification" or training.y.nunique() != 2:
        return
    first, last = map(quoted, sorted(training.y.unique()))
    tell(f"--rises and --falls speak of {last}, the last class by name:")
    for name, direction in directions.items():
        up, down = (last, first) if direction > 0 else (first, last)
        tell(f"  More {quoted(name)} can only make {up} more likely, and {down} less")


def _text_parameter(training: "TrainingTable") -> Any:
    """The frame shows neither --text nor --categorical, so the model is told where they matter."""
    from nearkin.io.identifiers import find_phrases

    texts = [name for name, kind in training.kinds.items() if kind == "text"]
    return "auto" if set(texts) == find_phrases(training.X) else texts or None


def _make_model(
    name: str,
    training: "TrainingTable",
    parameters: dict[str, Any],
    weights: list[str] | None,
    threshold: str | None,
) -> Any:
    from nearkin.estimators.catalog import make_model

    if (weights or threshold is not None) and training.task != "classification":
        raise InputError(
            f"{'--class-weight' if weights else '--threshold'} needs classes, but "
            f"'{training.target_name}' was read as numbers. If they are classes, add --task "
            "classification."
        )
    if threshold is not None:
        parameters["threshold"] = threshold
    if weights:
        parameters["class_weight"] = parse_class_weights(weights, training.y.unique())
    return make_model(name, training.task, **parameters)


def _fit_model(model: "NeighborModel", training: "TrainingTable") -> None:
    with working("Fitting"):
        model.fit(training.X, training.y, groups=training.groups, time=training.time)
    group_name, time_name = (getattr(s, "name", None) for s in (training.groups, training.time))
    model.row_names_ = replace(model.row_names_, group_name=group_name, time_name=time_name)
    model.name_rows(
        numbers=training.rows,
        ids=training.ids,
        id_name=training.id_name,
        target_name=training.target_name,
    )
    model.table_format_ = training.table_format
