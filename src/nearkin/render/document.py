"""Results as a list of tables, plots and notes, which can be printed, made a page, or saved."""

import os
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import pandas as pd
from matplotlib.figure import Figure
from rich.text import Text

from nearkin import progress
from nearkin.atomic import replacing
from nearkin.render import page
from nearkin.render.spreadsheet import write_table
from nearkin.render.text import number, printable

PAGE_NAME = "report.html"
MARKS = {"best": "*", "close": "=", "worse": "!"}

_COLOURS = {"best": "bold blue", "close": "green", "worse": "red"}
_LONGEST_LABEL = 90
_MOST_CELLS_SHOWN = 5_000


@dataclass(frozen=True, eq=False)
class ResultTable:
    """`values` go to `name`.csv; readers see `cells(values)`, a frame of text.

    `reach` says how far it goes: to the CSV file only, the page too, or also the terminal.
    """

    name: str
    title: str
    note: str
    values: pd.DataFrame
    cells: Callable[[pd.DataFrame], pd.DataFrame] = lambda values: values
    reach: Literal["file", "page", "terminal"] = "terminal"
    marked: bool = False
    """Whether cells end in one of `MARKS`, which gives them their colour."""
    prose: bool = False
    """Whether cells hold sentences rather than figures."""

    @property
    def fits_a_page(self) -> bool:
        return self.values.size <= _MOST_CELLS_SHOWN

    def shown(self) -> pd.DataFrame:
        def label(name: object) -> str:
            return printable(name, _LONGEST_LABEL)

        cells = self.cells(self.values).map(printable)
        return cells.rename(index=label, columns=label).rename_axis(index=None, columns=None)

    def tone(self, cell: str) -> str:
        tones = [tone for tone, mark in MARKS.items() if self.marked and cell.endswith(f" {mark}")]
        return tones[0] if tones else ""


@dataclass(frozen=True, eq=False)
class Plot:
    name: str
    title: str
    note: str
    draw: Callable[[], Figure]

    @cached_property
    def figure(self) -> Figure:
        return self.draw()


@dataclass(frozen=True)
class Note:
    title: str
    paragraphs: Sequence[str]
    warning: bool = False


Part = ResultTable | Plot | Note


@dataclass(frozen=True)
class Document:
    title: str
    lead: str
    parts: Sequence[Part]

    @property
    def file_names(self) -> list[str]:
        tables = [f"{part.name}.csv" for part in self.parts if isinstance(part, ResultTable)]
        plots = [f"{part.name}.png" for part in self.parts if isinstance(part, Plot)]
        return [*tables, *plots, PAGE_NAME]

    def as_text(self, width: int = 100) -> Text:
        """For the terminal: the notes and main tables. `.plain` has the same without colour."""
        blocks = [_headed(self.title, [self.lead], width)]
        for part in self.parts:
            if isinstance(part, Note):
                blocks.append(_headed(part.title, part.paragraphs, width))
            elif isinstance(part, ResultTable) and part.reach == "terminal":
                blocks.append(
                    _headed(part.title, [part.note], width) + "\n" + _laid_out(part, width)
                )
        return Text("\n\n").join(blocks)

    def write_page(self, path: str | os.PathLike[str]) -> None:
        shown = [part for part in self.parts if getattr(part, "reach", "page") != "file"]
        kinds = [(type(part).__name__, part) for part in shown]
        page.write_page(
            path, page.render("render/templates/document.html", document=self, parts=kinds)
        )

    def write_folder(self, folder: str | os.PathLike[str]) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for part in progress.track(self.parts, "Writing", len(self.parts)):
            if isinstance(part, ResultTable):
                labelled = any(part.values.index.names)
                values = part.values.reset_index(drop=not labelled, allow_duplicates=True)
                write_table(values.rename(columns=str), folder / f"{part.name}.csv")
            elif isinstance(part, Plot):
                _write_picture(part.figure, folder / f"{part.name}.png")
        self.write_page(folder / PAGE_NAME)


def formatted(form: str, absent: str = "n/a") -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Cells that write every number in one format."""
    return lambda values: values.map(lambda value: absent if pd.isna(value) else form.format(value))


def figure(value: float, decimals: int = 4) -> str:
    """A score to fixed decimals, so that a column lines up, unless it is very small or large."""
    ordinary = value == 0 or 10.0**-decimals / 2 <= abs(value) < 10
    return f"{value + 0.0:.{decimals}f}" if ordinary else number(value)


def with_last_row(frame: pd.DataFrame, label: str, row: pd.Series) -> pd.DataFrame:
    last = pd.DataFrame([row.to_numpy()], [label], frame.columns)
    return pd.concat([frame, last]).rename_axis(frame.index.name)


def _headed(title: str, paragraphs: Sequence[str], width: int) -> Text:
    lines = [
        textwrap.fill(printable(text), min(width, 100), break_on_hyphens=False)
        for text in paragraphs
        if text
    ]
    return Text("\n").join([Text.assemble((printable(title), "bold")), *map(Text, lines)])


def _laid_out(table: ResultTable, width: int) -> Text:
    cells = table.shown()
    if table.prose:
        # Sentences do not fit side by side, so each row becomes a short list.
        fill = textwrap.TextWrapper(width, " " * 4, " " * 6).fill
        lines = []
        for label, row in cells.iterrows():
            lines.append(f"  {label}")
            lines += [fill(f"{key}: {cell}") for key, cell in row.items()]
        return Text("\n".join(lines))
    with pd.option_context("display.unicode.east_asian_width", True):
        grid = cells.to_string(line_width=width - 2)
    text = Text(textwrap.indent(re.sub(r" +\\?$", "", grid, flags=re.MULTILINE), "  "))
    if table.marked:
        for tone, mark in MARKS.items():
            text.highlight_regex(rf"\S+ {re.escape(mark)}(?!\S)", _COLOURS[tone])
    return text


def _write_picture(picture: Figure, path: Path) -> None:
    with replacing(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        picture.savefig(file, format="png", dpi=130)
