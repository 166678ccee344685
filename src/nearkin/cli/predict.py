"""`nearkin predict`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nearkin.cli.console import tell
from nearkin.cli.options import Cluster, ModelPath, Reading, TableOutput, TablePath, option
from nearkin.cli.outputs import check_outputs, write_output
from nearkin.cli.session import intercepting
from nearkin.cli.thresholds import ThresholdOption, use_threshold
from nearkin.errors import InputError, notify
from nearkin.progress import track
from nearkin.render.terminal import format_facts
from nearkin.render.text import counted, printable

if TYPE_CHECKING:
    import pandas as pd

    from nearkin.estimators.fitted import FittedModel
    from nearkin.io.queries import QueryBlock


def predict(
    model: ModelPath,
    table: TablePath,
    reading: Reading,
    cluster: Cluster,
    output: TableOutput = None,
    carry: Annotated[
        list[str] | None, option("--carry", "COLUMN", "Copy this column to the output. Repeatable.")
    ] = None,
    top: Annotated[
        int | None,
        option(
            "--top",
            "N",
            "Write only the N likeliest classes. The default is all, or 5 of over 10,000.",
            min=1,
        ),
    ] = None,
    reasons: Annotated[
        int | None, option("--reasons", "N", "Add each row's N main reasons.", min=1)
    ] = None,
    supporting: Annotated[
        bool, option("--supporting", "", "Give only reasons that count towards the decision made.")
    ] = False,
    voters: Annotated[
        bool, option("--voters", "", "Add each row's comparables, or its 10 heaviest voters.")
    ] = False,
    threshold: ThresholdOption = None,
    coverage: Annotated[
        float | None,
        option(
            "--coverage",
            "P",
            "Add an interval, or a set of classes, that is right this often: `0.9`.",
        ),
    ] = None,
) -> None:
    """Predict each row of a table, in order, with probabilities and a mark on unfamiliar rows."""
    check_outputs([output], inputs=[model, table])
    if supporting and not reasons:
        raise InputError("--supporting chooses among the reasons. Add --reasons N.")

    from nearkin.core.calibration import check_coverage
    from nearkin.io.predictions import answer_blocks, predict_here, usable_top
    from nearkin.persist.model_file import load_predictor

    fitted = load_predictor(model)
    use_threshold(fitted, threshold)
    top, policy = usable_top(fitted, top), fitted.training_rows().policy
    if reasons and policy and len(fitted.classes_) == 2:
        tell(f"Reasons are for the probability of '{printable(fitted.classes_[policy.sought])}'")
    options: dict[str, Any] = {"top": top, "reasons": reasons, "supporting": supporting}
    options |= {"coverage": coverage, "voters": voters}
    if coverage is not None:
        check_coverage(coverage)
        fitted.calibration()  # once, and not on every worker
    totals: Counter[str] = Counter()
    with cluster.connect() as client, _unknown_cells_added_up():
        if client is not None:
            from nearkin.distributed import predict_blocks
        predictor = predict_here if client is None else partial(predict_blocks, client)
        blocks = _read(table, fitted, reading, carry or [])
        answers = _counting(answer_blocks(fitted, blocks, predictor, **options), totals)
        write_output(answers, output)
    place = "" if output is None else f", into {printable(output)}"
    tell(f"Predicted {counted(totals['rows'], 'row')} ({totals['unfamiliar']:,} unfamiliar){place}")


def _read(
    table: Path, model: "FittedModel", reading: Reading, carry: list[str]
) -> Iterator["QueryBlock"]:
    from nearkin.io.queries import open_queries

    for block in open_queries(table, model, reading.options).blocks(carry):
        if block.rows[0] == 1:
            tell(f"Reading {printable(table)}\n{format_facts(block.layout.describe())}")
        yield block


def _counting(answers: Iterable["pd.DataFrame"], totals: Counter[str]) -> Iterator["pd.DataFrame"]:
    for frame in track(answers, "Searching"):
        totals.update(rows=len(frame), unfamiliar=int(frame["unfamiliar"].sum()))
        yield frame


@contextmanager
def _unknown_cells_added_up() -> Iterator[None]:
    from nearkin.tables.schema import UnknownCells

    kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with intercepting(UnknownCells, lambda notice: kinds[notice.kind].update(notice.counts)):
        yield
    for kind, counts in kinds.items():
        notify(str(UnknownCells(kind, dict(sorted(counts.items())))))
