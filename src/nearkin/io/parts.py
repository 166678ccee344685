"""A folder of Parquet files that make up one table, as Spark, Dask and pandas write it."""

import re
from pathlib import Path
from urllib.parse import unquote


def table_parts(path: Path) -> list[Path]:
    """The file itself, or the Parquet files of a folder in numerical order."""
    if not path.is_dir():
        return [path]
    parts = [
        part
        for part in path.rglob("*")
        if part.suffix.lower() in (".parquet", ".parq", ".pq")
        and part.is_file()
        # Parquet writers keep drafts and metadata under such names.
        and not any(name.startswith((".", "_")) for name in part.relative_to(path).parts)
    ]
    return sorted(parts, key=_natural_order)


def partition_values(part: Path, folder: Path) -> dict[str, str | None]:
    """The cells that a part's rows share, which folders such as `store=3` hold for them."""
    names = part.relative_to(folder).parts[:-1]
    pairs = (map(unquote, name.split("=", 1)) for name in names if "=" in name)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def is_one_table(folder: Path) -> bool:
    """Whether the names show a folder to hold the parts of a table, and not several tables."""
    paths = [part.relative_to(folder).as_posix() for part in table_parts(folder)]
    named = all(re.match(r"[^/]+=[^/]*/|part[-._]\d", path) for path in paths)
    return bool(paths) and (named or folder.suffix.lower() == ".parquet")


def _natural_order(path: Path) -> list[str | int]:
    pieces = re.split(r"(\d+)", str(path))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]
