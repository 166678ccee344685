"""Pictures of one explanation."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.distance import cdist

from nearkin.arrays import Floats
from nearkin.explain.cases import weight_text
from nearkin.explain.places import kilometres_text
from nearkin.explain.waterfall import START, Waterfall
from nearkin.explain.wording import Wording
from nearkin.render import style
from nearkin.render.parts import Gallery
from nearkin.render.text import percent, plot_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BACKDROP_ROWS, _MOST_MARKS = 3000, 30
_BINS = 24
_TITLE_LETTERS = 100


def plot_explanation(wording: Wording) -> "Figure":
    pictured = wording.own_spaces or wording.places or wording.classes is None
    count, width = (3, 14.5) if pictured else (2, 10.5)
    figure, (left, middle, *right) = style.new_figure(1, count, size=(width, 4.6))
    lines = [plot_text(line, None) for line in textwrap.wrap(wording.verdict, _TITLE_LETTERS)]
    figure.suptitle("\n".join(lines), fontsize=12, fontweight="bold", color=style.INK)
    _draw_steps(left, wording, Waterfall(wording))
    _draw_weights(middle, wording)
    if wording.own_spaces:
        cells = wording.explanation.query.cells
        wording.own_spaces.draw_heaviest_space(right[0], cells, wording.label_heading)
    elif pictured:
        (_draw_map if wording.places else _draw_targets)(right[0], wording)
    return figure


def map_gallery(wording: Wording) -> Gallery:
    figure, axes = style.new_figure(size=(5.0, 2.8))
    _draw_map(axes, wording)
    caption = "The star is this row. The dots are other training rows."
    return Gallery("Where they are", figures=[(figure, caption)])


def _draw_map(axes: "Axes", wording: Wording) -> None:
    """The training rows draw the streets and shores, so no tiles need be fetched."""
    places, cases = wording.places, wording.listed
    assert places is not None
    points = places.offsets(np.array([case.cells for case in cases]))
    corners = np.vstack([points, [0, 0]])
    low, high = np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)
    shape = np.array([1.8, 1])
    middle, reach = (low + high) / 2, shape * max(0.7 * ((high - low) / shape).max(), 0.1)
    others = places.offsets(wording.training.examples.cells)
    others = others[(np.abs(others - middle) <= reach).all(axis=1)]
    # As pixels, the backdrop gives a page no coordinates of rows that it does not list.
    backdrop = others[:: len(others) // _BACKDROP_ROWS + 1].T
    axes.scatter(backdrop[0], backdrop[1], s=6, color="#b4bcc6", linewidths=0, rasterized=True)
    look: dict = {"ha": "center", "va": "center_baseline", "size": 8, "weight": "bold"}
    taken = [np.zeros(2)]
    for case, point in zip(cases[:_MOST_MARKS], points, strict=False):
        if np.isfinite(point).all():
            taken.append(_clear_of(np.array(taken), point, 0.17 * reach[1]))
            colour = style.class_colour(wording.tone(case.code))
            face, ink = (colour, "white") if case.eligible else ("white", colour)
            ring = {"boxstyle": "circle,pad=0.28", "fc": face, "ec": ink}
            axes.plot(*np.array([point, taken[-1]]).T, "o-", color=colour, lw=0.8, ms=3)
            axes.annotate(
                str(case.rank), (taken[-1][0], taken[-1][1]), color=ink, bbox=ring, **look
            )
    axes.scatter(0, 0, 240, style.ALERT, marker="*", edgecolors="white", zorder=5)
    power = 10 ** np.floor(np.log10(reach[0] / 2))
    length = power * max(step for step in (1, 2, 5) if step * power <= reach[0] / 2)
    left, bottom = middle - reach + 0.08 * reach[1]
    axes.plot([left, left + length], [bottom, bottom], color=style.INK, lw=2)
    above: dict = {"xytext": (0, 4), "textcoords": "offset points", "size": 8}
    axes.annotate(kilometres_text(length), (left, bottom), **above)
    across, up = np.column_stack([middle - reach, middle + reach])
    axes.set(xlim=across, ylim=up, xticks=[], yticks=[], aspect="equal", facecolor="#f4f6f9")
    axes.spines[:].set_visible(False)


def _clear_of(taken: Floats, point: Floats, gap: float) -> Floats:
    """The first place on a spiral from `point` where a mark would hide none of those `taken`."""
    turns = np.arange(200)
    spiral = 0.3 * gap * np.sqrt(turns) * np.array([np.cos(2.4 * turns), np.sin(2.4 * turns)])
    return point + spiral.T[(cdist(point + spiral.T, taken).min(axis=1) >= gap).argmax()]


def _draw_steps(axes: "Axes", wording: Wording, fall: Waterfall) -> None:
    levels, last = fall.levels, len(fall.steps) + 1
    unit = _unit(levels)
    places, changes = levels / unit, np.array([step.change for step in fall.steps])
    colours = np.where(changes > 0, style.ACCENT, style.class_colour(5)).tolist()
    axes.barh(range(1, last), changes / unit, 0.62, places[:-1], color=colours)
    axes.vlines(places, range(last), range(1, last + 1), style.MUTED, lw=0.7, zorder=0)
    axes.plot(places[[0, -1]], [0, last], "D", color=style.INK, ms=6)
    texts = [fall.level(levels[0]), *map(fall.signed, changes), fall.level(fall.end)]
    rights = np.maximum(np.append(places[0], places), np.append(places, places[-1]))
    for line, (text, right) in enumerate(zip(texts, rights, strict=True)):
        look: dict = {"fontsize": 9, "fontweight": "bold" if line in (0, last) else "normal"}
        axes.annotate(text, (right, line), (7, -3), textcoords="offset points", **look)
    names = [
        " = ".join(plot_text(text, 24) for text in (step.column, step.value) if text)
        for step in fall.steps
    ]
    axes.set_yticks(range(last + 1), [START, *names, "This row"])
    span = np.ptp(places) or abs(places[0]) or 1.0
    limits = places.min() - 0.05 * span, places.max() + 0.25 * span
    axes.set(xlim=limits, ylim=(last + 0.6, -0.6))
    axes.locator_params(axis="x", nbins=5)
    if wording.classes is None:
        axes.xaxis.set_major_formatter(lambda place, _: wording.writer.amount(place * unit))
    else:
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    style.label_axes(axes, "The reasons", plot_text(fall.quantity.removeprefix("the "), 70))


def _unit(values: Floats) -> float:
    """What to divide them by, since Matplotlib overflows near the largest floats."""
    return 1.0 if np.abs(values).max() < 1e300 else 1e10


def _draw_targets(axes: "Axes", wording: Wording) -> None:
    """A regression's vote, as the weight on each range of the training targets."""
    explanation, examples = wording.explanation, wording.training.examples
    rows, weights = explanation.weighted_rows()
    unit = _unit(examples.targets)
    targets = (examples.targets[rows] + explanation.adjustments_of(rows)) / unit
    prediction = explanation.prediction / unit
    low, high = np.quantile(targets, [0.005, 0.995], method="inverted_cdf", weights=weights)
    low, high = min(low, prediction), max(high, prediction)
    margin = max(0.02 * (high - low), 1e-9 * abs(high)) if high > low else max(abs(high), 1.0) / 10
    edges = np.linspace(low - margin, high + margin, _BINS + 1)
    shares = np.histogram(targets.clip(low, high), edges, weights=weights)[0]
    axes.bar(
        edges[:-1], shares, np.diff(edges), align="edge", color=style.ACCENT, ec="white", lw=0.5
    )
    label = f"prediction: {wording.writer.amount(explanation.prediction)}"
    axes.axvline(prediction, color=style.ALERT, label=label)
    axes.legend(frameon=False, fontsize=9)
    axes.locator_params(nbins=5)
    axes.xaxis.set_major_formatter(lambda place, _: wording.writer.amount(place * unit))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    across = f"{plot_text(wording.label_heading)} of the training rows"
    style.label_axes(axes, "The vote", across, "Weight")


def _draw_weights(axes: "Axes", wording: Wording) -> None:
    shown = wording.listed[:20]
    names = [f"{plot_text(case.name, 24)}: {plot_text(case.label, 18)}" for case in shown]
    weights = [case.weight for case in shown]
    colours = [style.class_colour(wording.tone(case.code)) for case in shown]
    bars = axes.barh(np.arange(len(shown)), weights, height=0.7, color=colours)
    axes.bar_label(bars, list(map(weight_text, weights)), padding=3, fontsize=9, color=style.INK)
    axes.set_yticks(np.arange(len(shown)), names)
    axes.set(ylim=(max(len(shown), 6) - 0.4, -0.6), xlim=(0, 1.22 * (max(weights, default=0) or 1)))
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    hidden = percent(max(1 - sum(weights), 0.0), 1)
    across = f"Weight in the prediction ({hidden} is on other rows)"
    style.label_axes(axes, "The heaviest voters", across)
