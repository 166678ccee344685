"""An explanation for programs: in frames, and in JSON's own types."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nearkin.explain.cases import row_name
from nearkin.explain.cautions import cautions
from nearkin.explain.trace import COVERAGE, Trace
from nearkin.explain.wording import Wording

_COHORT = ["column", "trait", "share", "overall", "shared", "low", "high", "values", "word"]


def reasons_frame(trace: Trace) -> pd.DataFrame:
    found, columns = trace.column_reasons, trace.training.schema.used
    order = found.main_columns(len(columns))[0].tolist()
    table = {
        "column": [columns[j].name for j in order],
        "value": pd.Series(map(trace.given, order), dtype=object),
        "contribution": found.contributions[0, order],
    }
    return pd.DataFrame(table)


def changes_frame(trace: Trace) -> pd.DataFrame:
    training, changes, rows = trace.training, trace.turning, []
    for j, row in zip(changes.columns.tolist(), changes.rows.tolist(), strict=True):
        column = training.schema.used[j]
        (to,) = column.contents_at(training.examples.cells[[row], j])
        donor = training.names.positions[row], row_name(training.names, row)
        rows.append([column.name, trace.given(j), to, *donor])
    header = ["column", "from", "to", "row", "name"]
    return pd.DataFrame(rows, columns=header, dtype=object).astype({"row": int})


def cohort_frame(wording: Wording) -> pd.DataFrame:
    rows = []
    for trait in wording.traits:
        column, value = wording.columns[trait.column], partial(wording.training.value, trait.column)
        ends = [value(end) for end in trait.ends] or [None, None]
        values = [value(cell) for cell in trait.cells] or None
        figures = trait.share, trait.overall, trait.shared
        rows.append([column.name, wording.trait_text(trait), *figures, *ends, values, trait.word])
    kinds = {"share": float, "overall": float, "shared": bool}
    return pd.DataFrame(rows, columns=_COHORT, dtype=object).astype(kinds)


def as_record(wording: Wording, n: int | None) -> dict[str, Any]:
    trace, training, classes = wording.explanation, wording.training, wording.classes
    rows = wording.voters[: None if training.n_comparables else n]
    names, weights, owed = training.names, trace.weights_of(rows), trace.outcome_without(rows)
    labels, eligible = training.labels(rows), trace.eligible(rows)
    columns = [(j, wording.columns[j]) for j in training.column_order.tolist()]
    voters = [
        {
            "row": names.positions[row],
            "row_number": None if names.numbers is None else names.numbers[row],
            "id": None if names.ids is None else names.ids[row],
            "weight": weights[at],
            "label": labels[at],
            "adjustment": changes.sum(),
            "adjustments": {column.name: changes[j] for j, column in columns if changes[j]},
            "eligible": eligible[at],
            "values": {
                c.name: training.value(j, training.examples.cells[row, j]) for j, c in columns
            },
        }
        for at, (row, changes) in enumerate(
            zip(rows, trace.adjustments_by_column(rows), strict=True)
        )
    ]
    low, high = trace.interval or (None, None)
    record = {
        "name": trace.query.name,
        "target": names.target_name,
        "prediction": trace.prediction,
        "probabilities": None if classes is None else dict(zip(classes, trace.values, strict=True)),
        "threshold": trace.threshold,
        "interval": trace.interval and {"low": low, "high": high, "coverage": COVERAGE},
        "summary": f"{wording.verdict} {wording.grounds}",
        "unfamiliar": trace.unfamiliar,
        "cautions": [f"{caution.title} {caution.text}" for caution in cautions(wording)],
        "reasons_for": None if classes is None else classes[trace.subject],
        "baseline": trace.baseline,
        "reasons": reasons_frame(trace).to_dict("records"),
        "changes": None if classes is None else changes_frame(trace).to_dict("records"),
        "cohort": cohort_frame(wording).to_dict("records"),
        "n_voters": len(wording.voters),
        "voters": voters,
        "rest": {
            "weight": max(1 - weights.sum(), 0.0),
            "part": owed[0] if classes is None else dict(zip(classes, owed, strict=True)),
        },
    }
    return plain(record)


def plain(value: Any) -> Any:
    """In JSON's own types."""
    if isinstance(value, dict):
        return {str(plain(key)): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(each) for each in value]
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timestamp | np.datetime64):
        return pd.Timestamp(value).isoformat()
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and math.isinf(value):
        return None
    return value if isinstance(value, str | int | float) else str(value)
