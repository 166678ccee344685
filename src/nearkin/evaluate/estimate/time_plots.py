"""Plots of a dated model along its time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from nearkin.arrays import Floats
from nearkin.estimators.fitted import FittedModel
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.render import style
from nearkin.render.parts import Gallery
from nearkin.render.text import plot_text
from nearkin.tables.wild import period

_SIZE = 4.4, 3.8
_MOST_POINTS = 150


def time_gallery(model: FittedModel, estimate: Estimate, target: str) -> Gallery:
    """For an estimate by forward folds."""
    figures = [_forecasts(estimate, target)]
    if (trend := getattr(model, "trend_", None)) is not None:
        figures.append(_index(model, trend, target))
    return Gallery("Over time", figures=figures)


def _index(model: FittedModel, trend: pd.Series, target: str) -> tuple[Figure, str]:
    """Through the training period, and a quarter of its length beyond."""
    column = next(each for each in model.schema_.used if each.name == trend.index.name)
    knots = column.cells(trend.index.to_series())
    first, last = period(model.ensemble_.examples.cells[:, model.schema_.used.index(column)])
    figure, axes = style.new_figure(size=_SIZE)
    spans = ("in training", "-", first, last), ("continued", "--", last, last + (last - first) / 4)
    for label, dashes, start, end in spans:
        time = np.linspace(start, end, _MOST_POINTS)
        across = _along_time(axes, time, column.kind == "date")
        axes.plot(across, np.interp(time, knots, trend), color=style.ACCENT, ls=dashes, label=label)
    up = f"{plot_text(target, 24)}, {'over' if trend.name == 'factor' else 'less'} its latest level"
    style.label_axes(axes, "The trend", "", up)
    style.add_legend(figure, list(axes.lines))
    return figure, (
        "Each voter's target is moved along this index, from its own date to the query's. "
        "Where there are several series, each may depart from it."
    )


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
    figure, axes = style.new_figure(size=_SIZE)
    across = _along_time(axes, time, estimate.dated)
    looks = [("outcome", style.INK, "-"), ("forecast", style.ACCENT, "-")]
    looks += [(estimate.naive, style.class_colour(1), "--")] if estimate.naive else []
    for (label, colour, dashes), values in zip(looks, means, strict=False):
        axes.plot(across, values, color=colour, ls=dashes, lw=1.3, label=label)
    style.label_axes(axes, "Forecasts against outcomes", "", plot_text(up, 50))
    style.add_legend(figure, list(axes.lines))
    averaged = " Each point is the mean of its rows." * (len(time) < len(ranks))
    return figure, f"Each period is forecast from those before it, so the line leaps.{averaged}"


def _along_time(axes: Axes, time: Floats, dated: bool) -> np.ndarray:
    axes.grid(color=style.GRID)
    if not dated:
        axes.ticklabel_format(axis="x", useOffset=False)
        return time
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return time.astype("datetime64[s]")
