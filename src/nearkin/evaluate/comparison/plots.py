"""Plots of a comparison of models."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nearkin.errors import InputError, check_choice
from nearkin.evaluate.comparison.standings import Standings
from nearkin.render import style
from nearkin.render.text import plot_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_ROC_PANELS = 60


def plot_lines(result: Standings) -> "Figure":
    """Each model's score on each table, the tables in order of the baseline's."""
    metrics = result.datasets["metric"]
    width = float(np.clip(4 + 0.22 * len(metrics), 7.5, 18))
    figure, panels = style.new_figure(metrics.nunique(), size=(width, 4.6 * metrics.nunique()))
    for metric, axes in zip(metrics.unique(), np.ravel(panels), strict=True):
        means = result.means()[metrics == metric]
        means = means.iloc[np.argsort(means[result.baseline].to_numpy(), kind="stable")]
        if metric == "rmse" and len(means) > 1:
            # Each table has units of its own.
            means, metric = means.div(means[result.baseline], axis=0), "rmse over the baseline's"
        _draw_lines(axes, means, np.arange(len(means)))
        names = [plot_text(name, 24) for name in means.index]
        axes.set_xticks(range(len(means)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_ylabel(plot_text(metric))
    _legend(figure)
    return figure


def plot_curves(curves: pd.DataFrame, label: str) -> "Figure":
    """A line for each column, against a numeric index."""
    figure, axes = style.new_figure(size=(8, 4.4))
    _draw_lines(axes, curves, curves.index.to_numpy())
    axes.set(xlabel=plot_text(curves.index.name), ylabel=label, xticks=curves.index)
    _legend(figure)
    return figure


def _draw_lines(axes: "Axes", values: pd.DataFrame, positions: np.ndarray) -> None:
    for i, (name, column) in enumerate(values.items()):
        axes.plot(positions, column.to_numpy(), **_pen(i, name), linewidth=1.2, markersize=4.5)
    axes.grid(axis="y", color=style.GRID)


def plot_wins(result: Standings) -> "Figure":
    """How often each model beat each other one, and how often it beat them all."""
    counts = np.column_stack([result.head_to_head(), result.wins()])
    n_models, n_tables = len(result.models), len(result.datasets)
    side = 0.5 * n_models
    figure, axes = style.new_figure(size=(side + 3.6, side + 2.2))
    image = axes.imshow(counts, cmap="Blues", vmin=0, vmax=n_tables)
    for (row, column), count in np.ndenumerate(counts):
        if not np.isnan(count):
            colour = "white" if count > 0.6 * n_tables else style.INK
            text = f"{round(count, 1):g}"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    names = [plot_text(name, 28) for name in result.models]
    axes.set_yticks(range(n_models), names)
    axes.set_xticks(
        range(n_models + 1), [*names, "all others"], rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.axvline(n_models - 0.5, color=style.INK, linewidth=1)
    axes.set(ylabel="this model", xlabel="beat this one")
    figure.colorbar(image, ax=axes, shrink=0.8, label=f"tables, of {n_tables}")
    return figure


def plot_ranks(result: Standings) -> "Figure":
    ranks = result.mean_ranks().sort_values()
    figure, axes = style.new_figure(size=(7, 1.1 + 0.32 * len(ranks)))
    axes.plot(ranks.to_numpy(), range(len(ranks)), "o", color=style.ACCENT)
    for row, rank in enumerate(ranks):
        text, place = ("failed", 1) if np.isnan(rank) else (f"{rank:.2f}", rank)
        axes.annotate(text, (place, row), (7, 2), textcoords="offset points", fontsize=9)
    axes.set_yticks(range(len(ranks)), [plot_text(name) for name in ranks.index])
    axes.set(xlim=(0.8, len(ranks) + 0.5), ylim=(len(ranks) - 0.4, -0.7))
    axes.set_xlabel("mean rank (1 is best)")
    axes.grid(axis="y", color=style.GRID)
    return figure


def plot_roc(result: Standings, datasets: Sequence[str] | None = None) -> "Figure":
    """Each model's ROC curve, averaged over the folds: a panel for each table."""
    available = list(dict.fromkeys(dataset for dataset, _ in result.curves))
    if not available:
        raise InputError("ROC curves need classes, models that score them, and details=True.")
    names = available[:_MOST_ROC_PANELS] if datasets is None else list(datasets)
    n_columns = min(len(names), 4)
    n_rows, side = math.ceil(len(names) / n_columns), 4.4 if n_columns < 3 else 2.3
    size = (side * n_columns + 2, max(side * n_rows + 0.4, 0.25 * len(result.models)))
    figure, panels = style.new_figure(n_rows, n_columns, size=size, sharex=True, sharey=True)
    for axes in np.ravel(panels)[len(names) :]:
        axes.set_visible(False)
    for name, axes in zip(names, np.ravel(panels), strict=False):
        check_choice("dataset", name, available)
        _draw_roc(axes, result, name)
    figure.supxlabel("false positive rate", fontsize=10)
    figure.supylabel("true positive rate", fontsize=10)
    _legend(figure)
    return figure


def _draw_roc(axes: "Axes", result: Standings, dataset: str) -> None:
    axes.plot([0, 1], [0, 1], color=style.GRID, linestyle="--")
    for i, model in enumerate(result.models):
        if (curve := result.curves.get((dataset, model))) is not None:
            rates = np.linspace(0, 1, len(curve))
            marks: dict[str, Any] = {"markevery": (3 + 3 * i % 25, 25), "markersize": 4}
            axes.plot([0, *rates], [0, *curve], **_pen(i, model), **marks, linewidth=1.2)
    axes.set_title(plot_text(dataset, 26), fontsize=10)


def _pen(index: int, name: object) -> dict[str, Any]:
    colour, marker = style.class_colour(index), style.class_marker(index)
    return {"color": colour, "marker": marker, "label": plot_text(name, 30)}


def _legend(figure: "Figure") -> None:
    """One entry for each model, however many panels draw it."""
    drawn = (line for axes in figure.axes for line in axes.get_legend_handles_labels()[0])
    lines = {line.get_label(): line for line in drawn}
    figure.legend(handles=[*lines.values()], loc="outside right upper", frameon=False, fontsize=9)
