"""The three plots of `nearkin.basics`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from nearkin.arrays import Bools, Floats
from nearkin.errors import InputError
from nearkin.render.style import GRID, class_colour, class_handles, class_marker, handle, new_figure
from nearkin.render.text import printable

Array = NDArray[Any]


def draw_points(points: Array, targets: Array, right: Bools | None = None) -> Figure:
    """With `right`, each point's edge says whether it was predicted rightly."""
    if points.ndim != 2 or points.shape[1] < 2:
        raise InputError(f"The points have shape {points.shape}, but a plot needs two columns.")
    figure, axes = new_figure()
    edges, widths = np.full(len(points), "white"), np.full(len(points), 0.6)
    classes = np.unique(targets)
    handles = class_handles({i: f"class {printable(name, 20)}" for i, name in enumerate(classes)})
    if right is not None:
        # Red edges are also thicker, for readers who cannot tell them from green ones.
        edges, widths = np.where(right, "green", "red"), np.where(right, 1.2, 2.8)
        handles += [
            handle(label, marker="o", ms=8, mfc="none", mec=edge, mew=width)
            for edge, width, label in (("green", 1.2, "right"), ("red", 2.8, "wrong"))
        ]
    for index, label in enumerate(classes):
        rows = targets == label
        look: dict = {"color": class_colour(index), "marker": class_marker(index)}
        look |= {"edgecolors": edges[rows].tolist(), "linewidths": widths[rows].tolist()}
        axes.scatter(points[rows, 0], points[rows, 1], s=55, **look)
    axes.set(xlabel="first column", ylabel="second column")
    figure.legend(handles=handles, loc="outside right upper", frameon=False)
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
