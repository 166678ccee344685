"""Coordinates from code that is not ours, which reads the user's own columns."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from nearkin.arrays import Floats
from nearkin.tables.columns import Column
from nearkin.tables.new_values import NONE_NEW, NewValues, is_new
from nearkin.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Outside:
    schema: Schema
    """As it was in training, so that `read` always meets the same categories."""
    used: tuple[Column, ...]
    """The columns of the cells, which may have gained levels since."""
    read: Callable[[pd.DataFrame], Floats]
    width: int

    column: ClassVar = 0

    def fill(self, cells: Floats, out: Floats, new: NewValues = NONE_NEW) -> None:
        if len(cells):
            out[:] = self.read(frame_of(cells, self.schema, self.used, new))


def frame_of(
    cells: Floats, schema: Schema, used: tuple[Column, ...], new: NewValues = NONE_NEW
) -> pd.DataFrame:
    """Every column that `fit` was given, in that order."""
    places, parts = {at: j for j, at in enumerate(schema.positions.tolist())}, {}
    for at, column in enumerate(schema.columns):
        if at in places:
            parts[at] = _values(cells[:, places[at]], used[places[at]], column, new)
        elif isinstance(constant := schema.constants.get(at, np.nan), str):
            parts[at] = pd.Categorical.from_codes([0] * len(cells), _typed((constant,)))
        else:
            parts[at] = _values(np.full(len(cells), constant), column, column, new)
    return pd.DataFrame(parts).set_axis(schema.names if schema.named else list(parts), axis=1)


def _values(cells: Floats, column: Any, trained: Column, new: NewValues) -> Any:
    if column.kind == "number":
        return cells
    if column.kind == "date":
        moments = pd.to_datetime(cells, unit="s")
        return moments.tz_localize("UTC").tz_convert(column.zone) if column.zone else moments
    if column.shown_kind == "vector":
        return [new[c] if is_new(c) else column.contents_at([c])[0] for c in cells]
    if column.shown_kind == "text":
        return [column.value(cell, new) or "" for cell in cells]
    gap = len(trained.levels)
    codes = np.where((cells >= 0) & (cells < gap), cells, gap).astype(np.int64)
    return pd.Categorical.from_codes(codes, _typed(trained.levels))


def _typed(levels: tuple[str, ...]) -> pd.Index:
    """Levels are kept as text, but booleans and whole numbers should go back as they came.
    One more stands for a missing or unseen category, as learners such as CatBoost refuse NaN."""
    if set(levels) <= {"True", "False"}:
        return pd.Index([*(level == "True" for level in levels), -1])
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", level) for level in levels)
    return pd.Index([*map(int, levels), min(0, *map(int, levels)) - 1] if whole else [*levels, ""])
