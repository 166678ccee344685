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
from scipy.special import pdtr

from nearkin.core.crowds import Crowds
from nearkin.core.ensemble import Ensemble
from nearkin.core.members import Space
from nearkin.errors import check_choice, notify
from nearkin.estimators.staleness import Staleness
from nearkin.render.text import quoted_list
from nearkin.rules.adaptive import point_radii
from nearkin.tables.copies import Keys, mix
from nearkin.tables.edits import EditedRows
from nearkin.tables.frames import CodedTable
from nearkin.tables.mistakes import refuse_mistakes
from nearkin.tables.targets import class_factors
from nearkin.tables.training import make_training
from nearkin.tables.vectors import VectorAxis
from nearkin.views.basis import Basis
from nearkin.views.encodings import with_levels

# What still describes a model whose rows have changed. Any other fitted attribute, such as held-out
# votes, is dropped.
_LASTING = {
    *("n_features_in_", "feature_names_in_", "classes_", "table_format_", "parameters_"),
    *("n_neighbors_", "voters_cost_", "spaces_", "n_spaces_tested_"),
    *("gains_", "kept_columns_", "member_columns_", "k_draws_"),
}
_LASTING_UNTIL_STALE = {"calibration_", "period_calibration_"}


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
        refit: bool | str = "auto",
        force: bool = False,
    ) -> Self:
        """Let more rows vote. Their numbers follow on.

        They join the views that were learned, at once, unless the edits since the last fit are
        many or surprising: then the model refits, with a notice. `refit` may be True or False.
        Rows that look like a mistake, such as numbers in another unit, need `force`.

        Weights, groups, time and identifiers are arrays or column names, and by default come from
        the columns that `fit` took them from.
        """
        rows = _rows_of(self).with_added(X, y, sample_weight, groups, time, ids)
        return _edit(self, rows, refit, force)

    def relabel_rows(
        self, rows: Any, y: Any, refit: bool | str = "auto", *, force: bool = False
    ) -> Self:
        """Give `rows` the labels `y`, or all of them one label. See `add_rows` for the rest."""
        return _edit(self, _rows_of(self).relabelled(rows, y), refit, force)

    def remove_rows(self, rows: Any, refit: bool | str = True) -> Self:
        """Erase rows: the result is the model that never saw them.

        Without a refit they only stop voting; what was learned from them stays.
        """
        return _edit(self, _rows_of(self).without(rows), refit, force=True)

    def _has_views_to_keep(self) -> bool:
        """If not, every edit is a refit, and gives just what a fresh fit would."""
        return True

    def _measure_again(self) -> None:
        """Renew any lasting attribute that says how well the model does on its rows."""


def _rows_of(model: Any) -> EditedRows:
    examples = model._fitted().examples
    classes = getattr(model, "classes_", None)
    return EditedRows(model.schema_, examples, model.row_names_, classes, np.arange(len(examples)))


def _edit(model: Any, rows: EditedRows, refit: bool | str, force: bool) -> Any:
    check_choice("refit", refit, ("auto", True, False))
    model._check_parameters()
    if not force:
        refuse_mistakes(model.ensemble_.examples, rows)
    anew = (refit and refit != "auto") or not model._has_views_to_keep()
    reason, edited = None if anew else _why_refit(model, rows), None
    if not (anew or reason):
        staleness = _staleness(model, rows)
        reason = staleness.reason if refit else None
        edited = None if reason else _with_rows(model, rows, staleness)
    if reason:
        notify(f"The model was fitted again, as {reason}.")
    provenance = model.provenance_.edited(*rows.counts(model.ensemble_.examples), edited is None)
    edited, policy = edited or _refitted(model, rows), model.training_rows().policy
    if policy and policy.threshold is not None and edited.training_rows().policy != policy:
        edited.threshold = policy.parameter(model.classes_)  # The other class is now the rarer.
    edited.provenance_ = provenance
    model.__dict__ = vars(edited)
    return model


def _staleness(model: Any, rows: EditedRows) -> Staleness:
    before = model.ensemble_
    so_far = getattr(model, "staleness_", None) or Staleness.of(before, model.n_jobs)
    taught = rows.examples.take(rows.changed(before.examples))
    removed = np.delete(before.examples.mass, rows.kept).sum()
    return so_far.after(before, taught, float(removed), model.n_jobs)


def _why_refit(model: Any, rows: EditedRows) -> str | None:
    """What the views that were learned cannot hold at all."""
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


def _with_rows(model: Any, rows: EditedRows, staleness: Staleness) -> Any:
    edited, examples = copy(model), rows.examples
    if hasattr(model, "held_out_"):
        edited.calibration()  # while there are votes to make it from
    lasting = _LASTING if staleness.reason else _LASTING | _LASTING_UNTIL_STALE
    for name in [name for name in vars(edited) if name.endswith("_") and name not in lasting]:
        delattr(edited, name)
    weights = None
    if rows.classes is not None:
        weights = class_factors(model._as_fitted().class_weight, rows.classes, examples.prior)
    edited.schema_, edited.row_names_, edited.class_weights_ = rows.schema, rows.names, weights
    edited.ensemble_ = replace(_over_rows(model, rows), class_weights=weights)
    edited.staleness_ = staleness
    edited._measure_again()
    return edited


def _over_rows(model: Any, rows: EditedRows) -> Ensemble:
    """The model's members over other rows. What they shared, they still share."""
    examples, rng = rows.examples, model._as_fitted()._rng()
    added = cache(rows.added_keys)

    @cache
    def basis(old: Basis) -> Basis:
        encodings = tuple(with_levels(encoding, examples.columns) for encoding in old.encodings)
        return replace(old, encodings=encodings)

    @cache
    def crowds(old: Crowds | None) -> Crowds | None:
        return old and old.among(examples)

    @cache
    def space(old: Space) -> Space:
        view, counts, radii = replace(old.view, basis=basis(old.view.basis)), None, None
        if old.counts is not None:
            counts = np.append(old.counts[rows.kept], _draws(added(), rng))
        if old.radii is not None:
            radii = point_radii(view.points(examples.cells), examples.targets, old.p, model.n_jobs)
        return replace(old, view=view, counts=counts, radii=radii, crowds=crowds(old.crowds))

    old = model.ensemble_
    members = tuple(replace(m, space=space(m.space)).sized_for(examples) for m in old.members)
    adjustments = tuple(replace(view, basis=basis(view.basis)) for view in old.adjustments)
    return replace(old, members=members, examples=examples, adjustments=adjustments)


def _draws(keys: Keys, rng: np.random.Generator) -> np.ndarray:
    """How often a bootstrap draws each row: Poisson, and the same in whatever batch it came."""
    shares = mix(keys, rng.integers(2**62)) / 2.0**64
    return np.searchsorted(pdtr(np.arange(16), 1), shares).astype(np.uint8)
