"""The last steps from a reading to a frame's column, shared by training and prediction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, notify
from nearkin.io.columns.cells import Cells, Place, Text
from nearkin.io.columns.numbers import Numerals
from nearkin.io.options import ReadOptions
from nearkin.render.text import counted


def forced_numbers(numerals: Numerals, place: Place) -> Numerals:
    """Tell the user what a column that they declared numeric loses."""
    strays = int(numerals.text.counts[numerals.strays].sum())
    if strays:
        notify(
            f"{place.first(numerals.text, numerals.strays)} is not a number, and is read as "
            f"missing ({counted(strays, 'such cell')})."
        )
    return numerals


def settled(cells: Cells, options: ReadOptions, place: Place) -> Any:
    """Categories, dates, or finite numbers less those that the user says mean "missing"."""
    if isinstance(cells, Text):
        return cells.categories()
    if cells.dtype.kind == "M":
        return cells
    if options.missing:
        stand_ins = Numerals(Text.of(options.missing)).values(place.layout.decimal or ".")
        cells = np.where(np.isin(cells, stand_ins), np.nan, cells)
    _refuse_infinity(cells, place)
    return cells


def _refuse_infinity(values: NDArray[Any], place: Place) -> None:
    infinite = np.isinf(values)
    if infinite.any():
        raise InputError(
            f"{place.at(int(infinite.argmax()))}: the number is infinite, so no distance to it "
            "can be measured. Correct the cell, or use --missing inf to read it as missing."
        )
