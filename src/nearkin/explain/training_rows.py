"""A model's training rows as people know them: by name, label and original value."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.explain.profile import Survey, survey_of
from nearkin.tables.columns import Column
from nearkin.tables.examples import Examples
from nearkin.tables.schema import Schema
from nearkin.tables.training import RowNames


@dataclass(frozen=True, eq=False)
class Casebook:
    """Its methods take rows of `examples`, which stand in canonical order."""

    schema: Schema
    ensemble: Ensemble
    names: RowNames
    classes: np.ndarray | None
    model: Any
    """The estimator, which gives its name and, if it is an ikNN, the spaces to draw."""
    sample: Ensemble | None = None
    """Where `ensemble` is an excerpt of a sharded table: its first rows, a sample of the whole."""

    @classmethod
    def of(cls, model: Any) -> "Casebook":
        """Refitting the model later changes nothing here."""
        classes = getattr(model, "classes_", None)
        return cls(model.schema_, model.ensemble_, model.row_names_, classes, copy(model))

    @property
    def examples(self) -> Examples:
        return self.ensemble.examples

    @property
    def survey(self) -> Survey:
        return survey_of(self.sample or self.ensemble)

    @property
    def column_order(self) -> Ints:
        """The columns of cells, in the order in which they were given to `fit`."""
        return np.argsort(self.schema.positions)

    def labels(self, rows: Ints) -> np.ndarray:
        targets = self.examples.targets[rows]
        return targets if self.classes is None else self.classes[targets]

    def frame(self, rows: Ints, **figures: Any) -> pd.DataFrame:
        """Each row's position, `figures`, label, names and values.

        A user's column whose name is taken, as `weight` may well be, gains " (column)".
        """
        names = self.names
        table = {"row": names.positions[rows], **figures, "label": self.labels(rows)}
        if names.numbers is not None:
            table["row_number"] = names.numbers[rows]
        theirs = [] if names.ids is None else [(str(names.id_name), names.ids[rows])]
        cells, columns = self.examples.cells[rows], self.schema.used
        theirs += [(columns[j].name, _values(columns[j], cells[:, j])) for j in self.column_order]
        for name, values in theirs:
            while name in table:
                name += " (column)"
            table[name] = values
        return pd.DataFrame(table)


def _values(column: Column, cells: Floats) -> Any:
    if column.kind == "number":
        return cells
    distinct, inverse = np.unique(cells, return_inverse=True)
    return pd.Series([column.value(cell) for cell in distinct]).array[inverse]
