"""Plots of a dated model along its time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from nearkin.arrays import Floats
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.render.parts import Gallery
from nearkin.render.style import (
    ACCENT,
    GRID,
    INK,
    add_legend,
    class_colour,
    label_axes,
    new_figure,
)
from nearkin.render.text import plot_text

_SIZE = 6.4, 3.6
_MOST_POINTS = 150


def time_gallery(estimate: Estimate, target: str) -> Gallery:
    """For an estimate by forward folds."""
    return Gallery("Over time", figures=[_forecasts(estimate, target)])


def _forecasts(estimate: Estimate, target: str) -> tuple[Figure, str]:
    assert estimate.time is not None
    outputs, guess = estimate.outputs, estimate.guess.predicted[0]
    lines, up = [outputs.truth, outputs.predicted[0], guess], target
    if estimate.classes is not None:
        lines, up = [x == estimate.focus for x in lines], estimate.labels[estimate.focus]
        up = f"Share of {up}"
        if estimate.probabilities is not None:
            lines[1] = estimate.probabilities[:, estimate.focus]
    ranks = np.unique(estimate.time, return_inverse=True)[1]
    points = pd.DataFrame(np.array([estimate.time, *lines], float).T)
    time, *means = points.groupby(ranks // (ranks.max() // _MOST_POINTS + 1)).mean().to_numpy().T
    figure, axes = new_figure(size=_SIZE)
    across = _along_time(axes, time, estimate.dated)
    looks = [("outcome", INK, "-"), ("forecast", ACCENT, "-")]
    looks += [(estimate.naive, class_colour(1), "--")] if estimate.naive else []
    for (label, colour, dashes), values in zip(looks, means, strict=False):
        axes.plot(across, values, color=colour, ls=dashes, lw=1.3, label=label)
    label_axes(axes, "Forecasts against outcomes", "", plot_text(up, 50))
    add_legend(figure, list(axes.lines))
    averaged = " Each point is the mean of its rows." * (len(time) < len(ranks))
    return figure, f"Each period is forecast from those before it, so the line leaps.{averaged}"


def _along_time(axes: Axes, time: Floats, dated: bool) -> np.ndarray:
    axes.grid(color=GRID)
    if not dated:
        axes.ticklabel_format(axis="x", useOffset=False)
        return time
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return time.astype("datetime64[s]")
