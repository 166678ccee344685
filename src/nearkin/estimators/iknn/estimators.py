"""Interpretable kNN: a vote among a few two-column spaces, each of which can be drawn."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.members import Choice
from nearkin.errors import InputError, check_choice
from nearkin.estimators.base import NeighborClassifier, NeighborModel, NeighborRegressor
from nearkin.estimators.iknn.panels import ChosenSpace
from nearkin.estimators.iknn.picking import Picker, SpaceSettings
from nearkin.explain.training_rows import TrainingRows
from nearkin.tables.examples import Examples
from nearkin.tables.training import Training
from nearkin.views.vectors import with_vector_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from nearkin.render.parts import Gallery

_SETTINGS = [setting.name for setting in fields(SpaceSettings)]


@dataclass(eq=False, repr=False)
class InterpretableModel(NeighborModel):
    """What `ikNNClassifier` and `ikNNRegressor` share."""

    spaces_: tuple[ChosenSpace, ...] = field(init=False)
    n_spaces_tested_: int = field(init=False)

    n_neighbors: int = 15
    _: KW_ONLY
    method: str = "use proba"
    weight_by_score: bool = True
    max_spaces_tested: int = 500
    num_best_spaces: int = 5
    selection: str = "joint"
    scale: str | None = "standard"

    def _recast(self, training: Training) -> Training:
        return with_vector_axes(training)

    def graph_2d_spaces(
        self,
        row: Any = None,
        row_idx: Any = None,
        true_class: Any = None,
        num_spaces_shown: int = -1,
    ) -> "Figure":
        """Draw the spaces, heaviest first: for one row or, without one, for the whole model.

        `row` is a Series, an array or a one-row frame, and `row_idx` its number for the title.
        `true_class` is its class (or that class's index, where no class has that value), or its
        true value in regression. `num_spaces_shown=-1` shows all the spaces, up to 24.
        """
        from nearkin.estimators.iknn.plots.spaces import graph_spaces

        self._fitted()
        return graph_spaces(self, row, row_idx, true_class, num_spaces_shown)

    def space_gallery(self, cells: Floats | None, target_name: str) -> "Gallery":
        from nearkin.estimators.iknn.plots.figures import space_gallery

        return space_gallery(self, cells, target_name)

    def draw_heaviest_space(self, axes: "Axes", cells: Floats, target_name: str) -> None:
        from nearkin.estimators.iknn.plots.figures import draw_heaviest_space

        draw_heaviest_space(self, axes, cells, target_name)

    def training_rows(self) -> TrainingRows:
        return replace(super().training_rows(), own_spaces=copy(self))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._settings()

    def _settings(self) -> SpaceSettings:
        return SpaceSettings(**{name: getattr(self, name) for name in _SETTINGS})

    def _pick_members(self, examples: Examples) -> Choice:
        picked = Picker(examples, self.scale, self._rng(), self.n_jobs).pick(self._settings())
        names, positions = self.schema_.names, self.schema_.positions
        members, spaces = [], []
        for member, pair, score in zip(picked.members, picked.columns, picked.scores, strict=True):
            columns = tuple(names[position] for position in np.sort(positions[list(pair)]))
            members.append(replace(member, space=replace(member.space, name=" and ".join(columns))))
            spaces.append(ChosenSpace(columns, score, member.weight))
        attributes = {"spaces_": tuple(spaces), "n_spaces_tested_": picked.n_tested}
        return Choice(tuple(members), attributes=attributes)

    def _measure_again(self) -> None:
        place = {column.name: j for j, column in enumerate(self.schema_.used)}
        pairs = [tuple(sorted(map(place.__getitem__, space.columns))) for space in self.spaces_]
        picker = Picker(self.ensemble_.examples, self.scale, self._rng(), self.n_jobs)
        scores = picker.scores(pairs, self.members_[0].k).tolist()
        self.spaces_ = tuple(replace(s, score=v) for s, v in zip(self.spaces_, scores, strict=True))

    def _values_each(self, X: Any, settings: Sequence[Mapping[str, Any]]) -> Floats:
        queries = self._queries(X)
        if not settings:
            raise InputError("settings is empty. Give a list of dicts of parameters.")
        for name in {name for changes in settings for name in changes}:
            check_choice("A setting's parameter", name, _SETTINGS)
        wanted = [replace(self._settings(), **changes) for changes in settings]
        picker = Picker(self.ensemble_.examples, self.scale, self._rng(), self.n_jobs)
        by_k = sorted(dict.fromkeys(wanted), key=lambda setting: setting.n_neighbors)
        members = {setting: picker.pick(setting).members for setting in by_k}
        return self.ensemble_.predict_each([members[s] for s in wanted], queries, self.n_jobs)


@dataclass(eq=False, repr=False)
class ikNNClassifier(NeighborClassifier, InterpretableModel):
    """A kNN on each pair of columns, and a vote among the few best (after Brett Kennedy's ikNN).

    Parameters
    ----------
    n_neighbors : int
        Neighbours in each space.
    method : "use proba" or "simple majority"
        Each space gives its class shares, or one vote for its winner.
    weight_by_score : bool
        Weigh the spaces: by their own scores or, if picked jointly, for the best joint score.
    max_spaces_tested : int
        With more pairs than this, pair only the columns that do best alone. -1 tests all.
    num_best_spaces : int
        Spaces used. -1 uses all that were tested, each on its own score.
    selection : "joint" or "individual"
        Pick the spaces that vote best together, or those that are best alone.

    See `NeighborModel` for the other parameters.

    Attributes
    ----------
    spaces_ : tuple of ChosenSpace
        The columns, score and weight of each space, heaviest first.
    n_spaces_tested_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> ikNNClassifier(num_best_spaces=1).fit(X, y).spaces_[0].columns
    ('petal length (cm)', 'petal width (cm)')
    """

    def predict_proba_each(self, X: Any, settings: Sequence[Mapping[str, Any]]) -> Floats:
        """Settings × rows × classes: what each dict of parameters would give, had it been set
        before `fit`. Settings with the same `n_neighbors` share one search of each space."""
        return self._values_each(X, settings)


class ikNNRegressor(NeighborRegressor, InterpretableModel):
    """`ikNNClassifier` for numbers. Spaces are scored by R², and under either `method` each gives
    the mean target of its neighbours."""

    def predict_each(self, X: Any, settings: Sequence[Mapping[str, Any]]) -> Floats:
        """Settings × rows; see `ikNNClassifier.predict_proba_each`."""
        return self._values_each(X, settings)[..., 0]
