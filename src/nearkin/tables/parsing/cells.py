"""The cells of one column, before their kind is known."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Bools, Ints
from nearkin.errors import InputError
from nearkin.render.text import quoted
from nearkin.tables.names import tidy

# Missing in a column of any kind, in a file or a frame.
EMPTY = frozenset({"", "?"})
# These mean "missing" among numbers and dates only: as categories they are real values.
NOT_AVAILABLE = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "..", "..."}
)
GAPS = EMPTY | NOT_AVAILABLE | {"none"}
FEW_CODES = 10  # so few different numbers may well be labels
LARGEST_EXACT = 2**53  # a float cannot tell larger whole numbers from their neighbours
_GLANCE = 2_000


def glance(cells: Any) -> Any:
    """Enough of them, evenly spread, to judge their kind by."""
    return cells[:: len(cells) // _GLANCE + 1]


@dataclass(frozen=True, eq=False)
class TextCells:
    """Cells as typed: each distinct text once, and for every row the position of its text.

    All work on text is done once per distinct text, and no Python string is kept for a row.
    """

    distinct: NDArray[Any]  # NumPy 2.0 fails to index it with `codes`; use `take`
    codes: NDArray[np.int32]

    @classmethod
    def coded(cls, distinct: Iterable[str], codes: NDArray[Any]) -> "TextCells":
        return cls(np.array(list(distinct), np.dtypes.StringDType()), codes.astype(np.int32))

    @classmethod
    def of(cls, cells: Sequence[str] | NDArray[Any] | pd.Series) -> "TextCells":
        array = cells if isinstance(cells, pd.Series) else np.asarray(cells, dtype=object)
        codes, distinct = pd.factorize(array)
        return cls.coded(distinct.tolist(), codes)

    @classmethod
    def joined(cls, parts: Sequence["TextCells"]) -> "TextCells":
        merged = cls.of(np.concatenate([part.distinct for part in parts]))
        starts = np.cumsum([0] + [len(part.distinct) for part in parts[:-1]])
        codes = [merged.codes[at + part.codes] for at, part in zip(starts, parts, strict=True)]
        return cls(merged.distinct, np.concatenate(codes))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "TextCells":
        codes, used = pd.factorize(self.codes[rows])
        return TextCells(self.distinct.take(used), codes.astype(np.int32))

    @cached_property
    def words(self) -> list[str]:
        """The distinct texts, tidied. Two of them may have become the same."""
        return [tidy(text) for text in self.distinct.tolist()]

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.distinct))

    def among(self, texts: Collection[str]) -> Bools:
        """Which distinct texts are one of these, in any letter case."""
        return np.array([word.lower() in texts for word in self.words], dtype=bool)

    def without(self, texts: Collection[str]) -> "TextCells":
        """The same cells, with these texts made empty."""
        if not texts:
            return self
        gone = set(map(tidy, texts))
        return TextCells.coded(("" if word in gone else word for word in self.words), self.codes)

    def categories(self, missing: Collection[str] = EMPTY) -> pd.Categorical:
        words = np.array(self.words, dtype=object)
        words[self.among(missing)] = None
        codes, levels = pd.factorize(words)
        return pd.Categorical.from_codes(codes[self.codes], pd.Index(levels, dtype="str"))

    def tidied(self) -> NDArray[np.object_]:
        return np.array(self.words, dtype=object)[self.codes]

    def as_typed(self) -> NDArray[np.object_]:
        return self.distinct.astype(object)[self.codes]


# A format hands over float64 or datetime64 values where it is sure of them, and lists of numbers
# as an array of arrays.
Cells = TextCells | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Location:
    """Where a column's cells are in their file or frame, for messages."""

    name: str
    at: Callable[[int], str]  # from a row to its place, as users would look for it
    advice: str = ""  # replaces the advice to a file's user, which names options

    def first(self, text: TextCells, marked: Bools) -> str:
        """The place and the text of the first cell whose distinct text is marked."""
        row = int(marked[text.codes].argmax())
        return f"{self.at(row)}: {quoted(text.words[text.codes[row]])}"

    def refuse(self, text: TextCells, marked: Bools, problem: str, advice: str) -> None:
        if marked.any():
            raise InputError(f"{self.first(text, marked)} {problem}. {self.advice or advice}")
