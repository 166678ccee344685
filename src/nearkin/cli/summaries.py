"""What `fit` read, made and measured, as text."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING, Any

from nearkin.render.terminal import format_facts, format_table
from nearkin.render.text import number, percent, printable

if TYPE_CHECKING:
    from nearkin.evaluate.estimate.estimating import Estimate
    from nearkin.io.training import TrainingTable

MAX_CLASS_NAME = 60
MAX_RELEVANT_COLUMNS = 5


def format_reading(source: object, training: "TrainingTable") -> str:
    return f"Read {printable(source)}\n{_format_wrapped(training.describe())}"


def format_model(model: Any) -> str:
    """The estimator, and what it chose for itself."""
    facts = []
    if len(model.members_) > 1:
        facts.append(("Members", f"{len(model.members_):,}"))
    elif hasattr(model, "n_neighbors_"):
        facts.append(("Neighbours", f"{model.n_neighbors_:,}"))
    relevance = getattr(model, "column_relevance_", {})
    ranked = sorted(filter(relevance.get, relevance), key=lambda name: -relevance[name])
    if ranked:
        shares = (f"{name} ({percent(relevance[name])})" for name in ranked[:MAX_RELEVANT_COLUMNS])
        facts.append(("Leans most on", ", ".join(shares)))
    return f"Fitted {printable(' '.join(repr(model).split()))}\n{_format_wrapped(facts)}".rstrip()


def _format_wrapped(facts: list[tuple[str, str]]) -> str:
    """Fit long values to a terminal. In a file or a pipe, each fact stays on one line."""
    if not facts or not sys.stdout.isatty():
        return format_facts(facts)
    width = max(shutil.get_terminal_size().columns - max(len(label) for label, _ in facts) - 4, 20)
    return format_facts(
        ("" if number else label, line)
        for label, text in facts
        for number, line in enumerate(textwrap.wrap(printable(text), width))
    )


def format_estimate(estimate: "Estimate") -> str:
    parts = [f"Estimated by {estimate.method}"]
    if estimate.classes is None:
        parts += [_format_rmse(estimate)]
    else:
        parts += [_format_error(estimate), "", _format_classes(estimate)]
    if estimate.sampled:
        parts += ["", "  The model itself learns from all the rows, so it is likely to do better."]
    return "\n".join(parts)


def _format_rmse(estimate: "Estimate") -> str:
    low, high = map(number, estimate.interval)
    return format_facts(
        [
            ("RMSE", f"{number(estimate.score)} (95% interval {low} to {high})"),
            ("RMSE of the mean", number(estimate.baseline)),
            ("R²", f"{estimate.r2:.3f}" if estimate.baseline else "n/a"),
        ]
    )


def _format_error(estimate: "Estimate") -> str:
    low, high = (percent(share, 1) for share in estimate.interval)
    return format_facts(
        [
            ("Error", f"{percent(estimate.score, 1)} (95% interval {low} to {high})"),
            ("Majority-class error", percent(estimate.baseline, 1)),
        ]
    )


def _format_classes(estimate: "Estimate") -> str:
    header = ["Class", "Rows", "Precision", "Recall", "Missed", "False alarms"]
    rows = [
        [
            printable(row.Index, MAX_CLASS_NAME),
            f"{row.rows:,}",
            percent(row.precision, 1),
            percent(row.recall, 1),
            f"{row.missed:,}",
            f"{row.false_alarms:,}",
        ]
        for row in estimate.per_class().itertuples()
    ]
    return format_table([header, *rows])
