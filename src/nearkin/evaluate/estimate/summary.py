"""What `fit` made and measured: the parts that the terminal and the report both show."""

from typing import Any

import numpy as np

from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.render.document import Part
from nearkin.render.parts import Callout, Facts, TextTable
from nearkin.render.text import LONGEST_NAME, fixed, number, percent, printable

MOST_CLASSES_LISTED = 100
_NAMED_COLUMNS = 5


def model_facts(model: Any) -> Facts:
    """The estimator, and what it chose for itself."""
    facts = []
    if len(model.members_) > 1:
        facts.append(("Members", number(len(model.members_))))
    elif hasattr(model, "n_neighbors_"):
        facts.append(("Neighbours", number(model.n_neighbors_)))
    if hasattr(model, "view_weights_"):
        ranked = ranked_relevance(model)[:_NAMED_COLUMNS]
        if shares := [f"{name} ({percent(share)})" for name, share in ranked if share]:
            facts.append(("Leans most on", ", ".join(shares)))
    return Facts(f"Fitted {printable(' '.join(repr(model).split()))}", facts)


def ranked_relevance(model: Any) -> list[tuple[str, float]]:
    return sorted(model._training_rows().relevance.items(), key=lambda entry: -entry[1])


def score_text(estimate: Estimate, value: float) -> str:
    return number(value) if estimate.classes is None else percent(value, 1)


def estimate_parts(estimate: Estimate) -> list[Part]:
    score, low, high, baseline = (
        score_text(estimate, value)
        for value in (estimate.score, *estimate.interval, estimate.baseline)
    )
    title, interval = f"Estimated by {estimate.method}", f"95% interval {low} to {high}"
    parts: list[Part]
    if estimate.classes is None:
        r2 = "R²", fixed(estimate.r2, 3), "1 is perfect, 0 is no better than the mean"
        facts = [("RMSE", score, interval), ("RMSE of the mean", baseline), r2]
        parts = [Facts(title, facts, cards=True)]
    else:
        recall = percent(estimate.per_class()["recall"].mean(), 1)
        balanced = "Balanced accuracy", recall, "the share found of each class, averaged"
        facts = [("Error", score, interval), ("Majority-class error", baseline), balanced]
        parts = [Facts(title, facts, cards=True), _class_table(estimate)]
    if estimate.sampled:
        text = "The model itself learns from all the rows, so it is likely to do better."
        parts.append(Callout("", text, warning=False))
    return parts


def _class_table(estimate: Estimate) -> TextTable:
    scores = estimate.per_class()
    kept = np.sort(np.argsort(-scores["rows"].to_numpy(), kind="stable")[:MOST_CLASSES_LISTED])
    rows = [
        [printable(label, LONGEST_NAME), number(count), *shares, number(missed), number(alarms)]
        for label, count, missed, alarms, precision, recall in scores.iloc[kept].itertuples()
        for shares in [(percent(precision, 1), percent(recall, 1))]
    ]
    return TextTable(
        "",
        ["Class", "Rows", "Precision", "Recall", "Missed", "False alarms"],
        rows,
        f"The {len(kept)} commonest of {len(scores):,} classes." * (len(kept) < len(scores)),
        "Precision is the share of the rows given a class that belong to it. Recall is the share "
        "of a class's rows that were found.",
        open_rows=20,
    )
