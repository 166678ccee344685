"""`nearkin similar`, `impute` and `outliers`: the commands that need no target."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from nearkin.cli.console import tell
from nearkin.cli.options import Drop, Keep, Reading, TableOutput, TablePath, option
from nearkin.cli.outputs import check_outputs, unless_dash, write_output
from nearkin.errors import InputError
from nearkin.render.terminal import format_facts
from nearkin.render.text import counted, percent, printable

if TYPE_CHECKING:
    from nearkin.io.unlabelled import UnlabelledTable


_MOST_ODD_COLUMNS, _LEAST_ODD_SHARE = 3, 0.1


@dataclass(frozen=True)
class Compared:
    """The columns by which rows are compared."""

    id_column: Annotated[str | None, option("--id", "COLUMN", "Names rows in the output.")] = None
    drop: Drop = None
    keep: Keep = None

    def read(
        self, path: Path, reading: Reading, also_keep: Callable[[Any], set[str]] | None = None
    ) -> "UnlabelledTable":
        from nearkin.io.unlabelled import read_unlabelled

        aside = self.id_column, self.drop or (), self.keep or ()
        table = read_unlabelled(path, reading.options, *aside, also_keep)
        tell(f"Read {printable(path)}\n{format_facts(table.loaded.layout.describe())}")
        return table


def similar(
    table: TablePath,
    columns: Compared,
    reading: Reading,
    row: Annotated[
        int | None, option("--row", "N", "Find the rows most like this row of TABLE.", min=1)
    ] = None,
    like: Annotated[
        Path | None, option("--like", "OTHER", "Find the rows most like each row of this file.")
    ] = None,
    count: Annotated[int, option("--top", "N", "How many to find for each.", min=1)] = 5,
    output: TableOutput = None,
) -> None:
    """Find the rows most like a given one or, given none, a table's near-duplicates."""
    check_outputs([output], inputs=[table, *filter(None, [like])])
    if row is not None and like is not None:
        raise InputError("Give --row for a row of this table or --like for another file, not both.")

    import pandas as pd

    from nearkin.estimators.unsupervised.similar import SimilarRows
    from nearkin.io.unlabelled import find_names

    read = columns.read(table, reading, find_names)
    model, lead = SimilarRows().fit(read.X), {}
    if like is not None:
        queries = read.read_like(like, model.schema_, reading.options)
        found = model.similar(queries, count)
        lead = {"query": found["query"].to_numpy() + 1}
    elif row is not None:
        (own,) = (read.loaded.rows == row).nonzero()
        if not len(own):
            raise InputError(f"--row {row} is empty, or past the end of {table}.")
        found = model.similar(read.X.iloc[own], count + 1)
        found = found[found["row"] != own[0]].head(count).reset_index(drop=True)
    else:
        found = model.duplicates()
        tell(f"{counted(len(found), 'row')} of {len(read.X):,} repeat an earlier one, or nearly")
    rows = found["row"].to_numpy()
    lead |= read.names(rows)
    if like is None and row is None:
        lead |= read.names(found["duplicate_of"].to_numpy(), "duplicate_of")
        lead |= {
            "cluster": read.loaded.rows[found["cluster"].to_numpy()],
            "probability": found["probability"].round(4),
            "agrees_in": found["agrees_in"].map(", ".join),
        }
    lead |= {
        "distance": found["distance"].round(4),
        "differs_in": found["differs_in"].map(", ".join),
    }
    cells = read.typed_rows(rows).drop(columns=read.id_name or [])
    cells = cells.rename(columns={name: f"{name} (column)" for name in lead})
    write_output(pd.DataFrame(lead).join(cells), output)


def impute(
    table: TablePath,
    columns: Compared,
    reading: Reading,
    output: TableOutput = None,
    donors: Annotated[
        Path | None, option("--donors", "FILE", "Write the rows behind each filled cell here.")
    ] = None,
    fill: Annotated[
        list[str] | None,
        option("--fill", "COLUMN", "Fill a column that would keep its gaps. Repeatable."),
    ] = None,
) -> None:
    """Fill a table's missing cells from similar rows, and leave the others as they were typed."""
    check_outputs([output, unless_dash(donors)], inputs=[table])
    if donors and not (output or unless_dash(donors)):
        raise InputError("The table and its donors cannot share standard output. Add -o OUT.")

    import pandas as pd

    from nearkin.estimators.unsupervised.imputer import NeighborImputer
    from nearkin.io.unlabelled import find_readable

    read = columns.read(table, reading, find_readable)
    layout = read.loaded.layout
    asked = [layout.names[at] for at in layout.positions(fill or (), "--fill")]
    asked += [layout.names[at] for at in layout.positions(columns.keep or (), "--keep")]
    model = NeighborImputer(fill=asked).fit(read.X)
    filled = model.transform(read.X)
    write_output(read.with_fills(filled, output), output)
    if donors is not None:
        found = model.donors(read.X)
        lines = read.names(found["query"].to_numpy()) | {"column": found["column"]}
        lines |= read.names(found["row"].to_numpy(), "donor") | {"weight": found["weight"]}
        write_output(pd.DataFrame(lines), unless_dash(donors))
    counts = filled.count() - read.X.count()
    tell(f"Filled {counted(counts.sum(), 'cell')} in {counted((counts > 0).sum(), 'column')}")


def outliers(
    table: TablePath,
    columns: Compared,
    reading: Reading,
    output: TableOutput = None,
    share: Annotated[
        float | None,
        option("--share", "P", "Mark this share of the rows as outliers.", min=0, max=0.5),
    ] = None,
) -> None:
    """Score how odd each row of a table is, and name the columns that make it so."""
    check_outputs([output], inputs=[table])

    import numpy as np
    import pandas as pd

    from nearkin.estimators.unsupervised.outliers import NeighborOutliers

    read = columns.read(table, reading)
    model = NeighborOutliers(contamination="auto" if share is None else share).fit(read.X)
    scores, shares = model.score_samples(), model.odd_columns()
    odd = [
        ", ".join(
            f"{shares.columns[j]} ({percent(own[j])})"
            for j in np.argsort(-own, kind="stable")[:_MOST_ODD_COLUMNS]
            if own[j] >= min(_LEAST_ODD_SHARE, own.max()) and own[j] > 0
        )
        for own in shares.to_numpy()
    ]
    marked = scores < model.offset_
    found = {"score": 0.0 - scores.round(4), "outlier": marked, "odd_columns": odd}
    write_output(pd.DataFrame(read.names(np.arange(len(scores))) | found), output)
    tell(f"{counted(marked.sum(), 'row')} of {len(scores):,} scored above {-model.offset_:.4g}")
