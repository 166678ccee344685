"""Finding a model's columns in a new file: by name, or by position where there are no names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nearkin.errors import InputError, notify
from nearkin.io.formats.source import Expected, Source
from nearkin.io.layout import Layout
from nearkin.io.table_format import TableFormat
from nearkin.render.text import counted, quoted_list
from nearkin.tables.names import match_names, name_key
from nearkin.tables.parsing.cells import TextCells
from nearkin.tables.parsing.numbers import NumberCells


@dataclass(frozen=True)
class _Arrangement:
    """One way in which a file without names may hold the model's columns."""

    description: str
    width: int
    positions: tuple[int, ...]


def expected_of(names: Sequence[str], trained: TableFormat) -> Expected:
    widths = frozenset(one.width for one in _arrangements(names, trained))
    categories = frozenset(map(name_key, trained.categories))
    return Expected(frozenset(map(name_key, names)), widths, not trained.header, categories)


def match_columns(source: Source, names: Sequence[str], trained: TableFormat) -> list[int]:
    """The position in the file of each of the model's columns."""
    layout = source.layout
    if layout.header:
        found = match_names(names, layout.names, layout.file)
        if len(found) == len(names):
            return [found[name] for name in names]
        if found or trained.header:
            raise _absent(layout, [name for name in names if name not in found], bool(found))
    chosen = _by_position(source, names, trained)
    if layout.header or trained.header:
        unnamed = "The training file" if layout.header else layout.file
        notify(
            f"{unnamed} has no column names, so the columns are taken to be {chosen.description}."
        )
    return list(chosen.positions)


def _absent(layout: Layout, absent: list[str], some_found: bool) -> InputError:
    hint = "" if some_found else " If the first line is data, use --no-header."
    return InputError(
        f"{layout.file} lacks {counted(len(absent), 'column')} that the model needs: "
        f"{quoted_list(absent, 12)}. It has {quoted_list(layout.names, 12)}. "
        f"Add or rename columns; their cells may be empty.{hint}"
    )


def _arrangements(names: Sequence[str], trained: TableFormat) -> list[_Arrangement]:
    count = len(names)
    if trained.positions.keys() != set(names):
        return [_Arrangement("the model's columns, in its order", count, tuple(range(count)))]
    places, target = [trained.positions[name] for name in names], trained.target
    choices = {
        "those of the training file": range(trained.width),
        "those of the training file without the target": set(range(trained.width)) - {target},
        "the model's columns and the target": {*places, target},
        "the model's columns alone": places,
    }
    distinct: dict[object, _Arrangement] = {}
    for description, present in choices.items():
        rank = {place: at for at, place in enumerate(sorted(present))}
        positions = tuple(rank[place] for place in places)
        distinct.setdefault((len(rank), positions), _Arrangement(description, len(rank), positions))
    return list(distinct.values())


def _by_position(source: Source, names: Sequence[str], trained: TableFormat) -> _Arrangement:
    layout, width = source.layout, len(source.layout.names)
    possible = _arrangements(names, trained)
    fitting = [one for one in possible if one.width == width]
    if not fitting:
        widths = " or ".join(f"{one.width} ({one.description})" for one in possible)
        raise InputError(
            f"{layout.file} has {counted(width, 'column')} and none of the model's column names. "
            f"Such a file needs {widths}. Add a header line: {quoted_list(names, 12)}."
        )
    if len(fitting) == 1:
        return fitting[0]
    sample = source.sample(range(width))
    first, second = (_misfit(one, names, sample, trained) for one in fitting)
    if min(first, second) <= 0.1 and abs(first - second) >= 0.2:
        return fitting[int(second < first)]
    raise InputError(
        f"{layout.file} has none of the model's column names, and its {width} columns could be "
        f"{fitting[0].description}, or {fitting[1].description}. Add a header line; the model's "
        f"columns are {quoted_list(names, 12)}."
    )


def _misfit(
    arrangement: _Arrangement,
    names: Sequence[str],
    sample: Mapping[int, TextCells],
    trained: TableFormat,
) -> float:
    """The share of cells in the model's number columns that are words, or out of their range."""
    shares = []
    for name, at in zip(names, arrangement.positions, strict=True):
        if name in trained.ranges and len(sample[at]):
            low, high = trained.ranges[name]
            numbers = NumberCells(sample[at], trained.units.get(name, ""))
            values = numbers.values(numbers.own_mark() or trained.decimal or ".")
            far = np.abs(values - (low + high) / 2) > high - low
            shares.append(float(np.mean(far | numbers.strays[sample[at].codes])))
    return float(np.mean(shares or [0.0]))
