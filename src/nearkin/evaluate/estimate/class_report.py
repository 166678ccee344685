"""The parts of a fit report that are about classes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nearkin.arrays import Floats
from nearkin.evaluate.estimate import findings
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.evaluate.estimate.plots import MOST_NAMED_CURVES, calibration_figure, roc_figure
from nearkin.explain.cases import LONGEST_NAME
from nearkin.render.text import counted, listed, number, percent, plot_text, printable

_LARGEST_MATRIX = 30
_MOST_CLASSES_LISTED = 100
_CONFUSIONS_LISTED = 5


@dataclass(frozen=True)
class Trade:
    """One class's errors without class weights and with them."""

    label: str
    weight: float
    missed: tuple[int, int]
    false_alarms: tuple[int, int]


class ClassReport:
    def __init__(self, estimate: Estimate, X: pd.DataFrame, weights: Floats) -> None:
        self.estimate, self.weights = estimate, weights
        self.classes, self.probabilities = (
            np.asarray(estimate.classes),
            np.asarray(estimate.probabilities),
        )
        self.labels = [printable(label, LONGEST_NAME) for label in self.classes]
        self.codes = findings.class_codes(estimate, estimate.truth)
        self.scores = estimate.per_class()
        self.weighted = bool(np.ptp(weights))
        self.plain = (
            findings.unweighted_probabilities(estimate, X) if self.weighted else self.probabilities
        )
        self._confusion = findings.confusion(estimate)

    @property
    def class_rows(self) -> list[list[str]]:
        """Of very many classes, the commonest."""
        kept = np.sort(
            np.argsort(-self.scores["rows"].to_numpy(), kind="stable")[:_MOST_CLASSES_LISTED]
        )
        return [
            [
                self.labels[code],
                *(f"{count:,}" for count in (row.rows, row.missed, row.false_alarms)),
                *(percent(share, 1) for share in (row.recall, row.precision)),
            ]
            for code, row in zip(kept, self.scores.iloc[kept].itertuples(), strict=True)
        ]

    @property
    def matrix(self) -> list[list[int]]:
        """True classes × predicted ones; empty where it would be too large to read."""
        if len(self.classes) > _LARGEST_MATRIX:
            return []
        codes = range(len(self.classes))
        full = self._confusion.unstack(fill_value=0).reindex(codes, columns=codes, fill_value=0)
        return full.to_numpy().tolist()

    @property
    def commonest_mistakes(self) -> list[str]:
        wrong = [(pair, count) for pair, count in self._confusion.items() if pair[0] != pair[1]]
        return [
            f'"{self.labels[true]}" taken for "{self.labels[predicted]}" ({count:,})'
            for (true, predicted), count in wrong[:_CONFUSIONS_LISTED]
        ]

    @cached_property
    def trades(self) -> list[Trade]:
        """The most heavily weighted class first."""
        predictions = self.classes[self.plain.argmax(axis=1)]
        before, after = replace(self.estimate, predictions=predictions).per_class(), self.scores
        return [
            Trade(
                self.labels[code],
                self.weights[code],
                (before["missed"].iloc[code], after["missed"].iloc[code]),
                (before["false_alarms"].iloc[code], after["false_alarms"].iloc[code]),
            )
            for code in np.argsort(-self.weights, kind="stable")[:_MOST_CLASSES_LISTED]
        ]

    @property
    def trade_summary(self) -> str:
        trade = self.trades[0]
        (missed_before, missed), (alarms_before, alarms) = trade.missed, trade.false_alarms
        times = f"{number(trade.weight)} against {listed(self._other_weights(), 3)}"
        return (
            f'With "{trade.label}" weighted {times}, the model misses {missed:,} of its '
            f"{counted(self.scores['rows'].iloc[self.focus], 'row')} instead of {missed_before:,}. "
            f"The price is {counted(alarms, 'false alarm')} instead of {alarms_before:,}."
        )

    @property
    def costs(self) -> tuple[float, float]:
        """Each miss counted at its class's weight: without class weights, and with them."""
        costs = self.weights[self.codes]
        before, after = (
            costs @ (p.argmax(axis=1) != self.codes) for p in (self.plain, self.probabilities)
        )
        return before, after

    @property
    def focus(self) -> int:
        """The class that people look for: the most heavily weighted, or else the rarest."""
        return int(np.lexsort((self.scores["rows"], -self.weights))[0])

    @property
    def figures(self) -> list[tuple[Figure, str]]:
        present = np.unique(self.codes).tolist()
        return [self._roc(present), self._calibration()] if len(present) > 1 else []

    def _other_weights(self) -> list[str]:
        return [number(weight) for weight in np.unique(self.weights)[-2::-1]]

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
