"""A scorecard in words and tables: the parts that the terminal and the page both show."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from nearkin.evaluate.scorecard.figures import Figure
from nearkin.evaluate.scorecard.result import Scorecard
from nearkin.explain.trace import COVERAGE
from nearkin.render.parts import Callout, Facts, Part, TextTable
from nearkin.render.text import exact_number, fixed, number, percent, short_name

MOST_CLASSES_LISTED = 100
_LEAD_WITHOUT_MODEL = {"error": "Majority-class error", "rmse": "RMSE of the mean"}


def detail_tables(card: Scorecard, rows_meant: str = "") -> Iterator[Part]:
    """`rows_meant` ends the titles, where several scorecards are shown."""
    if card.classes is not None:
        yield _class_table(card, f"Each class{rows_meant}")
    if (thresholds := card.thresholds()) is not None and not thresholds.empty:
        yield _threshold_table(thresholds, card.labels[card.focus])
    if card.by_group is not None:
        yield card.by_group.table(rows_meant)


def figure_facts(card: Scorecard, title: str) -> Facts:
    lead, *others = card.figures.values()
    rival = f"{lead.label} of {card.naive}" if card.naive else _LEAD_WITHOUT_MODEL[lead.name]
    facts = [(lead.label, lead.text(), *_interval(lead)), (rival, lead.text(lead.no_model))]
    for figure in others:
        remarks = _interval(figure)
        if not math.isnan(figure.no_model):
            remarks.append(f"{figure.text(figure.no_model)} with no model")
        facts.append((figure.label, figure.text(), *filter(None, ["; ".join(remarks)])))
    return Facts(title, facts, cards=True)


def verdict(card: Scorecard) -> Iterator[Callout]:
    yield from _usefulness(card)
    if card.threshold is not None:
        label, flagged = card.labels[card.focus], (card.outputs.predicted[0] == card.focus).mean()
        text = f"That flags {percent(flagged, 1)} of the rows, and the figures judge that decision."
        title = f'It predicts "{label}" from a probability of {card.threshold:g}.'
        yield Callout(title, text, warning=False)
    coverage = card.figures.get("coverage")
    if coverage is not None and coverage.interval[1] < COVERAGE:
        kind = "intervals" if card.classes is None else "sets"
        text = (
            f"Those meant for {percent(COVERAGE)} held the truth for {coverage.text()} of "
            "these rows. Ask for a higher coverage or, if they differ from the training rows, "
            "refit with rows like them."
        )
        yield Callout(f"Its {kind} are too narrow here.", text)


def _usefulness(card: Scorecard) -> Iterator[Callout]:
    figures, rival = card.figures, f"repeating {card.naive}" if card.naive else "guessing"
    if not card.useful:
        verdict = "not clearly better"
        text = "Each interval that counts reaches the figure that you get without a model."
        if all(figure.loses_to_no_model for figure in card.deciding):
            verdict, text = "clearly worse", "On these rows you would do better without it."
        yield Callout(f"The model is {verdict} than {rival}.", text)
        return
    text = f"It is clearly better than {rival}."
    if card.judged_by_ranking:
        cause = "Classes have weights" if card.weighted else "The classes are uneven"
        cause = cause if card.threshold is None else "It has a threshold"
        text = f"{cause}, so it is judged by its ranking and its log loss, more than by its error."
    yield Callout("The model is useful.", text, warning=False)
    if card.uneven and figures["log_loss"].interval[0] > figures["log_loss"].no_model:
        text = "Its log loss is worse than with no model: use them to rank rows, and not as odds."
        yield Callout("Its probabilities are not to be trusted.", text)


def headline(card: Scorecard, target: str, rows: str) -> str:
    """One sentence on how the model does on `rows`."""
    start, figures = f'The model of "{target}"', card.figures
    if card.classes is None:
        median, rmse = figures["median_ae"].text(), figures["rmse"].text()
        return f"{start} has a median error of {median} and an RMSE of {rmse} on {rows}."
    if card.weighted or card.threshold is not None:
        recall = percent(card.per_class()["recall"].iloc[card.focus])
        start += f' finds {recall} of "{card.labels[card.focus]}", and'
    elif card.uneven and len(card.classes) == 2:
        area = figures["roc_auc"].text()
        return f'{start} ranks "{card.labels[card.focus]}" with a ROC AUC of {area} on {rows}.'
    return f"{start} is wrong on {card.lead.text()} of {rows}."


def _interval(figure: Figure) -> list[str]:
    low, high = figure.interval
    return [] if math.isnan(low) else [f"95% interval {figure.text(low)} to {figure.text(high)}"]


def _threshold_table(table: pd.DataFrame, label: str) -> TextTable:
    rows = [
        [exact_number(threshold), *(percent(share, 1) for share in shares), fixed(lift, 1)]
        for threshold, *shares, lift in table.itertuples()
    ]
    return TextTable(
        f'Flagging "{label}" from a probability, as --threshold does',
        ["Threshold", "Flagged", "Precision", "Recall", "Lift"],
        rows,
        page_note="Lift is the precision over the class's share of all rows.",
    )


def _class_table(card: Scorecard, title: str) -> TextTable:
    scores = card.per_class()
    kept = np.sort(np.argsort(-scores["rows"].to_numpy(), kind="stable")[:MOST_CLASSES_LISTED])
    rows = [
        [short_name(label), number(count), precision, recall, number(missed), number(alarms), *held]
        for label, count, missed, alarms, *rates in scores.iloc[kept].itertuples()
        for precision, recall, *held in [[percent(rate, 1) for rate in rates]]
    ]
    return TextTable(
        title,
        ["Class", "Rows", "Precision", "Recall", "Missed", "False alarms"]
        + [f"In {percent(COVERAGE)} sets"] * ("coverage" in scores),
        rows,
        f"The {len(kept)} commonest of {len(scores):,} classes." * (len(kept) < len(scores)),
        "Precision is the share of the rows given a class that belong to it. Recall is the share "
        "of a class's rows that were found.",
        open_rows=20,
    )
