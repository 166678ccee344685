"""The last steps from a reading to a frame's column, shared by training and prediction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, notify
from nearkin.io.options import ReadOptions
from nearkin.render.text import counted
from nearkin.tables.parsing.cells import Cells, Location, TextCells
from nearkin.tables.parsing.numbers import NumberCells


def forced_numbers(numerals: NumberCells, place: Location) -> NumberCells:
    """Tell the user what a column that they declared numeric loses."""
    strays = int(numerals.text.counts[numerals.strays].sum())
    if strays:
        notify(
            f"{place.first(numerals.text, numerals.strays)} is not a number, and is read as "
            f"missing ({counted(strays, 'such cell')})."
        )
    return numerals


def settled(cells: Cells, options: ReadOptions, decimal: str | None, place: Location) -> Any:
    """Categories, dates, or finite numbers less those that the user says mean "missing"."""
    if isinstance(cells, TextCells):
        return cells.categories()
    if cells.dtype.kind == "M":
        return cells
    if options.missing:
        stand_ins = NumberCells(TextCells.of(options.missing)).values(decimal or ".")
        cells = np.where(np.isin(cells, stand_ins), np.nan, cells)
    _refuse_infinity(cells, place)
    return cells


def _refuse_infinity(values: NDArray[Any], place: Location) -> None:
    infinite = np.isinf(values)
    if infinite.any():
        raise InputError(
            f"{place.at(int(infinite.argmax()))}: the number is infinite, so no distance to it "
            "can be measured. Correct the cell, or use --missing inf to read it as missing."
        )
