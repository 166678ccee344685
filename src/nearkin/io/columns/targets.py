"""The column to be predicted: whether it holds classes, and which rows have none."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from nearkin.errors import notify
from nearkin.io.columns.cells import EMPTY, NOT_AVAILABLE, Text
from nearkin.io.columns.kinds import are_codes, is_padded
from nearkin.io.columns.numbers import Numerals, Spelling
from nearkin.io.layout import listed
from nearkin.tables.columns import folded

CLASSIFICATION, REGRESSION = "classification", "regression"
MOST_NUMBERED_CLASSES = 20


def guess_task(values: np.ndarray) -> tuple[str, str]:
    """The task that a target of numbers suggests, and the reason."""
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if (distinct != distinct.round()).any():
        return REGRESSION, "it holds numbers with fractions"
    # Among few rows, numbers are classes only if they repeat or count up from 0 or 1.
    repeated = 2 * len(distinct) <= len(values) or np.abs(distinct).max(initial=0) <= len(distinct)
    if len(distinct) <= 2 or (len(distinct) <= MOST_NUMBERED_CLASSES and repeated):
        return CLASSIFICATION, f"it holds only {len(distinct)} different whole numbers"
    return REGRESSION, f"it holds {len(distinct):,} different numbers"


def are_padded_codes(text: Text) -> bool:
    """Whether a target's cells are like 007, and repeat as classes do."""
    numerals = Numerals(text)
    return is_padded(numerals) and 2 * int(numerals.numbers.sum()) <= len(text)


def absent_labels(text: Text) -> frozenset[str]:
    """The texts that mean "no class": among plain numbers, NA is one of them."""
    numerals = Numerals(text)
    labels = ~text.among(EMPTY | NOT_AVAILABLE)
    numbered = labels.any() and (numerals.spellings[labels] >= Spelling.WHOLE).all()
    return EMPTY | NOT_AVAILABLE if numbered and not are_codes(numerals) else EMPTY


def notify_lookalikes(labels: Iterable[str], what: str) -> None:
    groups = defaultdict(list)
    for label in labels:
        groups[re.sub(r"(?<=\w)\.0*$", "", folded(label))].append(label)
    alike = [listed(sorted(group)) for group in groups.values() if len(group) > 1]
    if alike:
        more = f" (and {len(alike) - 5} more such sets)" if len(alike) > 5 else ""
        notify(
            f"These {what} differ only in letter case or spelling, and are kept apart: "
            f"{'; '.join(alike[:5])}{more}. If they mean the same, correct the file."
        )
