"""One small table, as cells and as the frame that every way of saving it must give."""

import numpy as np
import pandas as pd

from nearkin.io.queries import QueryFile

ROWS = [
    ["age", "income", "visit", "city", "class"],
    ["34", "52000.5", "2024-01-15", "Zürich", "good"],
    ["51", "1200.25", "2024-02-03", "São Paulo", "bad"],
    ["29", "?", "2024-03-22", "Zürich", "good"],
    ["45", "43000.75", "2024-04-09", "Köln", "bad"],
    ["38", "950", "2024-05-30", "Köln", "good"],
]
FRAME = pd.DataFrame(
    {
        "age": [34, 51, 29, 45, 38],
        "income": [52000.5, 1200.25, np.nan, 43000.75, 950],
        "visit": np.array([row[2] for row in ROWS[1:]], "datetime64[us]"),
        "city": [row[3] for row in ROWS[1:]],
        "class": [row[4] for row in ROWS[1:]],
    }
)


def text(rows=ROWS, separator=",", end="\n", cell=str):
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def column(*cells):
    """A file whose column `x` has these cells."""
    return "x,other\n" + "".join(f'"{cell}",w{at % 2}\n' for at, cell in enumerate(cells))


def read_queries(*opening, **settings):
    yield from QueryFile(*opening).blocks(**settings)


def queries(path, table, *options, **settings):
    """All blocks of a file as one frame, read for a model trained on `table`."""
    blocks = read_queries(path, table.kinds, table.table_format, *options, **settings)
    return pd.concat([plain(block.X) for block in blocks], ignore_index=True)


def plain(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str")).mask(frame.isna())
