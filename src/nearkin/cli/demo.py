"""`nearkin demo`."""

import os
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from nearkin.cli.console import show
from nearkin.cli.explain import explain
from nearkin.cli.fit import fit
from nearkin.cli.options import Cluster, Columns, Reading, option
from nearkin.cli.outputs import check_outputs
from nearkin.cli.predict import predict
from nearkin.errors import InputError
from nearkin.render.terminal import format_facts

FILES = {
    "Training table": "tumours.csv",
    "New rows": "new-tumours.csv",
    "Model": "tumours.nearkin",
    "Predictions": "tumour-predictions.csv",
    "Report": "tumour-report.html",
    "Explanation": "tumour-explanation.html",
}
HOLD_BACK_EVERY = 50


def demo(
    folder: Annotated[Path, option("-o --output", "FOLDER", "Where the files go.")] = Path(
        "nearkin-demo"
    ),
) -> None:
    """Fit, predict and explain on the breast cancer table that comes with scikit-learn."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give the demo a folder with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / name for name in FILES.values()]
    check_outputs(paths, inputs=[])
    table, new, model, predictions, report, page = paths
    _write_tables(table, new)

    _announce(
        "fit", table, "--target", "diagnosis", "--id", "case", "-o", model, "--report", report
    )
    fit(table, Columns("diagnosis"), Reading(), output=model, report=report, id_column="case")

    _announce("predict", model, new, "--carry", "case", "-o", predictions)
    predict(model, new, Reading(), Cluster(), output=predictions, carry=["case"])
    show(predictions.read_text(encoding="utf-8").rstrip())

    _announce("explain", model, new, "--row", 1, "-o", page)
    explain(model=model, table=new, row=1, output=page, reading=Reading())

    show("\nThe demo's files. Open the last two in a browser.")
    show(format_facts(zip(FILES, map(str, paths), strict=True)))
    show("\nTo try cases of your own in the browser:")
    if find_spec("fastapi") is None:
        show(f"  {shlex.join([sys.executable, '-m', 'pip', 'install', '.[serve]'])}")
    # After `make demo`, the program is in an environment that is not on the path.
    beside = shutil.which("nearkin", path=Path(sys.executable).parent)
    program = "nearkin" if beside in (None, shutil.which("nearkin")) else os.path.relpath(beside)
    show(f"  {shlex.join([program, 'serve', str(model), '--open'])}")


def _write_tables(table: Path, new: Path) -> None:
    from sklearn.datasets import load_breast_cancer

    from nearkin.render.spreadsheet import write_table

    bundled = load_breast_cancer(as_frame=True)
    frame = bundled.data.assign(diagnosis=bundled.target_names[bundled.target])
    frame.insert(0, "case", [f"T{number:03}" for number in frame.index + 1])
    held_back = frame.index % HOLD_BACK_EVERY == HOLD_BACK_EVERY - 1
    write_table(frame[~held_back], table)
    write_table(frame[held_back].drop(columns="diagnosis"), new)


def _announce(*words: object) -> None:
    show(f"\n$ nearkin {shlex.join(map(str, words))}\n")
