"""Adding, relabelling and removing the rows of a fitted model.

An edit is made on a copy, which takes the model's place only once it is whole.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

from nearkin.core.members import Member, Space
from nearkin.errors import check_choice, notify
from nearkin.render.text import quoted_list
from nearkin.rules.adaptive import point_radii
from nearkin.tables.edits import EditedRows, unedited
from nearkin.tables.frames import CodedTable
from nearkin.tables.targets import class_factors
from nearkin.tables.training import make_training
from nearkin.tables.vectors import VectorAxis
from nearkin.views.basis import Basis
from nearkin.views.encodings import with_levels

# What still describes a model whose rows have changed. Any other fitted attribute, such as held-out
# votes or a calibration, is dropped.
_LASTING = {
    *("n_features_in_", "feature_names_in_", "classes_", "table_format_", "parameters_"),
    *("n_neighbors_", "spaces_", "n_spaces_tested_"),
    *("gains_", "kept_columns_", "member_columns_", "k_draws_"),
}


class EditableRows:
    """The edits of a `NeighborModel`. Rows go by the numbers of `Explanation.rows`, which never
    shift, and are never used again."""

    def add_rows(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        ids: Any = None,
        refit: bool = False,
    ) -> Self:
        """Let more rows vote at once, in the views that were learned. Their numbers follow on.

        Weights, groups, time and identifiers are arrays or column names, and by default come from
        the columns that `fit` took them from. A new class makes the model refit, with a notice.
        """
        return _edit(self, _rows_of(self).with_added(X, y, sample_weight, groups, time, ids), refit)

    def relabel_rows(self, rows: Any, y: Any, refit: bool = False) -> Self:
        """Give `rows` the labels `y`, or all of them one label, in the views that were learned."""
        return _edit(self, _rows_of(self).relabelled(rows, y), refit)

    def remove_rows(self, rows: Any, refit: bool = True) -> Self:
        """Erase rows: the result is the model that never saw them.

        `refit=False` only stops them voting; what was learned from them stays.
        """
        return _edit(self, _rows_of(self).without(rows), refit)

    def _has_views_to_keep(self) -> bool:
        """If not, every edit is a refit, and gives just what a fresh fit would."""
        return True

    def _measure_again(self) -> None:
        """Renew any lasting attribute that says how well the model does on its rows."""


def _rows_of(model: Any) -> EditedRows:
    examples = model._fitted().examples
    return unedited(model.schema_, examples, model.row_names_, getattr(model, "classes_", None))


def _edit(model: Any, rows: EditedRows, refit: bool) -> Any:
    check_choice("refit", refit, (True, False))
    model._check_parameters()
    refit = refit or not model._has_views_to_keep()
    reason = None if refit else _why_refit(model, rows)
    edited = _refitted(model, rows) if refit or reason else _with_rows(model, rows)
    if reason:
        notify(f"The model was fitted again, as {reason}.")
    model.__dict__ = vars(edited)
    return model


def _why_refit(model: Any, rows: EditedRows) -> str | None:
    if rows.classes is not None:
        if len(new := rows.classes[len(model.classes_) :]):
            return f"it did not have the class {quoted_list(new.tolist())}"
        if len(gone := rows.classes[rows.examples.totals == 0]):
            return f"no row is left of the class {quoted_list(gone.tolist())}"
    if names := [column.name for column, _ in rows.newly_varying.values()]:
        return f"it had ignored {quoted_list(names)}, in which all rows were alike until now"
    drawn = (member.space.counts for member in model.members_)
    if any(counts is not None and not counts[rows.kept].any() for counts in drawn):
        return "no row is left of one member's bootstrap sample"
    return None


def _refitted(model: Any, rows: EditedRows) -> Any:
    table, targets, facts, names = rows.as_given()
    classify, fresh = rows.classes is not None, copy(model)
    training = make_training(table, targets, facts, None, classify, model._most_classes())
    if classify and isinstance(weights := model.class_weight, Mapping):
        gone = set(model.classes_.tolist()) - set(targets.tolist())
        fresh.class_weight = {label: w for label, w in weights.items() if label not in gone}
    names, labelled = names.take(training.names.positions), hasattr(model, "feature_names_in_")
    # A constant that was not recorded, as in a file, stays unknown rather than missing.
    recorded = {*rows.schema.constants, *rows.schema.positions.tolist()}
    constants = {at: value for at, value in training.schema.constants.items() if at in recorded}
    schema = replace(training.schema, constants=constants)
    fresh._fit(replace(training, schema=schema, names=names, has_feature_names=labelled))
    if stored := getattr(model, "table_format_", None):
        fresh.table_format_ = _describing(stored, table, constants)
    if drawn := [column.name for column in table.columns if isinstance(column, VectorAxis)]:
        notify(
            f"An ikNN keeps only each vector's place along one axis, so the axis of "
            f"{quoted_list(drawn)} is still that of the first fit. To renew it, fit on the table."
        )
    return fresh


def _describing(
    stored: Mapping[str, Any], table: CodedTable, constants: Mapping[int, Any]
) -> dict[str, Any]:
    """The record of the training file quotes extremes and common words; take them from `table`."""
    cells = dict(zip((column.name for column in table.columns), table.data.T, strict=True))
    empty = [table.columns[at].name for at, value in constants.items() if pd.isna(value)]
    ends = {name: cells[name][~np.isnan(cells[name])] for name in stored.get("ranges", ())}
    words = {level for column in table.columns for level in column.levels}
    return {
        **stored,
        "ranges": {name: [c.min().item(), c.max().item()] for name, c in ends.items() if len(c)},
        "empty": empty,
        "categories": [word for word in stored.get("categories", ()) if word in words],
    }


def _with_rows(model: Any, rows: EditedRows) -> Any:
    edited, examples = copy(model), rows.examples
    for name in [name for name in vars(model) if name.endswith("_") and name not in _LASTING]:
        delattr(edited, name)
    weights = None
    if rows.classes is not None:
        weights = class_factors(model.class_weight, rows.classes, examples.prior)
    edited.schema_, edited.row_names_, edited.class_weights_ = rows.schema, rows.names, weights
    edited.ensemble_ = replace(
        model.ensemble_, members=_members(model, rows), examples=examples, class_weights=weights
    )
    edited._measure_again()
    return edited


def _members(model: Any, rows: EditedRows) -> tuple[Member, ...]:
    """The model's members over other rows. What they shared, they still share."""
    examples, n_added = rows.examples, len(rows.examples) - len(rows.kept)
    rng = np.random.default_rng([model._rng().integers(2**31), rows.names.n_given])

    @cache
    def basis(old: Basis) -> Basis:
        encodings = tuple(with_levels(encoding, examples.columns) for encoding in old.encodings)
        return replace(old, encodings=encodings)

    @cache
    def space(old: Space) -> Space:
        view, counts, radii = replace(old.view, basis=basis(old.view.basis)), None, None
        if old.counts is not None:  # How often a bootstrap draws a row is Poisson.
            counts = np.append(old.counts[rows.kept], rng.poisson(size=n_added).astype(np.uint8))
        if old.radii is not None:
            radii = point_radii(view.points(examples.cells), examples.targets, old.p, model.n_jobs)
        return replace(old, view=view, counts=counts, radii=radii)

    members = (replace(member, space=space(member.space)) for member in model.members_)
    return tuple(member.sized_for(examples.total_mass) for member in members)
