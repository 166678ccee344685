"""The parts of a scorecard that only a page shows: where the model goes wrong, and plots."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nearkin.evaluate.scorecard import plots
from nearkin.evaluate.scorecard.result import Scorecard
from nearkin.evaluate.scorecard.summary import MOST_CLASSES_LISTED
from nearkin.render.parts import Callout, Cell, Note, Part, Row, TextTable
from nearkin.render.text import counted, listed, number

_FEW_CLASSES, _LARGEST_MATRIX = 5, 30
_CONFUSIONS_LISTED = 5


def page_parts(card: Scorecard, target: str) -> Iterator[Part]:
    if card.classes is None:
        yield plots.residual_gallery(card.truth, card.predictions, target)
    elif card.probabilities is not None:
        if card.weighted:
            yield from _price_of_weights(card)
        yield _confusion(card)
        if np.ptp(card.outputs.truth):
            yield from plots.class_galleries(card)


def _price_of_weights(card: Scorecard) -> Iterator[Part]:
    weights, labels, focus = np.asarray(card.class_weights), card.labels, card.focus
    before, after = (
        card.per_class(weighted=weighted)[["missed", "false_alarms"]].to_numpy()
        for weighted in (False, True)
    )
    change = "{:,} → {:,}".format
    rows = [
        [labels[code], number(weights[code]), *map(change, before[code], after[code])]
        for code in np.argsort(-weights, kind="stable")[:MOST_CLASSES_LISTED]
    ]
    costs = [number(errors[:, 0] @ weights) for errors in (before, after)]
    note = (
        "Each pair is the same neighbours' vote without class weights → with them. Weights "
        "accept more errors in return for cheaper ones. Counting each miss at its class's "
        f"weight, the total cost goes from {costs[0]} to {costs[1]}."
    )
    header = ["Class", "Weight", "Missed", "False alarms"]
    yield TextTable("What the class weights cost", header, rows, note)
    heaviest, *others = map(number, np.unique(weights)[::-1])
    (missed_before, alarms_before), (missed, alarms) = before[focus], after[focus]
    text = (
        f'With "{labels[focus]}" weighted {heaviest} against {listed(others, 3)}, '
        f"the model misses {missed:,} of its "
        f"{counted(card.outputs.counts.actual[focus], 'row')} instead of {missed_before:,}. "
        f"The price is {counted(alarms, 'false alarm')} instead of {alarms_before:,}."
    )
    yield Callout("", text, warning=False)


def _confusion(card: Scorecard) -> Part:
    pairs = {"true": card.outputs.truth, "predicted": card.outputs.predicted[0]}
    counts, labels = pd.DataFrame(pairs).value_counts(), card.labels
    title, many = "Where it goes wrong", len(labels) > _FEW_CLASSES
    mistakes = [
        f'"{labels[true]}" taken for "{labels[predicted]}" ({count:,})'
        for (true, predicted), count in counts.items()
        if many and true != predicted
    ][:_CONFUSIONS_LISTED]
    note = f"The commonest mistakes: {'; '.join(mistakes)}." * bool(mistakes)
    if len(labels) > _LARGEST_MATRIX:
        return Note(title, [f"A matrix of {len(labels):,} classes is too large to show.", note])
    header, codes = labels, range(len(labels))
    if many and max(map(len, labels)) > 3:
        header = [str(code + 1) for code in codes]
        labels = list(map("{}. {}".format, header, labels))
    matrix = counts.unstack(fill_value=0).reindex(codes, columns=codes, fill_value=0).to_numpy()
    shades = (matrix > 0) * (0.2 + 0.8 * matrix / np.maximum(matrix.sum(axis=1), 1)[:, None])
    shades *= 2 * np.eye(len(labels)) - 1
    rows: list[Row] = [
        [labels[true], *(Cell(number(matrix[true, c]), shade=shades[true, c]) for c in codes)]
        for true in codes
    ]
    header = ["True ↓ Predicted →", *header]
    return TextTable(title, header, rows, note, style="matrix" + " dense" * many)
