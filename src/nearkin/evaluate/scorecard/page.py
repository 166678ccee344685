"""The parts of a scorecard that only a page shows: where the model goes wrong, and plots."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nearkin.evaluate.scorecard import plots
from nearkin.evaluate.scorecard.plots import MOST_NAMED_CURVES, calibration_figure, roc_figure
from nearkin.evaluate.scorecard.result import Scorecard
from nearkin.evaluate.scorecard.summary import MOST_CLASSES_LISTED
from nearkin.render.document import Part
from nearkin.render.parts import Callout, Cell, Gallery, Note, Row, TextTable
from nearkin.render.text import LONGEST_NAME, counted, listed, number, plot_text, printable

_FEW_CLASSES, _LARGEST_MATRIX = 5, 30
_CONFUSIONS_LISTED = 5


def page_parts(card: Scorecard, target: str) -> list[Part]:
    if card.classes is None:
        return [plots.residual_gallery(card.truth, card.predictions, target)]
    return [] if card.probabilities is None else list(_ClassParts(card).parts())


class _ClassParts:
    def __init__(self, card: Scorecard) -> None:
        self.card, self.weights = card, np.asarray(card.class_weights)
        self.weighted, self.focus, self.codes = card.weighted, card.focus, card.outputs.truth
        self.classes, self.scores = np.asarray(card.classes), card.per_class()
        self.labels = [printable(label, LONGEST_NAME) for label in self.classes]
        self.probabilities, self.plain = np.asarray(card.outputs.probabilities)[[0, -1]]

    def parts(self) -> Iterator[Part]:
        if self.weighted:
            yield from self._price_of_weights()
        yield self._confusion()
        if len(present := np.unique(self.codes).tolist()) > 1:
            yield Gallery("", figures=[self._roc(present), self._calibration()])
            if len(self.classes) == 2:
                inside, scores = self.codes == self.focus, self.probabilities[:, self.focus]
                yield plots.ranking_gallery(inside, scores, self.labels[self.focus])

    def _price_of_weights(self) -> Iterator[Part]:
        before, after = (
            scores[["missed", "false_alarms"]].to_numpy()
            for scores in (self.card.per_class(weighted=False), self.scores)
        )
        change = "{:,} → {:,}".format
        rows = [
            [self.labels[code], number(self.weights[code]), *map(change, before[code], after[code])]
            for code in np.argsort(-self.weights, kind="stable")[:MOST_CLASSES_LISTED]
        ]
        costs = [number(errors[:, 0] @ self.weights) for errors in (before, after)]
        note = (
            "Each pair is the same neighbours' vote without class weights → with them. Weights "
            "accept more errors in return for cheaper ones. Counting each miss at its class's "
            f"weight, the total cost goes from {costs[0]} to {costs[1]}."
        )
        header = ["Class", "Weight", "Missed", "False alarms"]
        yield TextTable("What the class weights cost", header, rows, note)
        heaviest, *others = map(number, np.unique(self.weights)[::-1])
        (missed_before, alarms_before), (missed, alarms) = before[self.focus], after[self.focus]
        text = (
            f'With "{self.labels[self.focus]}" weighted {heaviest} against {listed(others, 3)}, '
            f"the model misses {missed:,} of its "
            f"{counted(self.scores['rows'].iloc[self.focus], 'row')} instead of {missed_before:,}. "
            f"The price is {counted(alarms, 'false alarm')} instead of {alarms_before:,}."
        )
        yield Callout("", text, warning=False)

    def _confusion(self) -> Part:
        pairs = {"true": self.codes, "predicted": self.card.outputs.predicted[0]}
        counts, labels = pd.DataFrame(pairs).value_counts(), self.labels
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

    def _roc(self, present: list[int]) -> tuple[Figure, str]:
        caption = "The nearer a curve is to the top left, the better; the diagonal is chance."
        points = {}
        if len(self.classes) == 2:
            present = [self.focus]
            points["this model"] = self.probabilities.argmax(axis=1) == self.focus
            if self.weighted:
                points["without class weights"] = self.plain.argmax(axis=1) == self.focus
            caption = (
                f'Finding more of "{self.labels[self.focus]}" costs more false alarms. {caption}'
            )
        else:
            named = f", with the {MOST_NAMED_CURVES} hardest named" * (
                len(present) > MOST_NAMED_CURVES
            )
            caption = f"Each class against the rest{named}. {caption}"
        labels = {code: self.labels[code] for code in present}
        return roc_figure(self.codes, self.probabilities, labels, points), caption

    def _calibration(self) -> tuple[Figure, str]:
        caption = "On the diagonal, a stated 80% comes true 80% of the time."
        caption += " These are the probabilities before class weights." * self.weighted
        if len(self.classes) == 2:
            label = plot_text(self.labels[self.focus], 24)
            stated, happened = self.plain[:, self.focus], self.codes == self.focus
            names = f"Stated probability of {label}", f"Rows that were {label}"
        else:
            stated, happened = self.plain.max(axis=1), self.plain.argmax(axis=1) == self.codes
            names = "Stated probability of the likeliest class", "Rows that were of that class"
        return calibration_figure(stated, happened, *names), caption
