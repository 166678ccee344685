"""`nearkin update`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from nearkin.atomic import discard_stale_drafts
from nearkin.cli.console import results, tell
from nearkin.cli.options import ModelPath, Reading
from nearkin.cli.outputs import check_inputs, check_outputs
from nearkin.errors import InputError
from nearkin.progress import track
from nearkin.render.text import counted, printable

Added = Annotated[
    list[Path] | None,
    typer.Option("--add", metavar="TABLE", help="Add this table's rows. Repeatable."),
]
Corrected = Annotated[
    list[Path] | None,
    typer.Option(
        "--relabel", metavar="TABLE", help="Give the rows that it names its labels. Repeatable."
    ),
]
Removed = Annotated[
    list[str] | None,
    typer.Option(
        "--remove",
        metavar="ID",
        help="Erase the rows with this identifier or, if the model has none, this row number. "
        "Repeatable.",
    ),
]
RemovedGroups = Annotated[
    list[str] | None,
    typer.Option("--remove-group", metavar="GROUP", help="Erase this group's rows. Repeatable."),
]
Refit = Annotated[
    bool | None,
    typer.Option(
        "--refit/--no-refit",
        help="Whether to learn everything again. By default, only after removing rows.",
        show_default=False,
    ),
]
Disputed = Annotated[
    Path | None,
    typer.Option(
        "--disputed", metavar="OUT", help="Write the rows with doubtful labels, for `--relabel`."
    ),
]


def update(
    model: ModelPath,
    reading: Reading,
    added: Added = None,
    corrected: Corrected = None,
    removed: Removed = None,
    removed_groups: RemovedGroups = None,
    refit: Refit = None,
    disputed: Disputed = None,
) -> None:
    """Add, correct or erase the training rows of a saved model, in place."""
    tables = [*(added or []), *(corrected or [])]
    erasing = bool(removed or removed_groups)
    editing = bool(tables or erasing or refit)
    if not editing and disputed is None:
        raise InputError("Say what to do: --add, --relabel, --remove, --refit or --disputed.")
    check_inputs(model)
    check_outputs([model if editing else None], inputs=tables)
    check_outputs([disputed], inputs=[model, *tables])

    from nearkin.estimators.base import NeighborModel
    from nearkin.io import updates
    from nearkin.persist.model_file import load_predictor, save
    from nearkin.render.spreadsheet import write_table

    with results() as show, _locked(model, editing):
        fitted = load_predictor(model)
        if not isinstance(fitted, NeighborModel):
            raise InputError(f"{model} has no target, so it cannot be updated. Fit it again.")
        for path in corrected or []:
            rows, labels = updates.read_corrections(path, fitted, reading.options)
            if len(rows):
                fitted.relabel_rows(rows, labels)
            show(f"Changed the label of {counted(len(set(rows)), 'row')}")
        if erasing:
            named = updates.rows_with_ids(fitted.row_names_, removed or [])
            gone = {*named, *updates.rows_of_groups(fitted, removed_groups or [])}
            fitted.remove_rows(gone, refit=False)
            show(f"Removed {counted(len(gone), 'row')}")
        for path in added or []:
            arguments = updates.read_additions(path, fitted, reading.options)
            fitted.add_rows(**arguments)
            show(f"Added {counted(len(arguments['y']), 'row')}")
        if editing:
            _finish(fitted, erasing if refit is None else refit, erasing, show)
        if disputed is not None:
            table = updates.disputed_table(fitted)
            write_table(table, disputed)
            show(f"Wrote {counted(len(table), 'disputed row')} to {printable(disputed)}")
        if editing:
            save(fitted, model)
            if erasing:
                discard_stale_drafts(model)
            size = counted(len(fitted.ensemble_.examples), "row")
            show(f"Saved the model, now of {size}, to {printable(model)}")
            tell("Earlier estimates and reports no longer describe it; see `nearkin score`.")


def _finish(fitted: Any, refit: bool, erasing: bool, show: Callable[[str], None]) -> None:
    if refit:
        for _ in track(iter([None]), "Fitting"):
            fitted.remove_rows([], refit=True)
        show("Fitted the model again")
    elif erasing:
        tell("The rows no longer vote, but what was learned from them stays until --refit.")


@contextmanager
def _locked(model: Path, needed: bool) -> Iterator[None]:
    """One update at a time, from loading to saving. The system frees a killed process's lock."""
    from filelock import FileLock, Timeout

    if not needed:
        yield
        return
    target = model.resolve()
    lock = FileLock(target.with_name(f".{target.name[:100]}.lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        tell(f"Waiting for another update of {printable(model)} to finish.")
        held = lock.acquire()
    with held:
        yield
