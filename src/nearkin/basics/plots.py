"""The three plots of `nearkin.basics`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from nearkin.arrays import Bools, Floats
from nearkin.errors import InputError
from nearkin.render.style import GRID, class_colour, class_marker, new_figure
from nearkin.render.text import plot_text

Array = NDArray[Any]


def draw_points(points: Array, targets: Array) -> Figure:
    figure, axes = new_figure()
    figure.legend(handles=_scatter(axes, points, targets), loc="outside right upper", frameon=False)
    return figure


def draw_verdicts(points: Array, targets: Array, right: Bools, k: int) -> Figure:
    figure, axes = new_figure()
    # Red edges are also thicker, for readers who cannot tell them from green ones.
    edges, widths = np.where(right, "green", "red"), np.where(right, 1.2, 2.8)
    handles = _scatter(axes, points, targets, edges, widths)
    handles += [
        Line2D([], [], ls="", marker="o", ms=8, mfc="none", mec=edge, mew=width, label=label)
        for edge, width, label in (("green", 1.2, "right"), ("red", 2.8, "wrong"))
    ]
    figure.legend(handles=handles, loc="outside right upper", frameon=False)
    axes.set_title(f"k = {k}: {right.sum():,} of {len(right):,} right", loc="left")
    return figure


def draw_accuracies(plain: Floats, weighted: Floats) -> Figure:
    figure, axes = new_figure()
    ks = np.arange(1, len(plain) + 1)
    axes.plot(ks, plain, color=class_colour(0), label="plain vote")
    axes.plot(ks, weighted, color=class_colour(1), linestyle="--", label="weighted by 1/d")
    axes.set(xlabel="k", ylabel="leave-one-out accuracy", ylim=(-0.02, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", color=GRID)
    axes.legend(frameon=False)
    return figure


def _scatter(
    axes: Axes,
    points: Array,
    targets: Array,
    edges: Array | None = None,
    widths: Floats | None = None,
) -> list[Line2D]:
    """Draw the points class by class, and return the classes' legend entries."""
    if points.ndim != 2 or points.shape[1] < 2:
        raise InputError(f"The points have shape {points.shape}, but a plot needs two columns.")
    handles = []
    for index, label in enumerate(np.unique(targets)):
        rows = targets == label
        colour, marker = class_colour(index), class_marker(index)
        axes.scatter(
            points[rows, 0],
            points[rows, 1],
            s=55,
            color=colour,
            marker=marker,
            edgecolors="white" if edges is None else edges[rows].tolist(),
            linewidths=0.6 if widths is None else widths[rows].tolist(),
        )
        name = f"class {plot_text(label, 20)}"
        handles.append(Line2D([], [], ls="", marker=marker, color=colour, label=name))
    axes.set(xlabel="first column", ylabel="second column")
    return handles
