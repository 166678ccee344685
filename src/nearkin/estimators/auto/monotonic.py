"""The parameter `monotonic_cst`, read as a direction for some columns of cells."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from nearkin.errors import InputError
from nearkin.tables.examples import Examples
from nearkin.tables.schema import Schema, categorical_positions

Directions = Mapping[Any, int] | Iterable[int] | None


def read_directions(given: Directions, schema: Schema, examples: Examples) -> dict[int, int]:
    """1 or −1 by column of cells, for the number or the second of two classes."""
    if given is None:
        return {}
    if isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        each = list(given) if isinstance(given, Iterable) else []
        if len(each) != len(schema.columns):
            raise InputError(
                "monotonic_cst is not valid. Use a dict such as {'debt': 1}, or 1, 0 or -1 for "
                f"each of the {len(schema.columns):,} columns."
            )
        given = dict(enumerate(each))
    places, directions = schema.positions.tolist(), {}
    for name, direction in given.items():
        position = categorical_positions([name], schema.names, "monotonic_cst").pop()
        column = schema.columns[position]
        if direction not in (1, 0, -1):
            raise InputError(f"monotonic_cst gives {column.name!r} {direction!r}. Use 1, 0 or -1.")
        if direction and column.shown_kind not in ("number", "date"):
            raise InputError(
                f"monotonic_cst names {column.name!r}, which is a {column.shown_kind} and has no "
                "order. Give it as numbers, or leave it out."
            )
        if direction and examples.n_classes > 2:
            raise InputError(
                f"monotonic_cst needs a number or two classes, not {examples.n_classes:,}."
            )
        if direction and position in places:  # A constant column moves nothing.
            directions[places.index(position)] = int(direction)
    return directions
