"""Finished folds on disk, so that an interrupted comparison resumes where it stopped."""

import hashlib
import inspect
import io
import json
import os
import pickle
import secrets
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from nearkin.errors import InputError


class Journal:
    """Results by key. SQLite commits each whole, however the process ends."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # A write-ahead log spares each of thousands of small commits a wait for the disk.
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("CREATE TABLE IF NOT EXISTS folds (key TEXT PRIMARY KEY, runs TEXT)")

    def get(self, key: str) -> Any:
        found = self._database.execute("SELECT runs FROM folds WHERE key = ?", (key,)).fetchone()
        return None if found is None else json.loads(found[0])

    def put(self, key: str, runs: Any) -> None:
        with self._database:
            self._database.execute("REPLACE INTO folds VALUES (?, ?)", (key, json.dumps(runs)))


@contextmanager
def open_journal(path: str | os.PathLike[str] | None) -> Iterator[Journal | None]:
    if path is None:
        yield None
        return
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(Path(path))) as database:
            yield Journal(database)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"Cannot keep finished folds in {path}: {error}. Name another file, or delete this "
            "one to start afresh."
        ) from error


def fingerprint(value: Any) -> str:
    """A digest that changes with any parameter of `value`, or with the code that it names.

    What cannot be described gets a digest of its own, and so is never reused.
    """
    stream = io.BytesIO()
    try:
        _Describer(stream).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError):
        return secrets.token_hex(32)
    return hashlib.sha256(stream.getbuffer()).hexdigest()


class _Describer(pickle.Pickler):
    """Pickles for hashing only. Pickle knows code by name alone, which an edit leaves the same."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, protocol=4)
        # Without the memo, equal values give equal bytes whether or not they are one object.
        self.fast = True
        self._described: set[int] = set()

    def persistent_id(self, value: Any) -> Any:
        if inspect.isclass(value) or inspect.isfunction(value):
            return self._code(value)
        if inspect.iscode(value):
            return [value.co_code, value.co_consts, value.co_names]
        if inspect.ismodule(value):
            return value.__name__
        if isinstance(value, set | frozenset):
            return sorted(map(fingerprint, value))
        if hasattr(value, "rvs") and hasattr(value, "dist"):
            # A SciPy distribution also holds NumPy's global generator, new in each process.
            return [value.dist.name, value.args, value.kwds]
        return None

    def _code(self, value: Any) -> list[Any]:
        package = str(value.__module__).partition(".")[0]
        version = getattr(sys.modules.get(package), "__version__", None)
        name = [value.__module__, value.__qualname__, version]
        released = version is not None and package != "__main__" and "<" not in value.__qualname__
        if released or package in sys.stdlib_module_names or id(value) in self._described:
            return name
        self._described.add(id(value))
        if inspect.isclass(value):
            methods = filter(inspect.isfunction, vars(value).values())
            return [name, value.__bases__, [(each.__code__, each.__defaults__) for each in methods]]
        used = inspect.getclosurevars(value)
        defaults = [value.__defaults__, value.__kwdefaults__]
        return [name, value.__code__, defaults, used.nonlocals, sorted(used.globals.items())]
