"""A report is a list of parts, which can be printed, made a page, or saved to a folder."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from nearkin import progress
from nearkin.atomic import write_text
from nearkin.render.parts import Cell, Facts, Note, Part, Plot, Row, TextTable
from nearkin.render.spreadsheet import write_table
from nearkin.render.terminal import wrapped
from nearkin.render.text import printable

PAGE_NAME = "report.html"
MARKS = {"best": "*", "close": "=", "worse": "!"}

_LONGEST_LABEL = 90
_MOST_CELLS_SHOWN = 5_000


@dataclass(frozen=True, eq=False)
class ResultTable(Part):
    """`values` go to `name`.csv; readers see `cells(values)`, a frame of text."""

    name: str
    note: str
    values: pd.DataFrame
    cells: Callable[[pd.DataFrame], pd.DataFrame] = lambda values: values
    reach: Literal["file", "page", "terminal"] = "terminal"
    """How far it goes: to its CSV file only, to the page too, or also to the terminal."""
    marked: bool = False
    """Whether cells end in one of `MARKS`, which gives them their colour."""
    prose: bool = False
    """Whether cells hold sentences rather than figures."""

    def as_text(self, width: int) -> str:
        if self.reach != "terminal":
            return ""
        table = self._laid_out()
        if not self.prose:
            return table.as_text(width)
        # Sentences do not fit side by side, so each row becomes a short list.
        keys = list(map(str, table.header[1:]))
        lists = [
            Facts(f"{label}", list(zip(keys, map(str, cells), strict=True)))
            for label, *cells in table.rows
        ]
        return as_text([Note(self.title, [self.note]), *lists], width)

    def for_page(self) -> TextTable | Note:
        if self.values.size <= _MOST_CELLS_SHOWN:
            return self._laid_out()
        text = f"Too large for a page. Results written to a folder have it as {self.name}.csv."
        return Note(self.title, [text])

    def _laid_out(self) -> TextTable:
        frame = self.cells(self.values)
        styles = {f" {mark}": style for style, mark in MARKS.items() if self.marked}
        header = [self.values.index.name or "", *frame.columns]
        rows: list[Row] = [
            [printable(label, _LONGEST_LABEL)]
            + [Cell(text, styles.get(text[-2:], "")) for text in map(str, cells)]
            for label, *cells in frame.itertuples(name=None)
        ]
        return TextTable(
            self.title,
            [printable(name, _LONGEST_LABEL) for name in header],
            rows,
            self.note,
            figures=() if self.prose else range(1, len(header)),
            style="dense" * (len(header) > 10) + " long" * (len(rows) > 45),
        )


@dataclass(frozen=True)
class Document:
    title: str
    lead: str
    parts: Sequence[Part]
    footer: str = ""

    @property
    def file_names(self) -> list[str]:
        tables = [f"{part.name}.csv" for part in self.parts if isinstance(part, ResultTable)]
        plots = [f"{part.name}.png" for part in self.parts if isinstance(part, Plot)]
        return [*tables, *plots, PAGE_NAME]

    def as_text(self, width: int = 100) -> str:
        return as_text([Note(wrapped(self.title, width), [self.lead]), *self.parts], width)

    def as_html(self, *, fragment: bool = False) -> str:
        """A whole page, or a `fragment` for a notebook."""
        from nearkin.render.page import render

        shown = [
            part.for_page() if isinstance(part, ResultTable) else part
            for part in self.parts
            if getattr(part, "reach", "page") != "file"
        ]
        return render(document=self, parts=shown, fragment=fragment)

    def write_page(self, path: str | os.PathLike[str]) -> None:
        write_text(path, self.as_html())

    def write_folder(self, folder: str | os.PathLike[str]) -> None:
        from nearkin.render.page import write_picture

        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for part in progress.track(self.parts, "Writing", len(self.parts)):
            if isinstance(part, ResultTable):
                labelled = any(part.values.index.names)
                values = part.values.reset_index(drop=not labelled, allow_duplicates=True)
                write_table(values.rename(columns=str), folder / f"{part.name}.csv")
            elif isinstance(part, Plot):
                write_picture(folder / f"{part.name}.png", part.figure)
        self.write_page(folder / PAGE_NAME)


class Reported:
    """A result that can be written as a `Document`."""

    _document: Callable[[Any], Document]

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write every table and plot as one self-contained HTML page."""
        self._document(self).write_page(path)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write each table as CSV, each plot as PNG, and `report.html`."""
        self._document(self).write_folder(folder)


def as_text(parts: Sequence[Part], width: int) -> str:
    return "\n\n".join(filter(None, (part.as_text(width) for part in parts)))


def formatted(
    write: Callable[..., str], *digits: int, absent: str = "n/a"
) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Cells that write every number with one of the formats of `render.text`."""
    return lambda values: values.map(lambda x: absent if pd.isna(x) else write(x, *digits))


def with_last_row(frame: pd.DataFrame, label: str, row: pd.Series) -> pd.DataFrame:
    last = pd.DataFrame([row.to_numpy()], [label], frame.columns)
    return pd.concat([frame, last]).rename_axis(frame.index.name)
