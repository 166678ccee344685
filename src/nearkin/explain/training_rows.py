"""A model's training rows as people know them: by name, label and original value."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakKeyDictionary, proxy

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from nearkin.arrays import Floats, Ints
from nearkin.core.decisions import Policy
from nearkin.core.eligibility import Limit
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.explain.profile import TrainingProfile
from nearkin.tables.columns import Column
from nearkin.tables.examples import Examples
from nearkin.tables.new_values import NONE_NEW, NewValues
from nearkin.tables.schema import Schema
from nearkin.tables.training import RowNames

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from nearkin.render.parts import Gallery

_profiles: WeakKeyDictionary[Ensemble, TrainingProfile] = WeakKeyDictionary()


class OwnSpaces(Protocol):
    """A model that can draw the very spaces in which it votes, with the row that has `cells`."""

    def space_gallery(self, cells: Floats | None, target_name: str) -> "Gallery": ...

    def draw_heaviest_space(self, axes: "Axes", cells: Floats, target_name: str) -> None: ...


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """All that an explanation knows of a fitted model. Refitting the model changes nothing here.

    Its methods take rows of `examples`, which stand in canonical order.
    """

    schema: Schema
    ensemble: Ensemble
    names: RowNames
    classes: np.ndarray | None
    model_name: str
    n_jobs: int | None
    own_spaces: OwnSpaces | None = None
    sample: Ensemble | None = None
    """Where `ensemble` is an excerpt of a sharded table: its first rows, a sample of the whole."""
    whole: Ensemble | None = None
    """The ensemble of that sharded table."""
    policy: Policy | None = None
    new: NewValues = NONE_NEW
    """The texts and vectors, of the queries or of an excerpt, that are not among the levels."""

    @property
    def predictor(self) -> Ensemble:
        return self.whole or self.ensemble

    def queries(self, X: Any) -> Queries:
        return Queries.of(self.schema, X, self.model_name, self.examples.complete_columns)

    @property
    def n_comparables(self) -> int | None:
        """How many rows are the whole vote, in a model with `voters`."""
        member = self.ensemble.members[0]
        return None if member.space.limits is None else member.k

    @property
    def limited_columns(self) -> list[int]:
        """Those that the model's `within` names."""
        return [j for limit in self.limits for j in limit.columns]

    @property
    def limits(self) -> tuple[Limit, ...]:
        return self.ensemble.members[0].space.limits or ()

    def holding(self, voters: csr_array) -> tuple["TrainingRows", csr_array]:
        """Rows that include those of `predictor` with a weight, and the weights by these rows."""
        return self, voters

    @property
    def examples(self) -> Examples:
        return self.ensemble.examples

    @property
    def profile(self) -> TrainingProfile:
        ensemble = self.sample or self.ensemble
        if (known := _profiles.get(ensemble)) is None:
            known = TrainingProfile(proxy(ensemble), self.schema, self.names.time_name, self.n_jobs)
            _profiles[ensemble] = known
        return known

    @property
    def relevance(self) -> dict[str, float]:
        """By name, in the order given to `fit`."""
        shares = np.bincount(self.schema.positions, self.profile.relevance, len(self.schema.names))
        return dict(zip(self.schema.names, shares.tolist(), strict=True))

    @property
    def column_order(self) -> Ints:
        """The columns of cells, in the order in which they were given to `fit`."""
        return np.argsort(self.schema.positions)

    def value(self, j: int, cell: float) -> Any:
        return self.schema.used[j].value(cell, self.new)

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
        theirs += [
            (columns[j].name, column_values(columns[j], cells[:, j], self.new))
            for j in self.column_order
        ]
        for name, values in theirs:
            while name in table:
                name += " (column)"
            table[name] = values
        return pd.DataFrame(table)


def column_values(column: Column, cells: Floats, new: NewValues) -> Any:
    if column.kind == "number":
        return cells
    distinct, inverse = np.unique(cells, return_inverse=True)
    return pd.Series([column.value(cell, new) for cell in distinct]).array[inverse]
