"""Finding a model's columns in a new file: by name, or by position where there are no names."""

from collections.abc import Sequence

import numpy as np

from nearkin.errors import InputError, notify
from nearkin.io.formats.source import Expected, Source
from nearkin.io.table_format import TableFormat
from nearkin.render.text import counted, quoted_list
from nearkin.tables.names import match_names, name_key
from nearkin.tables.parsing.cells import TextCells
from nearkin.tables.parsing.numbers import NumberCells

# One way in which a file without names may hold the model's columns: its width, and where they are.
_Arrangement = tuple[int, tuple[int, ...]]


def expected_of(names: Sequence[str], trained: TableFormat) -> Expected:
    widths = frozenset(width for width, _ in _arrangements(names, trained))
    categories = frozenset(map(name_key, trained.categories))
    keys = frozenset(map(name_key, names))
    return Expected(keys, widths, not trained.header, categories, trained.code_page)


def match_columns(source: Source, names: Sequence[str], trained: TableFormat) -> list[int]:
    """The position in the file of each of the model's columns."""
    layout = source.layout
    if layout.header:
        found = match_names(names, layout.names, layout.file)
        if len(found) == len(names):
            return [found[name] for name in names]
        if found or trained.header:
            absent = [name for name in names if name not in found]
            hint = "" if found else " If the first line is data, use --no-header."
            raise InputError(
                f"{layout.file} lacks {counted(len(absent), 'column')} that the model needs: "
                f"{quoted_list(absent, 12)}. It has {quoted_list(layout.names, 12)}. "
                f"Add or rename columns; their cells may be empty.{hint}"
            )
    positions, description = _by_position(source, names, trained)
    if layout.header or trained.header:
        unnamed = "The training file" if layout.header else layout.file
        notify(f"{unnamed} has no column names, so the columns are taken to be {description}.")
    return list(positions)


def _arrangements(names: Sequence[str], trained: TableFormat) -> dict[_Arrangement, str]:
    """Each with its description."""
    if trained.positions.keys() != set(names):
        return {(len(names), tuple(range(len(names)))): "the model's columns, in its order"}
    places, target = [trained.positions[name] for name in names], trained.target
    choices = {
        "those of the training file": range(trained.width),
        "those of the training file without the target": set(range(trained.width)) - {target},
        "the model's columns and the target": {*places, target},
        "the model's columns alone": places,
    }
    distinct: dict[_Arrangement, str] = {}
    for description, present in choices.items():
        rank = {place: at for at, place in enumerate(sorted(present))}
        distinct.setdefault((len(rank), tuple(rank[place] for place in places)), description)
    return distinct


def _by_position(
    source: Source, names: Sequence[str], trained: TableFormat
) -> tuple[tuple[int, ...], str]:
    width, possible = len(source.layout.names), _arrangements(names, trained)
    fitting = [(places, what) for (own, places), what in possible.items() if own == width]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        sample = source.sample(range(width))
        first, second = (_misfit(places, names, sample, trained) for places, _ in fitting)
        if min(first, second) <= 0.1 and abs(first - second) >= 0.2:
            return fitting[int(second < first)]
        problem = f"They could be {fitting[0][1]}, or {fitting[1][1]}"
    else:
        problem = "It needs " + " or ".join(f"{n} ({what})" for (n, _), what in possible.items())
    raise InputError(
        f"{source.layout.file} has {counted(width, 'column')} and none of the model's column "
        f"names. {problem}. Add a header line with the names {quoted_list(names, 12)}."
    )


def _misfit(
    places: Sequence[int], names: Sequence[str], sample: dict[int, TextCells], trained: TableFormat
) -> float:
    """The share of cells in the model's number columns that are words, or out of their range."""
    shares = []
    for name, at in zip(names, places, strict=True):
        if name in trained.ranges and len(sample[at]):
            low, high = trained.ranges[name]
            numbers = NumberCells(sample[at], trained.units.get(name, ""))
            values = numbers.values(numbers.own_mark() or trained.decimal or ".")
            far = np.abs(values - (low + high) / 2) > high - low
            shares.append(float(np.mean(far | numbers.strays[sample[at].codes])))
    return float(np.mean(shares or [0.0]))
