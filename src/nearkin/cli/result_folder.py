"""Printing a document of results, and saving it to a folder."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from nearkin.cli.console import show, tell
from nearkin.cli.options import option
from nearkin.cli.outputs import check_outputs
from nearkin.errors import InputError

if TYPE_CHECKING:
    from rich.text import Text

    from nearkin.render.document import Document

CHECKPOINT = "finished-folds.sqlite"
_COLOURS = {"best": "bold blue", "close": "green", "worse": "red"}

Jobs = Annotated[int | None, option("--jobs", "N", "Processes that share the folds.", min=1)]
Test = Annotated[
    Literal["corrected", "paired"],
    option("--test", "NAME", "The t-test: `corrected` for shared rows, or plain `paired`."),
]


def check_folder(folder: Path | None) -> None:
    """Refuse, before any long work, a folder that could not be written."""
    if folder is None:
        return
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. -o takes a folder, which gets several files.")
    check_outputs([nearest / CHECKPOINT], inputs=[])


def publish(document: "Document", folder: Path | None, inputs: Sequence[Path] = ()) -> None:
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        check_outputs([folder / name for name in document.file_names], inputs)
        document.write_folder(folder)
    if sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8":
        from rich.console import Console

        console = Console()
        console.print(_coloured(document, console.width), soft_wrap=True)
    else:
        show(document.as_text())
    if folder is None:
        tell("\nFor every table as CSV, the plots and an HTML report, add -o FOLDER.")
    else:
        tell(f"\nWrote the tables, the plots and report.html to {folder}")


def _coloured(document: "Document", width: int) -> "Text":
    from rich.text import Text

    from nearkin.render.document import MARKS

    text = Text(document.as_text(width))
    titles = filter(None, [document.title, *(part.title for part in document.parts)])
    text.highlight_regex(rf"(?m)^(?:{'|'.join(map(re.escape, titles))})$", "bold")
    for verdict, mark in MARKS.items():
        text.highlight_regex(rf"\d\S* {re.escape(mark)}(?!\S)", _COLOURS[verdict])
    return text
