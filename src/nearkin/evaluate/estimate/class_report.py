"""The parts of a fit report that are about classes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nearkin.arrays import Floats
from nearkin.evaluate.estimate import findings
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.evaluate.estimate.plots import MOST_NAMED_CURVES, calibration_figure, roc_figure
from nearkin.evaluate.estimate.summary import MOST_CLASSES_LISTED
from nearkin.render.document import Part
from nearkin.render.parts import Callout, Cell, Gallery, Note, Row, TextTable
from nearkin.render.text import LONGEST_NAME, counted, listed, number, percent, plot_text, printable

_FEW_CLASSES, _LARGEST_MATRIX = 5, 30
_CONFUSIONS_LISTED = 5


class ClassReport:
    def __init__(self, estimate: Estimate, X: pd.DataFrame, weights: Floats) -> None:
        self.estimate, self.weights = estimate, weights
        self.classes = np.asarray(estimate.classes)
        self.probabilities = np.asarray(estimate.probabilities)
        self.labels = [printable(label, LONGEST_NAME) for label in self.classes]
        self.codes = findings.class_codes(estimate, estimate.truth)
        self.scores = estimate.per_class()
        self.weighted = bool(np.ptp(weights))
        self.plain = (
            findings.unweighted_probabilities(estimate, X) if self.weighted else self.probabilities
        )
        self.focus = int(np.lexsort((self.scores["rows"], -weights))[0])
        """The class that people look for: the most heavily weighted, or else the rarest."""

    @property
    def found(self) -> str:
        recall = percent(self.scores["recall"].iloc[self.focus])
        return f' finds {recall} of "{self.labels[self.focus]}", and'

    def parts(self) -> Iterator[Part]:
        if self.weighted:
            yield from self._price_of_weights()
        yield self._confusion()
        if len(present := np.unique(self.codes).tolist()) > 1:
            yield Gallery("", figures=[self._roc(present), self._calibration()])

    def _price_of_weights(self) -> Iterator[Part]:
        plain = replace(self.estimate, predictions=self.classes[self.plain.argmax(axis=1)])
        before, after = (
            scores[["missed", "false_alarms"]].to_numpy()
            for scores in (plain.per_class(), self.scores)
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
        counts, labels = findings.confusion(self.estimate), self.labels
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
