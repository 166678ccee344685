"""`nearkin update`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from nearkin.atomic import discard_stale_drafts
from nearkin.cli.console import results, tell, working
from nearkin.cli.options import ModelPath, Reading, option
from nearkin.cli.outputs import check_inputs, check_outputs
from nearkin.errors import InputError
from nearkin.render.text import counted, printable

Removed = Annotated[
    list[str] | None, option("--remove", "ID", "Erase the rows with this identifier. Repeatable.")
]
RemovedRows = Annotated[
    list[int] | None,
    option("--remove-row", "NUMBER", "Erase the row with this number. Repeatable."),
]
Refit = Annotated[
    bool | None,
    typer.Option(
        "--refit/--no-refit",
        help="Whether to learn everything again. By default, after a removal or if edits need it.",
        show_default=False,
    ),
]


def update(
    model: ModelPath,
    reading: Reading,
    added: Annotated[
        list[Path] | None, option("--add", "TABLE", "Add this table's rows. Repeatable.")
    ] = None,
    corrected: Annotated[
        list[Path] | None,
        option("--relabel", "TABLE", "Give the rows that it names its labels. Repeatable."),
    ] = None,
    removed: Removed = None,
    removed_rows: RemovedRows = None,
    removed_groups: Annotated[
        list[str] | None, option("--remove-group", "GROUP", "Erase this group's rows. Repeatable.")
    ] = None,
    refit: Refit = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Take rows that look like a mistake, as in another unit."),
    ] = False,
    disputed: Annotated[
        Path | None,
        option("--disputed", "OUT", "Write the rows with doubtful labels, for `--relabel`."),
    ] = None,
) -> None:
    """Add, correct or erase the training rows of a saved model, in place."""
    tables = [*(added or []), *(corrected or [])]
    erasing = bool(removed or removed_rows or removed_groups)
    refit = True if erasing and refit is None else refit
    editing = bool(tables or erasing or refit)
    if not editing and disputed is None:
        raise InputError("Say what to do: --add, --relabel, --remove, --refit or --disputed.")
    check_inputs(model)
    check_outputs([model if editing else None], inputs=tables)
    check_outputs([disputed], inputs=[model, *tables])

    from nearkin.io import updates
    from nearkin.persist.model_file import load_predictor, save
    from nearkin.render.spreadsheet import write_table

    with results() as show, _locked(model) if editing else nullcontext():
        fitted = load_predictor(model)
        before = fitted.ensemble_
        for path in corrected or []:
            rows, labels = updates.read_corrections(path, fitted, reading.options)
            if len(rows):
                fitted.relabel_rows(rows, labels, refit=False, force=force)
            show(f"Changed the label of {counted(len(set(rows)), 'row')}")
        if erasing:
            asked = removed or [], removed_rows or [], removed_groups or []
            whose = updates.rows_to_erase(fitted, *asked)
            gone = {row for rows in whose.values() for row in rows}
            fitted.remove_rows(gone, refit=False)
            show("\n  ".join([f"Removed {counted(len(gone), 'row')}:", *whose]))
        for path in added or []:
            arguments = updates.read_additions(path, fitted, reading.options)
            fitted.add_rows(**arguments, refit=False, force=force)
            show(f"Added {counted(len(arguments['y']), 'row')}")
        if refit or fitted.ensemble_ is not before:
            with working("Updating"):
                if refit is not False:  # once, for all the edits together
                    fitted.remove_rows([], refit=refit or "auto")
                fitted.calibration()  # or each `predict --coverage` and `score` would make one
        if refit:
            show("Fitted the model again")
        elif erasing:
            tell("The rows no longer vote, but what was learned from them stays until --refit.")
        if disputed is not None:
            table = updates.disputed_table(fitted)
            write_table(table, disputed)
            show(f"Wrote {counted(len(table), 'disputed row')} to {printable(disputed)}")
        if fitted.ensemble_ is not before:
            save(fitted, model)
            if erasing:
                discard_stale_drafts(model)
            size = counted(len(fitted.ensemble_.examples), "row")
            show(f"Saved the model, now of {size}, to {printable(model)}")
            tell("Earlier estimates and reports no longer describe it; see `nearkin score`.")


def _locked(model: Path) -> AbstractContextManager[object]:
    """One update at a time, from loading to saving. The system frees a killed process's lock."""
    from filelock import FileLock, Timeout

    target = model.resolve()
    # It holds nothing, and whoever may update the model next must be able to open it.
    lock = FileLock(target.with_name(f".{target.name[:100]}.lock"), mode=0o666)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        tell(f"Waiting for another update of {printable(model)} to finish.")
        return lock.acquire()
