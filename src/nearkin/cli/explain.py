"""`nearkin explain`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nearkin.cli.console import show
from nearkin.cli.options import ModelPath, Reading, TablePath, option
from nearkin.cli.outputs import check_outputs, write_json
from nearkin.cli.thresholds import ThresholdOption, use_threshold
from nearkin.errors import InputError
from nearkin.render.text import counted, printable

if TYPE_CHECKING:
    from nearkin.estimators.fitted import FittedModel
    from nearkin.io.queries import QueryBlock


def explain(
    model: ModelPath,
    table: TablePath,
    reading: Reading,
    row: Annotated[
        int, option("--row", "N", "Which row: 1 is the first row of data, below any header.")
    ],
    output: Annotated[
        Path | None, option("-o --output", "PAGE.html", "Write a self-contained page here.")
    ] = None,
    json_file: Annotated[
        Path | None, option("--json", "FILE", "Write the explanation for programs.")
    ] = None,
    threshold: ThresholdOption = None,
    fixed: Annotated[
        list[str] | None,
        option("--fixed", "COLUMN", "Suggest no change to this column. Repeatable."),
    ] = None,
) -> None:
    """Show the reasons and the training rows behind the prediction for one row of a table."""
    check_outputs([output, json_file], inputs=[model, table])
    if row < 1:
        raise InputError(f"--row {row} is not valid. Rows count from 1, below any header.")

    from nearkin.explain.report import WIDTH, brief_document
    from nearkin.explain.wording import Wording
    from nearkin.persist.model_file import load_predictor

    fitted = load_predictor(model)
    use_threshold(fitted, threshold)
    if fixed and not hasattr(fitted, "classes_"):
        raise InputError("--fixed is for classes, but this model predicts a number. Leave it out.")
    block = _block_with(row, fitted, table, reading)
    at = row - int(block.rows[0])
    (explanation,) = fitted.explain(block.X.iloc[[at]])
    query = replace(explanation.query, name=f"row {row}", origin=_origin(table, block, at))
    explanation = replace(explanation, query=query, fixed=fixed or ())
    if output is None:
        show(str(explanation))
    else:
        explanation.to_html(output)
        brief = brief_document(Wording(explanation)).as_text(WIDTH)
        show(f"{brief}\n\nWrote the explanation to {printable(output)}")
    if json_file is not None:
        write_json(json_file, explanation.to_dict())
        show(f"\nWrote the explanation to {printable(json_file)}")


def _block_with(row: int, fitted: "FittedModel", table: Path, reading: Reading) -> "QueryBlock":
    """It carries the identifier and the target, if the file has them."""
    from nearkin.io.queries import open_queries

    file = open_queries(table, fitted, reading.options)
    names = fitted.row_names_.id_name, fitted.row_names_.target_name
    carry = [n for n in names if n and file.layout.header and file.layout.find(n) is not None]
    count = 0
    for block in file.blocks(carry):
        count += len(block.rows)
        if row <= count:
            return block
    raise InputError(
        f"--row {row} is past the end of {table}, which has {counted(count, 'row')} of data."
    )


def _origin(table: Path, block: "QueryBlock", at: int) -> str:
    layout = block.layout
    place = f"sheet {layout.sheet}" if layout.sheet else "the file"
    line = f"{layout.line_word} {block.lines[at]} of {place}"
    text = f"Data row {block.rows[at]} of {table.name} ({line})"
    given = block.carried.iloc[at].dropna()
    cells = [f'{name} "{printable(cell, 60)}"' for name, cell in given.items() if str(cell).strip()]
    return f"{text}, which gives {' and '.join(cells)}" if cells else text
