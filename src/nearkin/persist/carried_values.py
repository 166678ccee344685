"""Format 2 kept an added row's new text or vector with its cells. Now it is a level."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.persist.records import Packer, Unpacker
from nearkin.tables.new_values import is_new
from nearkin.views.encodings import with_levels

_BY_LEVEL = {"Content": "table", "Lookup": "table", "OneHot": "slots", "Spelling": "table"}


def carried_values_as_levels(records: list[dict[str, Any]], arrays: list[np.ndarray]) -> None:
    """It builds the records, so they must be of the current format in all else."""
    examples = next(record["fields"] for record in records if record["type"] == "Examples")
    if "carrying" not in (examples["cells"] or ()):
        return
    examples["cells"], carried = examples["cells"]["carrying"]
    unpack, packer = Unpacker(records, arrays).unpack, Packer()
    packer.arrays = arrays
    new = {key: v for keys, values in unpack(carried) for key, v in zip(keys, values, strict=True)}
    cells, levels = unpack([examples["cells"], examples["levels"]])
    columns = unpack(stored := examples["columns"]["tuple"])
    for j in np.flatnonzero(is_new(cells).any(axis=0) & (levels > 0)):
        contents = [new[cell] for cell in cells[is_new(cells[:, j]), j]]
        columns[j] = column = columns[j].with_more(contents)
        cells[is_new(cells[:, j]), j] = column.cells(pd.Series(contents, dtype=object))
        levels[j], fields = len(column.levels), records[stored[j]["record"]]["fields"]
        fields |= {name: packer.pack(getattr(column, name)) for name in fields}
    for number, record in enumerate(records):
        if name := _BY_LEVEL.get(record["type"]):
            grown = with_levels(unpack({"record": number}), columns)
            record["fields"][name] = packer.pack(getattr(grown, name))
