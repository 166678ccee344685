"""The one key of an identifier or a group, whether it came as text, a number or a date."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Ints
from nearkin.tables.names import tidy

_WHOLE = re.compile(r"(-?)0*(\d+)(?:\.0+)?")


def key_of(value: object) -> str:
    """6, 6.0 and "00006" are one customer: readers and spreadsheets turn each into the others.

    It is text, as long identifiers would merge as floats.
    """
    text = tidy(str(int(value) if isinstance(value, float) and value.is_integer() else value))
    whole = _WHOLE.fullmatch(text)
    return whole[1] + whole[2] if whole else text.removesuffix(" 00:00:00")


def share_a_key(ids: Iterable[Any]) -> bool:
    """Whether any two differ only in their spelling."""
    distinct = set(ids)
    return len(set(map(key_of, distinct))) < len(distinct)


def as_spelt_in(known: Iterable[Any], given: Iterable[Any], exact: bool) -> list[Any]:
    """Each identifier as `known` has it. If that has both 007 and 7, they are two people; `exact`
    says that it once had."""
    known, given = dict.fromkeys(known), list(given)
    if exact or all(value in known for value in given):
        return given
    spellings = defaultdict(list)
    for value in known:
        spellings[key_of(value)].append(value)
    alike = (spellings.get(key_of(value), ()) for value in given)
    return [one[0] if len(one) == 1 else value for value, one in zip(given, alike, strict=True)]


def group_hashes(labels: list[Any], known: Any = ()) -> Ints:
    """Of the keys of distinct labels. But texts such as 007 and 7 in one table are two groups: each
    is hashed as spelt, also when it later joins a model with these `known` hashes."""
    keys = [key_of(label) for label in labels]
    texts = {tidy(label) for label in labels if isinstance(label, str)}
    spellings = Counter(key_of(text) for text in texts if text.isdecimal())
    several = np.array([spellings[key] > 1 for key in keys], dtype=bool)
    spelt = spelt_hashes(labels)
    return np.where(several | np.isin(spelt, known), spelt, hashed(keys))


def spelt_hashes(labels: Iterable[Any]) -> Ints:
    """No key starts with a space, so these never equal a key's hash."""
    return hashed([" " + tidy(str(label)).removesuffix(".0") for label in labels])


def hashed(texts: Any) -> Ints:
    """Model files hold these, so they must never change."""
    return pd.util.hash_array(np.array(texts, dtype=object), categorize=False).view(np.int64)
