"""The one key of an identifier or a group, whether it came as text, a number or a date."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Ints
from nearkin.errors import notify
from nearkin.render.text import quoted_list
from nearkin.tables.names import tidy

_WHOLE = re.compile(r"(-?)0*(\d+)(?:\.0+)?")


def key_of(value: object) -> str:
    """6, 6.0 and "00006" are one customer: readers and spreadsheets turn each into the others.

    It is text, as long identifiers would merge as floats.
    """
    text = tidy(str(int(value) if isinstance(value, float) and value.is_integer() else value))
    whole = _WHOLE.fullmatch(text)
    return whole[1] + whole[2] if whole else text.removesuffix(" 00:00:00")


def spellings(column: pd.Series) -> tuple[Ints, pd.Index]:
    """Each row's code, and the distinct values of the whole column.

    A column of categories still has those of the rows that were left out. 007 is not 7 just
    because 7 had no target, so readers hand over identifiers and groups in this form.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(np.int64), column.cat.categories
    return pd.factorize(column)


def share_a_key(ids: pd.Series) -> bool:
    """Whether any two differ only in their spelling."""
    if ids.dtype.kind not in "OU":  # Only text has spellings.
        return False
    texts = set(map(str, spellings(ids)[1].tolist()))
    return len(set(map(key_of, texts))) < len(texts)


def _told_apart(labels: Iterable[Any]) -> set[str]:
    """The keys that these spell in several ways, as 007 and 7."""
    texts = {tidy(label) for label in labels if isinstance(label, str)}
    counts = Counter(key_of(text) for text in texts if text.isdecimal())
    return {key for key, count in counts.items() if count > 1}


def as_spelt_in(known: Iterable[Any], given: Iterable[Any], exact: bool) -> list[Any]:
    """Each identifier as `known` has it. `exact` says that some table has had both 007 and 7."""
    known, given = dict.fromkeys(known), list(given)
    if exact or all(value in known for value in given):
        return given
    by_key = defaultdict(list)
    for value in known:
        by_key[key_of(value)].append(value)
    alike = (by_key.get(key_of(value), ()) for value in given)
    return [one[0] if len(one) == 1 else value for value, one in zip(given, alike, strict=True)]


def group_hashes(labels: list[Any], known: Any, exact: bool) -> tuple[Ints, bool]:
    """Of the keys of distinct labels, which join a model with these `known` hashes.

    But texts such as 007 and 7 in one table are two groups, and each is hashed as spelt. So is
    every new number from then on, as it may be one of them back after an erasure. `exact`, which
    is also returned, says that it has come to that.
    """
    keys, apart = [key_of(label) for label in labels], _told_apart(labels)
    by_key = hashed(keys)
    had, several = np.isin(by_key, known), np.array([key in apart for key in keys], dtype=bool)
    if unsure := [labels[at] for at in np.flatnonzero(had & several)]:
        notify(
            f"The new rows tell the groups {quoted_list(unsure)} apart, but the model cannot say "
            "whose its earlier rows of that number are. Erasing either takes those too."
        )
    numbers = np.array([exact and key.isdecimal() for key in keys], dtype=bool)
    spelt = spelt_hashes(labels)
    as_spelt = several | np.isin(spelt, known) | (numbers & ~had)
    return np.where(as_spelt, spelt, by_key), exact or bool(apart)


def spelt_hashes(labels: Iterable[Any]) -> Ints:
    """No key starts with a space, so these never equal a key's hash."""
    return hashed([" " + tidy(str(label)).removesuffix(".0") for label in labels])


def hashed(texts: Any) -> Ints:
    """Model files hold these, so they must never change."""
    return pd.util.hash_array(np.array(texts, dtype=object), categorize=False).view(np.int64)
