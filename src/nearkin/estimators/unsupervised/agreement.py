"""How far two rows agree in one column, and how much chance would explain."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rapidfuzz import fuzz
from rapidfuzz.process import cpdist
from rapidfuzz.utils import default_process

from nearkin.arrays import Bools, Floats, Ints
from nearkin.tables.examples import Examples, category_codes
from nearkin.tables.names import folded
from nearkin.tables.parsing.cells import glance
from nearkin.tables.texts import FEWEST_TEXTS, words_in
from nearkin.views.ngrams import READ_CHARACTERS

Grades = NDArray[np.int8]
EMPTY, DIFFERENT, SIMILAR, CLOSE, EQUAL = range(5)

_SPELT_ALIKE, _ROWS_BETWEEN = (70, 85), (0.05, 0.01)
"""Similar, then close: for texts the least score of 100, for numbers the greatest share of rows."""


@dataclass(frozen=True, eq=False)
class Field:
    codes: Ints
    """The place of each row's value among the sorted values; -1 for an empty cell."""
    numbers: Floats | None = None
    texts: NDArray[Any] | None = None
    has_words: bool = False
    """As names and addresses do, unlike codes such as `Order 17`."""

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes >= 0], minlength=1)

    @cached_property
    def chances(self) -> Floats:
        """For each value, that another row has it. Where values seldom meet at all, this is far
        less than one in the number of rows."""
        n_filled = max(int(self.counts.sum()), 2)
        meetings = min(max(int(self.counts @ (self.counts - 1)), 1) / n_filled, 1)
        return np.where(self.counts > 2, self.counts - 1, meetings) / (n_filled - 1)

    @cached_property
    def information(self) -> float:
        """What an equal cell says, in nats, up to what it takes to single out a row. A code that
        never repeats was handed out to the row, and says nothing."""
        measured = self.numbers is not None and (self.numbers % 1).any()
        if self.counts.max() < 2 and not (measured or self.has_words):
            return 0.0
        chance = np.average(self.chances, weights=self.counts)
        return float(-np.log(np.clip(chance, 1 / len(self.codes), 1)))

    @property
    def filled(self) -> float:
        return float(self.counts.sum() / len(self.codes))

    def grades(self, pairs: Ints) -> Grades:
        these, those = self.codes[pairs]
        filled = (these >= 0) & (those >= 0)
        grades = (filled * np.where(these == those, EQUAL, DIFFERENT)).astype(np.int8)
        unequal = grades == DIFFERENT
        low, high = np.minimum(these, those)[unequal], np.maximum(these, those)[unequal]
        if self.texts is not None:
            grades[unequal] += self._spelt_alike(self.texts, low, high)
        elif self.numbers is not None:
            between = self._middles[high] - self._middles[low]
            grades[unequal] += np.digitize(between, _ROWS_BETWEEN)
        return grades

    def _spelt_alike(self, texts: NDArray[Any], low: Ints, high: Ints) -> Ints:
        """Words may be left out or reordered. Where texts are alike, their numbers decide how much:
        another house number is more than a slip, and another way to write the street is less."""
        these, those = texts[low].tolist(), texts[high].tolist()
        steps = np.digitize(cpdist(these, those, scorer=fuzz.ratio), _SPELT_ALIKE)
        if self._has_spaces:
            by_words = cpdist(
                these, those, scorer=fuzz.token_set_ratio, score_cutoff=_SPELT_ALIKE[0]
            )
            steps = np.maximum(steps, np.digitize(by_words, (_SPELT_ALIKE[0], 100)))
        for at in np.flatnonzero(steps).tolist():
            own, other = (set(re.findall(r"\d+", text)) for text in (these[at], those[at]))
            if own and other:
                steps[at] = 1 + (own <= other or other <= own)
        return steps

    @cached_property
    def _middles(self) -> Floats:
        return (np.cumsum(self.counts) - self.counts / 2) / self.counts.sum()

    @cached_property
    def _has_spaces(self) -> bool:
        return self.texts is not None and any(" " in text for text in self.texts)


def is_telling(information: float | Floats) -> Bools:
    """Whether a column says more than any list to choose from."""
    return np.asarray(information > np.log(FEWEST_TEXTS))


def read_field(examples: Examples, column: int) -> Field:
    """Letter case never counts, nor do the spaces and punctuation of a text."""
    cells, kind = examples.cells[:, column], examples.kind(column)
    if kind not in ("category", "text"):
        codes, numbers = pd.factorize(cells, sort=True)
        return Field(codes, None if kind == "vector" else numbers)
    levels = examples.columns[column].levels
    texts = [folded(default_process(text) if kind == "text" else text) for text in levels]
    keys = np.array([*(text.replace(" ", "") or None for text in texts), None], dtype=object)
    codes = pd.factorize(keys, sort=True)[0]
    spelt = np.empty(codes.max() + 2, dtype=object)
    spelt[codes[:-1]] = [text[:READ_CHARACTERS] for text in texts]
    own = codes[category_codes(cells, len(levels))]
    if kind != "text":
        return Field(own)
    return Field(own, None, spelt[:-1], len(set(map(words_in, glance(levels)))) >= FEWEST_TEXTS)
