"""One table of an SQLite database, which is never written to."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from nearkin.io.formats.source import Source, chosen_name, refusing_damage, stored_source
from nearkin.io.layout import Layout, column_names
from nearkin.io.options import ReadOptions
from nearkin.render.text import quoted

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"


def open_sqlite(path: Path, options: ReadOptions) -> Source:
    # Even a reader leaves files beside a database, unless it is told that no change is pending.
    real = path.resolve()
    pending = any(Path(f"{real}-{log}").exists() for log in ("wal", "journal"))
    address = f"{real.as_uri()}?mode=ro&immutable={int(not pending)}"

    def select(query: str, *values: str) -> Iterator[Any]:
        with (
            refusing_damage(path, "SQLite database", sqlite3.Error, UnicodeError),
            closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database,
        ):
            yield from database.execute(query, values)

    ((page_size,),) = select("PRAGMA page_size")
    with refusing_damage(path, "SQLite database", EOFError):
        if path.stat().st_size % page_size:  # SQLite would read the rest of the page as zeros.
            raise EOFError("it is cut off")
    name = chosen_name([name for (name,) in select(_TABLES)], options.sheet, path, "table")
    table = '"{}"'.format(name.replace('"', '""'))
    columns = select("SELECT name FROM pragma_table_xinfo(?) WHERE hidden != 1", name)
    names = column_names([column for (column,) in columns], str(path))
    layout = Layout(
        str(path), f"SQLite, table {quoted(name)}", names, decimal=options.decimal or "."
    )
    ((count,),) = select(f"SELECT count(*) FROM {table}")
    return stored_source(layout, lambda: enumerate(select(f"SELECT * FROM {table}"), 1), count)
