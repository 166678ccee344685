"""The column to be predicted: whether it holds classes, and which rows have none."""

import re
from collections import defaultdict
from collections.abc import Iterable

from nearkin.errors import notify
from nearkin.render.text import quoted_list
from nearkin.tables.names import folded
from nearkin.tables.parsing.cells import EMPTY, NOT_AVAILABLE, TextCells
from nearkin.tables.parsing.kinds import are_codes, is_padded
from nearkin.tables.parsing.numbers import NumberCells, Spelling


def are_padded_codes(text: TextCells) -> bool:
    """Whether a target's cells are like 007, and repeat as classes do."""
    numerals = NumberCells(text)
    return is_padded(numerals) and 2 * int(numerals.numbers.sum()) <= len(text)


def absent_labels(text: TextCells) -> frozenset[str]:
    """The texts that mean "no class": among plain numbers, NA is one of them."""
    numerals = NumberCells(text)
    labels = ~text.among(EMPTY | NOT_AVAILABLE)
    numbered = labels.any() and (numerals.spellings[labels] >= Spelling.WHOLE).all()
    return EMPTY | NOT_AVAILABLE if numbered and not are_codes(numerals) else EMPTY


def notify_lookalikes(labels: Iterable[str], what: str) -> None:
    groups = defaultdict(list)
    for label in labels:
        groups[re.sub(r"(?<=\w)\.0*$", "", folded(label))].append(label)
    alike = [quoted_list(sorted(group)) for group in groups.values() if len(group) > 1]
    if alike:
        more = f" (and {len(alike) - 5} more such sets)" if len(alike) > 5 else ""
        notify(
            f"These {what} differ only in letter case or spelling, and are kept apart: "
            f"{'; '.join(alike[:5])}{more}. If they mean the same, correct the file."
        )
