"""The spaces of an ikNN side by side, for one row or for the whole model."""

from collections.abc import Mapping, Sequence
from itertools import chain
from numbers import Real
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nearkin.arrays import Floats
from nearkin.core.indexes import Queries
from nearkin.errors import InputError, check_whole, is_whole, notify
from nearkin.estimators.iknn.panels import FittedSpaces, Panel, panels
from nearkin.estimators.iknn.plots.panel import add_key, draw_panel
from nearkin.render.style import INK, handle, new_figure
from nearkin.render.text import counted, listed, number, percent, plot_text

_MOST_PANELS = 24
_PANEL_INCHES = 4.2, 3.9
_LETTERS_AN_INCH = 15


def graph_spaces(
    model: FittedSpaces, row: Any, row_idx: Any, true_class: Any, count: int
) -> Figure:
    """The `count` heaviest spaces (-1 for all that fit), with a row as users give it."""
    check_whole("num_spaces_shown", count, also=[-1])
    if row is None:
        if row_idx is not None or true_class is not None:
            notify("No row was given, so the whole model is drawn. Pass one, such as X.iloc[3].")
        cells, title = None, _summary(model)
    else:
        given = model.schema_.cells(_as_table(row, model.schema_.names), type(model).__name__)
        if len(given) != 1:
            raise InputError(f"row holds {len(given):,} rows. Give one, such as X.iloc[3].")
        name = None if row_idx is None else f"Row {row_idx}"
        cells, title = given[0], _outcome(model, given[0], name, _truth(model, true_class))
    shown = panels(model, cells, _MOST_PANELS if count == -1 else count)
    if not shown[0].axes:
        raise InputError("No column varies in the training rows, so there is no space to draw.")
    n_columns = {1: 1, 2: 2, 4: 2}.get(len(shown), 3 if len(shown) <= 9 else 4)
    n_rows = -(-len(shown) // n_columns)
    width = max(_PANEL_INCHES[0] * n_columns, 6.4)
    figure, grid = new_figure(n_rows, n_columns, size=(width, 1))
    places = list(np.ravel(grid))
    for spare in places[len(shown) :]:
        spare.remove()
    liberties = list(map(draw_panel, places, shown, map(_standing, shown)))

    heading = fill(title, int(width * _LETTERS_AN_INCH * 0.65), break_on_hyphens=False)
    figure.suptitle(heading, fontsize=12, color=INK, fontweight="bold")
    figure.set_figheight(_PANEL_INCHES[1] * n_rows + 0.7 + 0.2 * heading.count("\n"))
    notes = dict.fromkeys(chain(_notes(model, shown), *liberties))
    note = fill(" ".join(notes), int(width * _LETTERS_AN_INCH))
    ring = handle("its neighbours", marker="o", ms=8, mfc="none", mec=INK)
    target = model.row_names_.target_name or "target"
    add_key(places[: len(shown)], shown[0], target, [ring] * (cells is not None), note)
    return figure


def _as_table(row: Any, names: list[str]) -> Any:
    if isinstance(row, Mapping):
        row = pd.Series(row, dtype=object)
    if isinstance(row, pd.Series) and not set(names).isdisjoint(map(str, row.index)):
        return row.to_frame().T
    if hasattr(row, "columns") or np.ndim(row) > 1:
        return row
    return np.array(row, dtype=object).reshape(1, -1)


def _truth(model: FittedSpaces, given: Any) -> Any:
    """The class that has this value or, failing that, this index."""
    if given is None:
        return None
    if not hasattr(model, "classes_"):
        if not isinstance(given, Real):
            raise InputError(f"true_class={given!r} is not valid. Give the row's true number.")
        return float(given)
    classes = model.classes_.tolist()
    if np.ndim(given) == 0 and given in classes:
        return classes[classes.index(given)]
    if is_whole(given, at_least=0) and given < len(classes):
        return classes[given]
    raise InputError(
        f"true_class={given!r} is neither a class nor the index of one. "
        f"The classes are {listed([repr(label) for label in classes], 12)}."
    )


def _standing(panel: Panel) -> str:
    measure = "R²" if panel.classes is None else "macro F1"
    return f"weight {percent(panel.space.weight)}, {measure} alone {panel.space.score:.2f}"


def _summary(model: FittedSpaces) -> str:
    used, tested = counted(len(model.spaces_), "space"), model.n_spaces_tested_
    return f"The model uses {used} of {tested:,} tested, with k = {model.members_[0].k}"


def _outcome(model: FittedSpaces, cells: Floats, name: str | None, truth: Any) -> str:
    values = model.ensemble_.predict(Queries(cells[None, :]), model.n_jobs)[0]
    start = f"{plot_text(name or 'This row')}: predicted"
    if (policy := model.training_rows().policy) is None:
        text = f"{start} {number(values[0])}"
        if truth is None:
            return text
        return f"{text}; the true value is {number(truth)}, off by {number(abs(values[0] - truth))}"
    predicted = model.classes_[chosen := policy.choose(values)]
    text = f"{start} {plot_text(predicted)} ({percent(values[chosen])})"
    if truth is None:
        return text
    if truth == predicted:
        return f"{text}, which is correct"
    return f"{text}, which is wrong: the true class is {plot_text(truth)}"


def _notes(model: FittedSpaces, shown: Sequence[Panel]) -> list[str]:
    first, weights = shown[0], model.class_weights_
    share = percent(sum(panel.space.weight for panel in shown))
    notes = {
        "Shading is the space's prediction.": first.classes is None,
        "Shading is the winning class, deeper where it is purer.": first.classes is not None,
        f"Showing {len(shown)} of {len(model.spaces_):,} spaces, with {share} of the weight.": (
            len(shown) < len(model.spaces_)
        ),
        f"A sample of {len(first.rows):,} of {len(first.targets):,} rows is drawn.": (
            len(first.rows) < len(first.targets)
        ),
        "Class weights apply after the spaces have voted.": weights is not None and np.ptp(weights),
        "Every cell of the row is missing, so all training rows count alike.": (
            first.query is not None and np.isnan(first.query.cells).all()
        ),
    }
    return [note for note, applies in notes.items() if applies]
