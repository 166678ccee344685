"""The columns of a file that are left out as identifiers, and those that are read as text."""

from collections.abc import Collection
from functools import cache

import pandas as pd

from nearkin.errors import notify
from nearkin.io.layout import unnamed
from nearkin.limits import MAX_LEVELS
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.identifiers import identifier_reason
from nearkin.tables.texts import are_phrases


def left_out_identifiers(X: pd.DataFrame, kept: Collection[str], header: bool) -> dict[str, str]:
    """The columns to leave out as identifiers, each with the reason. The user is told."""
    distinct_rows = cache(lambda: len(X) - int(X.select_dtypes(exclude=object).duplicated().sum()))
    # A header that names every column but the first stands above a frame's index.
    names = {name: "" if header and name == unnamed(0) else name for name in X if name not in kept}
    reasons = {name: identifier_reason(names[name], X[name], distinct_rows) for name in names}
    found = {name: why for name, why in reasons.items() if why}
    if found and len(found) == X.shape[1]:
        notify(
            f"Kept {quoted_list(found)}, which may only label the rows, as there is nothing else."
        )
        return {}
    for name, why in zip(map(quoted, found), found.values(), strict=True):
        notify(f"Left out column {name} as {why}. To learn from it, use --keep {name}.")
    return found


def find_phrases(X: pd.DataFrame) -> set[str]:
    """Titles, names and comments differ in nearly every row too, but can be read."""
    levels = {name: column.cat.categories for name, column in X.select_dtypes("category").items()}
    return {
        name
        for name, texts in levels.items()
        if len(texts) <= MAX_LEVELS and are_phrases(sorted(texts))
    }
