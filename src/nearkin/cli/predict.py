"""`nearkin predict`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nearkin.cli.console import tell
from nearkin.cli.options import Cluster, ModelPath, Reading, TableOutput, TablePath, option
from nearkin.cli.outputs import check_outputs, write_output
from nearkin.cli.session import intercepting
from nearkin.cli.settings import parse_threshold
from nearkin.errors import InputError, notify
from nearkin.limits import MAX_CLASSES
from nearkin.progress import track
from nearkin.render.terminal import format_facts
from nearkin.render.text import counted, printable

if TYPE_CHECKING:
    import pandas as pd

    from nearkin.estimators.fitted import FittedModel
    from nearkin.io.queries import QueryBlock


_DEFAULT_TOP = 5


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
    voters: Annotated[
        bool, option("--voters", "", "Add each row's comparables, or its 10 heaviest voters.")
    ] = False,
    threshold: Annotated[
        str | None,
        option(
            "--threshold",
            "P",
            "Of two classes, predict the rarer from this probability. Or `CLASS=P`.",
        ),
    ] = None,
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

    from nearkin.core.calibration import check_coverage
    from nearkin.io.predictions import answer_blocks, predict_here
    from nearkin.persist.model_file import load_predictor

    fitted = load_predictor(model)
    n_classes = len(getattr(fitted, "classes_", ()))
    if top is not None and not n_classes:
        raise InputError("--top lists classes, but this model predicts a number. Leave it out.")
    top = top or (_DEFAULT_TOP if n_classes > MAX_CLASSES else None)
    flagging = _threshold(threshold, fitted, top)
    options = {"top": top, "reasons": reasons, "coverage": coverage, "threshold": flagging}
    options["voters"] = voters
    if coverage is not None:
        check_coverage(coverage)
        fitted.calibration()  # once, and not on every worker
    totals: Counter[str] = Counter()
    with cluster.connect() as client, _one_notice_of_unseen_categories():
        if client is not None:
            from nearkin.distributed import predict_blocks
        predictor = predict_here if client is None else partial(predict_blocks, client)
        blocks = _read(table, fitted, reading, carry or [])
        answers = _counting(answer_blocks(fitted, blocks, predictor, **options), totals)
        write_output(answers, output)
    place = "" if output is None else f", into {printable(output)}"
    tell(f"Predicted {counted(totals['rows'], 'row')} ({totals['unfamiliar']:,} unfamiliar){place}")


def _threshold(text: str | None, model: "FittedModel", top: int | None) -> tuple[int, float] | None:
    if text is None:
        return None
    from nearkin.core.decisions import sought_class

    if len(getattr(model, "classes_", ())) != 2 or top is not None:
        raise InputError("--threshold needs a model of two classes, and no --top. Leave it out.")
    usual = sought_class(model.ensemble_.examples.prior, model.class_weights_)
    sought, least = parse_threshold(text, model.classes_, usual)
    tell(f"Predicting '{model.classes_[sought]}' where its probability is {least:g} or more")
    return sought, least


def _read(
    table: Path, model: "FittedModel", reading: Reading, carry: list[str]
) -> Iterator["QueryBlock"]:
    from nearkin.io.queries import read_queries

    stored = getattr(model, "table_format_", None)
    for block in read_queries(table, model.column_kinds_, stored, reading.options, carry=carry):
        if block.rows[0] == 1:
            tell(f"Reading {printable(table)}\n{format_facts(block.layout.describe())}")
        yield block


def _counting(answers: Iterable["pd.DataFrame"], totals: Counter[str]) -> Iterator["pd.DataFrame"]:
    for frame in track(answers, "Searching"):
        totals.update(rows=len(frame), unfamiliar=int(frame["unfamiliar"].sum()))
        yield frame


@contextmanager
def _one_notice_of_unseen_categories() -> Iterator[None]:
    from nearkin.tables.schema import UnseenCategories

    counts: Counter[str] = Counter()
    with intercepting(UnseenCategories, lambda notice: counts.update(notice.counts)):
        yield
    if counts:
        notify(str(UnseenCategories(dict(sorted(counts.items())))))
