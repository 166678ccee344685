"""Arguments and options that several commands share.

A command takes a whole group of options by annotating one parameter with the group's dataclass.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nearkin.cli.outputs import unless_dash
from nearkin.errors import InputError
from nearkin.io.options import ReadOptions

if TYPE_CHECKING:
    from distributed import Client

    from nearkin.io.training import TrainingTable


def option(flags: str, metavar: str, text: str, **more: Any) -> Any:
    """`flags` are separated by spaces, and `metavar` stands for the value in the help."""
    return typer.Option(*flags.split(), metavar=metavar, help=text, **more)


def _panel(title: str) -> Any:
    return partial(option, rich_help_panel=title, show_default=False)


TablePath = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE",
        help="CSV, JSON, ARFF, Excel, ODS, Parquet, SQLite, Stata, SPSS or SAS, or a zip of one.",
    ),
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit` wrote.")]
Settings = Annotated[
    list[str] | None,
    option(
        "--set",
        "NAME=VALUE",
        "Set a parameter of the model, such as `n_neighbors=7`. May be repeated.",
    ),
]
TableOutput = Annotated[
    Path | None,
    option(
        "-o --output",
        "OUT",
        "Write here, not to standard output: CSV, or .tsv, .gz or .parquet by its name.",
        callback=unless_dash,
    ),
]
By = Annotated[
    str | None, option("--by", "COLUMN", "Also give the figures for each of its values.")
]
JsonOutput = Annotated[
    Path | None, option("--json", "FILE", "Write the figures and notices, for programs.")
]


_reading = _panel("Reading the table (worked out from the file unless given)")
_columns = _panel("Columns (by name, position from 1, or last)")
_cluster = _panel("Dask")

Drop = Annotated[
    list[str] | None, _columns("--drop", "COLUMN", "Leave out of the model. Repeatable.")
]
Keep = Annotated[
    list[str] | None,
    _columns("--keep", "COLUMN", "Use, though it looks like an identifier. Repeatable."),
]


@dataclass(frozen=True)
class Reading:
    """Overrides of what the reader infers."""

    encoding: Annotated[str | None, _reading("--encoding", "NAME", "Such as shift_jis.")] = None
    separator: Annotated[
        str | None, _reading("--separator", "TEXT", "One character, `tab` or `space`.")
    ] = None
    header: Annotated[
        bool | None, _reading("--header/--no-header", " ", "Whether a row names the columns.")
    ] = None
    skip: Annotated[int | None, _reading("--skip", "N", "Lines above the table.", min=0)] = None
    sheet: Annotated[
        str | None,
        _reading(
            "--sheet", "SHEET", "A sheet, database table or zipped file, by name or position."
        ),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, _reading("--decimal", "MARK", "The decimal mark: `.` or `,`.")
    ] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        _reading("--dates", "ORDER", "`day-first` or `month-first`."),
    ] = None
    missing: Annotated[
        list[str] | None, _reading("--missing", "TEXT", "A cell that means missing. Repeatable.")
    ] = None
    categorical: Annotated[
        list[str] | None, _reading("--categorical", "COLUMN", "Read as categories. Repeatable.")
    ] = None
    numeric: Annotated[
        list[str] | None,
        _reading("--numeric", "COLUMN", "Read as numbers, and other cells as missing. Repeatable."),
    ] = None

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**vars(self))


@dataclass(frozen=True)
class Columns:
    """The part that each column of a training table plays."""

    target: Annotated[str, _columns("--target", "COLUMN", "The column to predict.")]
    task: Annotated[
        Literal["classification", "regression"] | None,
        _columns("--task", "TASK", "`classification` or `regression`, in place of the guess."),
    ] = None
    group: Annotated[
        str | None, _columns("--group", "COLUMN", "Keep rows that share its value in one fold.")
    ] = None
    time: Annotated[
        str | None, _columns("--time", "COLUMN", "Orders the rows: train on the past only.")
    ] = None
    shuffle: Annotated[
        bool, _columns("--shuffle", " ", "Rows are independent: look for no groups or time.")
    ] = False
    drop: Drop = None
    keep: Keep = None

    def __post_init__(self) -> None:
        if self.shuffle and (self.group is not None or self.time is not None):
            raise InputError(
                "--shuffle says that the rows are independent. Leave it out, or --group and --time."
            )

    def read(
        self,
        path: Path,
        reading: Reading,
        id_column: str | None = None,
        text: list[str] | None = None,
        by: str | None = None,
    ) -> "TrainingTable":
        from nearkin.io.training import read_training

        return read_training(
            path,
            self.target,
            reading.options,
            task=self.task,
            id_column=id_column,
            group=self.group,
            time=self.time,
            by=by,
            drop=tuple(self.drop or ()),
            keep=tuple(self.keep or ()),
            text=text,
        )


@dataclass(frozen=True)
class Cluster:
    """Where the work runs."""

    scheduler: Annotated[
        str | None, _cluster("--scheduler", "ADDRESS", "Work on this Dask scheduler's cluster.")
    ] = None
    workers: Annotated[
        int | None, _cluster("--workers", "N", "Start a local cluster of N processes.", min=1)
    ] = None

    def __post_init__(self) -> None:
        if self.scheduler is not None and self.workers is not None:
            raise InputError(
                "Give --scheduler to join a cluster or --workers to start one, not both."
            )

    @contextmanager
    def connect(self) -> Iterator["Client | None"]:
        """Yield a Dask client, or None where no cluster was asked for."""
        if self.scheduler is None and self.workers is None:
            yield None
            return
        from nearkin.distributed import connect

        with connect(scheduler=self.scheduler, workers=self.workers) as client:
            yield client
