"""The files of Stata, SPSS and SAS, with labels for their codes and gaps for missing values."""

import re
import subprocess
import sys
from datetime import datetime
from functools import partial
from typing import IO

import numpy as np
import pandas as pd

from nearkin.errors import import_extra
from nearkin.io.formats.packing import TableFile
from nearkin.io.formats.source import Source, refusing_damage, stored_source, too_many_cells
from nearkin.io.layout import Layout, column_names
from nearkin.io.options import ReadOptions
from nearkin.limits import MAX_TABLE_CELLS

# For each format, how its files start and pyreadstat's reader.
_FORMATS = {
    "Stata": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "read_dta"),
    "SPSS": (rb"\$FL[23]", "read_sav"),
    "SAS": (rb"\0{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    "SAS transport": (rb"HEADER RECORD\*{7}LIB", "read_xport"),
}


def stats_format(head: bytes) -> str | None:
    return next((name for name, (start, _) in _FORMATS.items() if re.match(start, head)), None)


def open_stats(file: TableFile, form: str, options: ReadOptions) -> Source:
    library, path = import_extra("pyreadstat", "stats", f"Reading {form} files"), file.path
    read = partial(getattr(library, _FORMATS[form][1]), encoding=options.encoding)
    # SAS keeps labels in a catalog beside the table.
    catalogs = (path.with_name(f"{stem}.sas7bcat") for stem in (path.stem, "formats"))
    catalog = next((one for one in catalogs if form == "SAS" and one.is_file()), None)
    faults: tuple = library.ReadstatError, library.PyreadstatError
    faults += ValueError, ArithmeticError, LookupError
    with file.seekable() as data, refusing_damage(path, f"{form} file", *faults):
        if form == "SPSS" and sys.executable:  # An embedded Python may have no program to start.
            _try_dictionary(data)
        _, notes = read(data, metadataonly=True)
        names = column_names([name or "" for name in notes.column_names], str(path))
        if (cells := (notes.number_rows or 0) * len(names)) > MAX_TABLE_CELLS:
            raise too_many_cells(str(path), cells)
        # A transport file does not say how many rows it has, but fills its last 80 bytes.
        if form == "SAS transport" and data.seek(0, 2) % 80:
            raise ValueError("it is cut off")
        data.seek(0)
        frame, notes = read(data, row_limit=0 if cells else MAX_TABLE_CELLS // len(names) + 1)
    with refusing_damage(catalog, "SAS catalog", *faults):
        sets = (library.read_sas7bcat(catalog)[1] if catalog else notes).value_labels

    # Where only some codes have labels, as 99 has among ages, the rules for text decide.
    labelled = []
    for at, name in enumerate(frame):
        if labels := sets.get(notes.variable_to_label.get(name), {}):
            if frame[name].dropna().isin(labels).all():
                labelled.append(at)
            elif labels.get(0, "").lower() == "none":  # Among counts this is 0, and not a gap.
                labels = labels | {0: 0}
        if form == "Stata":
            labels = _stata_dates(frame[name], notes.original_variable_types[name] or "") | labels
        if labels:
            frame[name] = [labels.get(value, value) for value in frame[name].tolist()]
    layout = Layout(str(path), form, names, decimal=options.decimal or ".")
    rows = partial(frame.itertuples, index=False, name=None)
    return stored_source(layout, lambda: enumerate(rows(), 1), len(frame), labelled)


def _try_dictionary(data: IO[bytes]) -> None:
    """Some damage to the list of variables crashes pyreadstat, so another process goes first."""
    script = (
        "import io, sys, pyreadstat\n"
        "data = io.BytesIO(sys.stdin.buffer.read())\n"
        "pyreadstat.read_sav(data, metadataonly=True, output_format='dict')"
    )
    command = [sys.executable, "-P", "-c", script]
    trial = subprocess.run(command, input=data.read(2**26), capture_output=True, check=False)
    data.seek(0)
    if trial.returncode not in (0, 1):  # An exception gives 1, and will be raised here too.
        raise ValueError("its list of variables cannot be read")


def _stata_dates(column: pd.Series, shown_as: str) -> dict[float, datetime]:
    """The start of each period in the calendar. Stata counts them from 1960, and years from 0.
    pyreadstat knows only days and milliseconds, and those only in their usual formats."""
    if not (match := re.match(r"%-?(?:t([cCdwmqhy])|(d))", shown_as)):
        return {}
    unit = (match[1] or match[2]).lower()
    counts = [
        value for value in column.dropna().unique().tolist() if isinstance(value, int | float)
    ]
    # Past this bound, which is far outside the calendar, the sums below would wrap round.
    most = 1e15 if unit == "c" else 1e7
    steps = np.floor(counts).clip(-most, most) - 1960 * (unit == "y")
    months, milliseconds = {
        "c": (0 * steps, steps),
        "d": (0 * steps, steps * 86_400_000),
        "w": (steps // 52 * 12, steps % 52 * 7 * 86_400_000),  # The last week of a year is longer.
    }.get(unit) or (steps * {"m": 1, "q": 3, "h": 6, "y": 12}[unit], 0 * steps)
    starts = np.datetime64("1960-01") + months.astype("m8[M]") + milliseconds.astype("m8[ms]")
    pairs = zip(counts, starts.tolist(), strict=True)
    return {count: start for count, start in pairs if isinstance(start, datetime)}
