"""The files of Stata, SPSS and SAS, with labels for their codes and gaps for missing values."""

import re
from functools import partial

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
        if labels := sets.get(notes.variable_to_label.get(name)):
            if frame[name].dropna().isin(labels).all():
                labelled.append(at)
            elif labels.get(0, "").lower() == "none":  # Among counts this is 0, and not a gap.
                labels = labels | {0: 0}
            frame[name] = [labels.get(value, value) for value in frame[name].tolist()]
    layout = Layout(str(path), form, names, decimal=options.decimal or ".")
    rows = partial(frame.itertuples, index=False, name=None)
    return stored_source(layout, lambda: enumerate(rows(), 1), len(frame), labelled)
