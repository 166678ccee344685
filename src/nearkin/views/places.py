"""Latitude and longitude, as the haversine metric takes them."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError
from nearkin.search.boundary import as_places
from nearkin.tables.examples import Examples
from nearkin.tables.schema import Schema
from nearkin.views.basis import fit_basis
from nearkin.views.scaling import Unscaled
from nearkin.views.view import View


@dataclass(frozen=True, eq=False)
class Place:
    """Undoes the canonical order of the two columns, and puts back one that was empty."""

    positions: Ints
    constants: Floats

    def apply(self, points: Floats) -> Floats:
        places = np.tile(self.constants, (len(points), 1))
        places[:, self.positions] = points[:, : len(self.positions)]
        return places


def view_of_places(examples: Examples, schema: Schema) -> View:
    if [column.shown_kind for column in schema.columns] != ["number"] * 2:
        raise InputError("metric='haversine' takes two columns of numbers: latitude, longitude.")
    # Even a constant longitude counts: the query's may differ.
    basis = replace(fit_basis(examples, scale=None), scaling=Unscaled(np.ones(len(schema.used))))
    view = View(basis, (Place(schema.positions, np.zeros(2)),))
    as_places(view.points(examples.cells), "X")
    return view
