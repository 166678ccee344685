"""What would have turned a decision, as users get it."""

from nearkin.explain.cases import row_name
from nearkin.explain.changes import MOST_CHANGES
from nearkin.explain.wording import Wording
from nearkin.render.parts import Note, Part, TextTable
from nearkin.render.text import listed, percent


def changes_parts(wording: Wording) -> list[Part]:
    trace, training, writer = wording.explanation, wording.training, wording.writer
    if training.policy is None or len(trace.values) < 2:
        return []
    if not len((changes := trace.turning).columns):
        return [Note("", [no_changes(wording)], muted=True)]
    rows = [
        [
            wording.column_name(j),
            writer.query(j, 32),
            writer.cell(j, training.examples.cells[row, j], 32),
            f"{row_name(training.names, row)} ({wording.label(training.examples.targets[row])})",
        ]
        for j, row in zip(changes.columns.tolist(), changes.rows.tolist(), strict=True)
    ]
    outcome = wording.quoted(int(training.policy.choose(changes.values)))
    before, after = trace.values[trace.subject], changes.values[trace.subject]
    # The least change only just crosses the line, and must not be rounded onto it.
    decimals = 3 if abs(after - (trace.threshold or 0.5)) < 5e-4 else 1
    note = (
        f"With {'this change' if len(rows) == 1 else 'these changes together'}, the model predicts "
        f"{outcome}: the probability of {wording.quoted(trace.subject)} goes from "
        f"{percent(before, 1)} to {percent(after, decimals)}.{_left_alone(wording)}"
    )
    header = ["Column", "This row", "Changed to", "As in"]
    return [TextTable("What would have changed it", header, rows, note, figures=())]


def no_changes(wording: Wording) -> str:
    return (
        f"No change of up to {MOST_CHANGES} columns, to the values of rows with another outcome, "
        f"was found to turn the decision.{_left_alone(wording)}"
    )


def _left_alone(wording: Wording) -> str:
    names = [wording.column_name(j) for j in wording.explanation.turning.fixed]
    return f" Held fixed: {listed(names)}." if names else ""
