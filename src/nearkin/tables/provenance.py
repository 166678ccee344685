"""Where a model came from, and what has been done to it since."""

import hashlib
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from nearkin.render.text import counted
from nearkin.tables.examples import Examples
from nearkin.version import VERSION


@dataclass(frozen=True)
class Provenance:
    """Times are in UTC. A file of an earlier format lacks all but the edits made since."""

    fitted_at: str | None = None
    version: str | None = None
    table: str | None = None
    """The name of the file, if there was one."""
    rows: int | None = None
    columns: int | None = None
    digest: str | None = None
    """The SHA-256 of that file, or else of the rows as the model holds them."""
    estimate: str | None = None
    added: int = 0
    relabelled: int = 0
    removed: int = 0
    refitted_at: str | None = None
    refitted_by: str | None = None

    @classmethod
    def of(cls, examples: Examples, n_columns: int, classes: np.ndarray | None) -> Self:
        words = [column.levels for column in examples.columns], np.asarray(classes).tolist()
        digest = hashlib.sha256(ascii(words).encode())
        for array in (examples.cells, examples.targets):
            digest.update(np.ascontiguousarray(array).data)
        return cls(_now(), VERSION, None, len(examples), n_columns, digest.hexdigest())

    def edited(self, added: int, relabelled: int, removed: int, refitted: bool) -> Self:
        """Whoever has the other rows could test a guess at an erased one against the digest or the
        estimate, so an erasure takes both with it."""
        new = replace(self, digest=None, estimate=None) if removed else self
        new = replace(new, refitted_at=_now(), refitted_by=VERSION) if refitted else new
        added, relabelled = self.added + added, self.relabelled + relabelled
        return replace(new, added=added, relabelled=relabelled, removed=self.removed + removed)

    def describe(self) -> list[tuple[str, str]]:
        """Labelled facts, ready to print."""
        counts = {"added": self.added, "relabelled": self.relabelled, "removed": self.removed}
        edits = ", ".join(f"{counted(n, 'row')} {done}" for done, n in counts.items() if n)
        if self.rows is None or self.columns is None:
            lacking = "its date, version, table, digest, estimate and earlier edits"
            facts = {"Not recorded": f"{lacking}, as it was first saved before nearkin 0.3.0"}
        else:
            size = f"{counted(self.rows, 'row')} and {counted(self.columns, 'column')}"
            erased = "erased with the removed rows"
            estimate = self.estimate and self.estimate + ", before the edits" * bool(edits)
            facts = {
                "Fitted": f"{self.fitted_at}, by nearkin {self.version}",
                "Table": f"{self.table or 'given in Python'}, with {size} to learn from",
                f"SHA-256 of the {'file' if self.table else 'rows'}": self.digest or erased,
                "Estimate": estimate or "none" + f", or {erased}" * bool(self.removed),
            }
        facts["Edits"] = edits or "none recorded"
        if self.refitted_at:
            facts["Fitted again"] = f"{self.refitted_at}, by nearkin {self.refitted_by}"
        return list(facts.items())


def files_digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _now() -> str:
    """Reproducible builds set SOURCE_DATE_EPOCH, so that equal fits give equal files."""
    pinned = os.environ.get("SOURCE_DATE_EPOCH", "")
    moment = time.gmtime(int(pinned) if pinned.isdecimal() else None)
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", moment)
