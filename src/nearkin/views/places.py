"""Latitude and longitude, as the haversine metric takes them."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError
from nearkin.search.boundary import as_places
from nearkin.tables.examples import Examples
from nearkin.tables.schema import Schema
from nearkin.views.basis import fit_basis
from nearkin.views.view import View


@dataclass(frozen=True, eq=False)
class Place:
    """Undoes the canonical order of the two columns, and puts back one that was constant."""

    positions: Ints
    constants: Floats

    def apply(self, points: Floats) -> Floats:
        places = np.tile(self.constants, (len(points), 1))
        places[:, self.positions] = points[:, : len(self.positions)]
        return places


def view_of_places(examples: Examples, schema: Schema) -> View:
    if [column.shown_kind for column in schema.columns] != ["number"] * 2:
        raise InputError("metric='haversine' takes two columns of numbers: latitude, longitude.")
    constants = np.nan_to_num([float(schema.constants.get(at, 0)) for at in (0, 1)])
    view = View(fit_basis(examples, scale=None), (Place(schema.positions, constants),))
    as_places(view.points(examples.cells), "X")
    return view
