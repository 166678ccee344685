"""The parameter `monotonic_cst`, read as a direction for some columns of cells."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from nearkin.errors import InputError, notify
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.chance import chance_errors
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


def notify_contrary(directions: dict[int, int], examples: Examples, classes: Any) -> None:
    """Directions that were meant the other way give a poor model that looks like any other."""
    contrary = []
    for column, direction in directions.items():
        pairs = pd.DataFrame({"x": examples.cells[:, column], "y": examples.targets})
        ranks = pairs.dropna().rank()
        if direction * ranks.corr().iat[0, 1] * len(ranks) ** 0.5 < -chance_errors(len(directions)):
            contrary.append(examples.columns[column].name)
    if not contrary:
        return
    advice = "Unless other columns account for that, reverse it."
    if classes is not None:
        advice = (
            f"Directions speak of the probability of {quoted(classes[-1])}, the last class by "
            f"name. If you meant {quoted(classes[0])}, reverse them."
        )
    notify(
        f"The training rows go against the direction given for {quoted_list(contrary)}. {advice}"
    )
