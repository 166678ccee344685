"""Finished folds on disk, so that an interrupted comparison resumes where it stopped."""

import hashlib
import io
import json
import os
import pickle
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from scipy.stats.distributions import rv_frozen

from nearkin.errors import InputError

# A version identifies the code of these. Nothing identifies a user's own, or all that it calls.
LIBRARIES = ("nearkin", "sklearn", "numpy", "scipy", "pandas", "lightgbm", "xgboost", "catboost")


class Checkpoint(NamedTuple):
    """Results by key. SQLite commits each whole, however the process ends."""

    database: sqlite3.Connection

    def get(self, key: str | None) -> Any:
        found = self.database.execute("SELECT runs FROM folds WHERE key = ?", (key,)).fetchone()
        return None if found is None else json.loads(found[0])

    def put(self, key: str, runs: Any) -> None:
        with self.database:
            self.database.execute("REPLACE INTO folds VALUES (?, ?)", (key, json.dumps(runs)))


@contextmanager
def open_checkpoint(path: str | os.PathLike[str] | None) -> Iterator[Checkpoint]:
    """Without a path, one that is empty and is not kept."""
    if path is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(":memory:" if path is None else Path(path))) as database:
            # A write-ahead log spares each of thousands of small commits a wait for the disk.
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = NORMAL")
            database.execute("CREATE TABLE IF NOT EXISTS folds (key TEXT PRIMARY KEY, runs TEXT)")
            yield Checkpoint(database)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"Cannot keep finished folds in {path}: {error}. Name another file, or delete this "
            "one to start afresh."
        ) from error


def fingerprint(value: Any) -> str | None:
    """A digest of `value` and of its libraries' versions; None if it holds any other code."""
    stream = io.BytesIO()
    pickler = _LibraryPickler(stream, protocol=4)
    # Without the memo, equal values give equal bytes whether or not they are one object.
    pickler.fast = True
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError):
        return None
    return hashlib.sha256(stream.getbuffer()).hexdigest()


class _LibraryPickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        package = str(getattr(value, "__module__", None) or "builtins").partition(".")[0]
        if package not in LIBRARIES and package not in sys.stdlib_module_names:
            raise pickle.PicklingError(f"the code of {package} may have changed")
        if isinstance(value, type) and package in LIBRARIES:
            return [value.__module__, value.__qualname__, sys.modules[package].__version__]
        if isinstance(value, rv_frozen):
            # It also holds NumPy's global generator, which is new in each process.
            return [type(value.dist), value.args, value.kwds]
        return None
