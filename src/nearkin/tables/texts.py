"""Columns of text: categories that are also read, so that a new one still means something."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats
from nearkin.errors import InputError
from nearkin.tables.columns import UNSEEN, Column
from nearkin.tables.copies import row_keys
from nearkin.tables.examples import Examples
from nearkin.tables.names import folded, names_an_identifier
from nearkin.tables.new_values import NewValues, digest
from nearkin.tables.parsing.cells import glance
from nearkin.tables.schema import Categorical
from nearkin.tables.training import Training

Text = Iterable[str | int] | str | None

TEXT = "text"

FEWEST_TEXTS = 25
"""Fewer values than this are a list to choose from."""

_GLANCED_CHARACTERS = 200
_NEARLY_ALL = 0.98
_OFTEN_NEW = 0.02
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
_UNSPACED_SCRIPT = re.compile(f"[{_UNSPACED}]")
_WORD = re.compile(rf"[{_UNSPACED}]+|(?<![\w-])[^\W\d_]{{2,}}(?![\w-])")
_ANY_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


@dataclass(frozen=True)
class TextColumn(Column):
    @property
    def shown_kind(self) -> str:
        return TEXT

    def differences(self, cell: float, cells: Floats, new: NewValues) -> Floats:
        """From 0 for the same words to 1 for none in common. A few shared words count for much."""
        own, *others = (words_of(str(self.value(each, new))) for each in (cell, *cells))
        shared = [2 * len(own & other) / max(len(own) + len(other), 1) for other in others]
        return 1 - np.sqrt(np.array(shared))

    def _category_cells(self, codes: np.ndarray, texts: list[str]) -> Floats:
        cells = np.array([*map(self._code, texts), np.nan])
        new = np.intersect1d(np.flatnonzero(cells == UNSEEN), codes)
        cells[new] = [digest(texts[at].encode(errors="surrogatepass")) for at in new.tolist()]
        return cells[codes]


def words_of(text: str) -> set[str]:
    return set(_ANY_WORD.findall(folded(text)))


def with_texts(training: Training, text: Text, categorical: Categorical) -> Training:
    """Read the columns that `text` names as text or, for "auto", those that look like it."""
    schema = training.schema
    if is_automatic(text):
        plain = training.positions_of(categorical)
        chosen = {
            position
            for j, position in enumerate(schema.positions.tolist())
            if position not in plain and _holds_text(schema.used[j], training.examples, j)
        }
    else:
        chosen = training.positions_of(text, "text")
    for column in (schema.columns[position] for position in sorted(chosen)):
        if column.shown_kind != "category":
            raise InputError(
                f"text names {column.name!r}, which holds {column.shown_kind}s. To read numbers "
                "or dates as text, name the column in `categorical` too."
            )
    used = enumerate(zip(schema.positions.tolist(), schema.used, strict=True))
    return training.recast(
        {j: TextColumn(c.name, c.kind, c.levels) for j, (at, c) in used if at in chosen}
    )


def without_unread_codes(training: Training, read: Collection[str]) -> Training:
    """Codes whose spelling was no help are categories again, so that a new one gets its notice."""
    return training.recast(
        {
            j: Column(column.name, column.kind, column.levels)
            for j, column in enumerate(training.schema.used)
            if column.shown_kind == TEXT and not (column.name in read or are_phrases(column.levels))
        }
    )


def is_automatic(text: Text) -> bool:
    return isinstance(text, str) and text == "auto"


def _holds_text(column: Column, examples: Examples, j: int) -> bool:
    """Phrases, or codes of which new ones keep coming. A code that no two different rows share
    only labels its row, and its spelling would give away their order."""
    if column.shown_kind != "category" or len(column.levels) < FEWEST_TEXTS:
        return False
    if are_phrases(column.levels):
        return True
    counts = np.bincount(examples.codes(j))[: len(column.levels)]
    if names_an_identifier(column.name) or (counts == 1).sum() < _OFTEN_NEW * counts.sum():
        return False
    rows = examples.cells[~np.isnan(examples.cells[:, j])]
    n_different = len(np.unique(row_keys(rows))) if rows.shape[1] > 1 else len(rows)
    return len(counts) < _NEARLY_ALL * n_different


def are_phrases(distinct: Sequence[str]) -> bool:
    """Whether sorted values differ in their words, and not just in a number as `Order 17` does."""
    if len(distinct) < FEWEST_TEXTS:
        return False
    some = [text[:_GLANCED_CHARACTERS] for text in glance(distinct)]
    phrases = [words for words in map(words_in, filter(_has_several_words, some)) if words]
    # A few single words, as in "case 17" and "control 3", are the prefixes of an identifier.
    varied = len(set(phrases)) >= FEWEST_TEXTS / 2 or len({p for p in phrases if len(p) > 1}) > 1
    return 4 * len(phrases) >= len(some) and varied


def _has_several_words(text: str) -> bool:
    return len(text.split()) > 1 or bool(_UNSPACED_SCRIPT.search(text))


def words_in(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text))
