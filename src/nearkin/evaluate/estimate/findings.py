"""What a report shows of the training rows: the best pairs of columns, and disputed labels."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from nearkin.errors import silencing
from nearkin.estimators.fitted import FittedModel
from nearkin.estimators.iknn.estimators import InterpretableModel, ikNNClassifier, ikNNRegressor
from nearkin.estimators.iknn.plots.figures import space_gallery
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.evaluate.scorecard.result import keeps_probabilities
from nearkin.explain.cases import row_name
from nearkin.explain.disputes import DISPUTED_ONE_IN, Disputes, find_disputes, jury_votes
from nearkin.io.training import TrainingTable
from nearkin.render.parts import Note, Part, TextTable
from nearkin.render.text import exact_number, number, percent, short_name
from nearkin.tables.copies import row_keys
from nearkin.tables.texts import FEWEST_TEXTS
from nearkin.tables.training import RowNames

_PAIRS, _PAIRS_TESTED = 3, 200
_FEWEST_DISPUTED, _MOST_DISPUTED = 10, 200
_FEWEST_OF_A_CLASS, _ROWS_TO_A_LABEL = 20, 5


def row_parts(
    model: FittedModel, table: TrainingTable, estimate: Estimate, target: str
) -> Iterator[Part]:
    """These need every row's vote for every class."""
    if keeps_probabilities(len(estimate.rows), estimate.classes):
        if model.schema_.used:
            yield from _spaces(model, table, estimate, target)
        yield _disputed(model.row_names_, table.X, estimate, target)


def disputes(estimate: Estimate, X: pd.DataFrame) -> Disputes:
    """With an entry for each of `estimate.rows`, judged by a model that never saw the row."""
    classes = estimate.classes
    votes = np.zeros((len(estimate.rows), 1 if classes is None else len(classes)))
    for model, test in estimate.folds:
        with silencing():
            queries = model.training_rows().queries(X.iloc[test])
        columns = np.arange(1) if classes is None else np.searchsorted(classes, model.classes_)
        places = np.ix_(np.searchsorted(estimate.rows, test), columns)
        votes[places] = jury_votes(model.ensemble_, queries, model.n_jobs)
    return find_disputes(estimate.outputs.truth, votes, classify=classes is not None)


def best_pairs(estimate: Estimate, X: pd.DataFrame, count: int) -> InterpretableModel:
    """An ikNN of the pairs of columns that predict best, each by itself.

    Among uneven classes every pair would vote for the commonest, so the common ones are thinned.
    """
    X, y = X.iloc[estimate.rows], estimate.truth
    if estimate.uneven:
        sizes, order = estimate.outputs.counts.actual, np.argsort(row_keys(X), kind="stable")
        most = max(np.quantile(sizes[sizes > 0], 0.5, method="lower"), _FEWEST_OF_A_CLASS)
        kept = order[pd.Series(order).groupby(estimate.outputs.truth[order]).cumcount() < most]
        X, y = X.iloc[kept], y[kept]
    family = ikNNRegressor if estimate.classes is None else ikNNClassifier
    model = family(num_best_spaces=count, selection="individual", max_spaces_tested=_PAIRS_TESTED)
    with silencing():
        return model.fit(X, y)


def _spaces(
    model: FittedModel, table: TrainingTable, estimate: Estimate, target: str
) -> Iterator[Part]:
    note = "The model votes in these spaces."
    if isinstance(model, InterpretableModel):
        pairs = model
    else:
        # Sorted by their mean targets, labels that few rows share would draw a perfect slope.
        counts = table.X.iloc[estimate.rows].select_dtypes("category").nunique()
        sparse = counts.index[counts > max(FEWEST_TEXTS, len(estimate.rows) / _ROWS_TO_A_LABEL)]
        if {column.name for column in model.schema_.used} <= set(sparse):
            return
        pairs = best_pairs(estimate, table.X.drop(columns=sparse), _PAIRS)
        note = "The pairs of columns that predict best by themselves. The model does not vote here."
        note += " The common classes are thinned, so that a rare one can win." * estimate.uneven
    note += " Each mark is a training row, and the shading is what the neighbours there say."
    gallery = space_gallery(pairs, None, target, own=pairs is model)
    yield replace(gallery, title="The best two-column spaces", note=note)


def _disputed(names: RowNames, X: pd.DataFrame, estimate: Estimate, target: str) -> Part:
    """The most disputed twentieth of the rows, less any whose label has most of the vote."""
    found, truth, classes = disputes(estimate, X), estimate.truth, estimate.classes
    count = math.ceil(len(estimate.rows) / DISPUTED_ONE_IN)
    places, rows = np.argsort(names.positions)[estimate.rows], []
    for at in found.order[: np.clip(count, _FEWEST_DISPUTED, _MOST_DISPUTED)]:
        name = row_name(names, places[at])
        suggested, strength = found.suggested[at], found.strength[at]
        if classes is None and strength > 0:
            rows.append([name, exact_number(truth[at]), number(suggested), number(strength, 3)])
        elif classes is not None and classes[suggested] != truth[at]:
            labels = short_name(truth[at]), short_name(classes[suggested])
            rows.append([name, *labels, percent(strength)])
    title = "Disputed training rows"
    if not rows:
        return Note(title, ["No row is disputed by its neighbours."])
    note = (
        "Their neighbours disagree with them most. Each may be a slip in the data or a true "
        "exception, so check them at the source. Rows are numbered from 1, not counting the header."
    )
    last, figures = ("Off by", (1, 2, 3)) if classes is None else ("Vote against it", (3,))
    header = ["Row", f"Its {target}", "Its neighbours say", last]
    return TextTable(title, header, rows, note, figures=figures, open_rows=10)
