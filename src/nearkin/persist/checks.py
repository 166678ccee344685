"""Whether the parts of a loaded model fit together, before any kernel sees them."""

from dataclasses import replace

import numpy as np
from sklearn.base import is_classifier

from nearkin.core.calibration import Calibration
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Space, searches
from nearkin.estimators.table_estimator import TableEstimator
from nearkin.limits import MAX_TABLE_CELLS
from nearkin.tables.examples import Examples
from nearkin.tables.provenance import Provenance
from nearkin.tables.schema import Schema
from nearkin.tables.training import RowNames
from nearkin.tables.vectors import VectorColumn
from nearkin.views.basis import Basis
from nearkin.views.content import Content
from nearkin.views.encodings import Lookup, OneHot
from nearkin.views.spelling import Spelling

_TRIAL_ROWS = 4


def check_model(model: TableEstimator) -> None:
    """Raise a ValueError, or whatever using a part raises, unless the model is sound."""
    ensemble, schema, names = model.ensemble_, model.schema_, model.row_names_
    parts = (ensemble, Ensemble), (schema, Schema), (names, RowNames)
    _require(isinstance(model.provenance_, Provenance), "parts")
    _require(all(isinstance(part, kind) for part, kind in parts), "parts")
    examples = ensemble.examples
    _check_examples(examples, schema)
    _check_names(names, len(examples))
    _check_classes(model, ensemble)
    _require(0 <= ensemble.smoothing <= 1 and len(ensemble.members) > 0, "members")
    spaces = list(searches(ensemble.members))
    for basis in {
        view.basis for view in (*(space.view for space in spaces), *ensemble.adjustments)
    }:
        _check_basis(basis, examples)
    for space in spaces:
        _check_row_arrays(space, len(examples))
    _try_out(ensemble, spaces)
    for name in ("calibration_", "period_calibration_"):
        if (calibration := getattr(model, name, None)) is not None:
            _check_calibration(calibration, examples)


def check_relevance(shares: np.ndarray, model: TableEstimator) -> None:
    fits = shares.dtype == np.float64 and shares.shape == model.schema_.levels.shape
    _require(fits and ((shares >= 0) & (shares <= 1)).all(), "columns' shares")


def _check_examples(examples: Examples, schema: Schema) -> None:
    n_rows, levels = len(examples), examples.levels
    _require(_within(schema.positions, len(schema.columns)), "columns")
    _require(np.array_equal(levels, schema.levels), "categories")
    _require(n_rows > 0 and examples.cells.shape == (n_rows, len(levels)), "training rows")
    _require(not np.isinf(examples.cells).any(), "training rows")
    for column in np.flatnonzero(levels):
        cells = examples.cells[:, column]
        _require(_within(cells[~np.isnan(cells)], levels[column]), "categories")
    _require(examples.mass.shape == examples.targets.shape == (n_rows,), "targets")
    _require(np.isfinite(examples.mass).all() and examples.mass.min() > 0, "sample weights")
    _require(examples.targets.dtype == (np.int64 if examples.n_classes else np.float64), "targets")
    _require(np.isfinite(examples.targets).all(), "targets")
    for related in (examples.groups, examples.time):
        _require(related is None or related.shape == (n_rows,), "groups and times")


def _check_names(names: RowNames, n_rows: int) -> None:
    arrays = names.positions, names.numbers, names.ids, names.weights
    _require(all(array is None or array.shape == (n_rows,) for array in arrays), "row names")
    _require(
        _within(names.positions, names.n_given) and names.n_given <= MAX_TABLE_CELLS, "row names"
    )


def _check_classes(model: TableEstimator, ensemble: Ensemble) -> None:
    n_classes, weights = ensemble.examples.n_classes, ensemble.class_weights
    if not is_classifier(model):
        _require(n_classes == 0 and weights is None, "classes")
        return
    _require(model.classes_.shape == (n_classes,), "classes")
    _require(_within(ensemble.examples.targets, n_classes), "targets")
    _require(
        weights is not None and weights.shape == (n_classes,) and weights.min() >= 0,
        "class weights",
    )


def _check_calibration(calibration: Calibration, examples: Examples) -> None:
    if calibration.allows(0.5):
        cells = examples.cells[:1]
        answer = calibration.cover(np.ones((1, examples.n_classes or 3)), cells, 0.5)
        _require(answer.shape == (1, examples.n_classes or 2), "calibration's parts")


def _check_basis(basis: Basis, examples: Examples) -> None:
    levels = examples.levels
    for encoding in basis.encodings:
        _require(0 <= encoding.column < len(levels), "views")
        if isinstance(encoding, OneHot | Lookup | Content | Spelling):
            table = encoding.slots if isinstance(encoding, OneHot) else encoding.table
            _require(len(table) == levels[encoding.column] + 2, "views")
            _require(not isinstance(encoding, OneHot) or encoding.width <= len(table), "views")
        if isinstance(encoding, Content):
            _check_content(encoding, examples)
    _require(_within(basis.sources, len(levels)), "views")
    _require(basis.fills.shape == basis.numbers.shape, "views")


def _check_content(content: Content, examples: Examples) -> None:
    """No training row goes through its projection, so trying the model out would not."""
    column, projection = examples.columns[content.column], content.projection
    if isinstance(column, VectorColumn):
        inputs = column.vectors.shape[1]
    else:
        inputs = -1 if projection.ngrams is None else len(projection.ngrams.buckets)
    _require(projection.matrix.shape == (inputs, content.width), "texts")
    _require(np.isfinite(projection.matrix.sum(axis=0) + projection.offsets).all(), "texts")
    _require(projection.offsets.shape == (content.width,), "texts")


def _check_row_arrays(space: Space, n_rows: int) -> None:
    for array in (space.counts, space.radii):
        _require(array is None or (array.shape == (n_rows,) and array.any()), "members")
    _require(space.radii is None or (space.radii > 0).all(), "radii")


def _try_out(ensemble: Ensemble, spaces: list[Space]) -> None:
    """Run every view and rule on a few rows, which finds any mismatch of shapes among them."""
    examples = ensemble.examples.take(np.arange(min(len(ensemble.examples), _TRIAL_ROWS)))
    small = {space: replace(space, counts=None, radii=None) for space in spaces}
    members = tuple(replace(m, space=small[m.space]) for m in ensemble.members)
    weights = np.ones(examples.n_classes) if examples.n_classes else None
    trial = replace(ensemble, members=members, examples=examples, class_weights=weights)
    with np.errstate(divide="raise", invalid="raise"):
        _require(np.isfinite(trial.predict(Queries(examples.cells), 1)).all(), "members")


def _within(values: np.ndarray, end: int) -> bool:
    return values.ndim == 1 and bool(((values >= 0) & (values < end)).all())


def _require(sound: object, part: str) -> None:
    if not sound:
        raise ValueError(f"its {part} are inconsistent")
