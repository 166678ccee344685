"""The parameter `within`, read as limits on columns of cells."""

import math
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from nearkin.core.eligibility import Limit
from nearkin.errors import InputError, notify
from nearkin.render.text import quoted_list
from nearkin.tables.examples import Examples
from nearkin.tables.schema import Schema, categorical_positions
from nearkin.tables.training import Training
from nearkin.views.calendar import DAY

Within = Mapping[Any, float | str] | None

_SECONDS = {"second": 1.0, "minute": 60.0, "hour": 3600.0, "day": DAY, "week": 7 * DAY}
_SECONDS |= {"month": 365.25 / 12 * DAY, "year": 365.25 * DAY}
_KILOMETRES = {"km": 1.0, "m": 0.001, "mile": 1.609344, "mi": 1.609344}
_AMOUNT = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*?)s?\s*")


def with_limited(training: Training, within: Within) -> Training:
    """Keep the limited columns even if they are constant, since a query may lie out of reach."""
    named = {at for key in _checked(within) for at in _positions(key, training.schema)}
    training = training.with_constants(named)
    if left_out := sorted(named - set(training.schema.positions.tolist())):
        names = quoted_list([training.schema.names[at] for at in left_out])
        notify(f"within sets no limit on {names}: the training rows hold nothing to compare there.")
    return training


def read_limits(within: Within, schema: Schema, examples: Examples) -> tuple[Limit, ...]:
    places = {position: j for j, position in enumerate(schema.positions.tolist())}
    limits = []
    for key, given in _checked(within).items():
        positions = _positions(key, schema)
        kinds = [schema.columns[position].shown_kind for position in positions]
        reach = _reach(key, kinds, given)
        if all(position in places for position in positions):
            limits.append(Limit(tuple(places[position] for position in positions), reach))
            if len(positions) == 2:
                _check_degrees(key, examples.cells[:, limits[-1].columns])
    return tuple(sorted(limits, key=lambda limit: limit.columns))


def _checked(within: Within) -> Mapping[Any, float | str]:
    if within is not None and not isinstance(within, Mapping):
        raise InputError(f"within={within!r} is not valid. Use a dict, such as {{'district': 0}}.")
    return within or {}


def _positions(key: Any, schema: Schema) -> list[int]:
    named = key if isinstance(key, tuple) else (key,)
    return [categorical_positions([name], schema.names, "within").pop() for name in named]


def _reach(key: Any, kinds: list[str], given: Any) -> float:
    units, advice = {}, "0, for the same value"
    if kinds == ["number", "number"]:
        units, advice = _KILOMETRES, "a distance, such as '2 km'"
    elif len(kinds) != 1:
        raise InputError(
            f"within names {key!r}. Several columns must be a latitude and a longitude."
        )
    elif kinds == ["date"]:
        units, advice = _SECONDS, "a time, such as '365 days' or '6 months'"
    elif kinds == ["number"]:
        units, advice = {"": 1.0}, "a number of 0 or more, in the column's own unit"
    amount, unit = math.nan, ""
    if isinstance(given, Real) and not isinstance(given, bool):
        amount = float(given)
    elif isinstance(given, str) and (match := _AMOUNT.fullmatch(given.lower())):
        amount, unit = float(match[1]), match[2]
    if (amount == 0 and not unit) or (0 <= amount < math.inf and unit in units):
        return amount * units.get(unit, 0.0)
    held = "coordinates" if len(kinds) == 2 else f"a {kinds[0]}"
    raise InputError(f"within limits {key!r}, which holds {held}, to {given!r}. Give {advice}.")


def _check_degrees(key: Any, cells: np.ndarray) -> None:
    if (np.abs(cells) > [90, 360]).any():
        raise InputError(
            f"within takes {key!r} for a latitude and a longitude, in that order and in degrees, "
            "but they hold larger numbers."
        )
