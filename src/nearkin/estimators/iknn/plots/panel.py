"""One two-column space: its decision regions, the training rows, and a row with its neighbours."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from nearkin.arrays import Floats, Ints
from nearkin.estimators.iknn.panels import Panel
from nearkin.estimators.iknn.plots.regions import draw_regions, target_colours
from nearkin.estimators.iknn.plots.rulers import Ruler, ruler_for
from nearkin.render.style import INK, MUTED, class_colour, class_marker
from nearkin.render.text import number, percent, plot_text

MOST_RINGS = 40
_UNDER_THE_STAR = 0.025  # of the plot's side
_INSET = 0.3


@dataclass(frozen=True)
class Liberties:
    """Where a panel departs from the data, for a note below it."""

    scattered: bool
    cropped: bool
    unringed: bool
    magnified: bool


def draw_panel(axes: Axes, panel: Panel) -> Liberties:
    query, rng = panel.query, np.random.default_rng(0)
    neighbors = np.arange(0) if query is None else query.neighbors
    ringed = rng.permutation(neighbors)[:MOST_RINGS]
    others = np.setdiff1d(panel.rows, ringed)
    own = [np.zeros(0) if query is None else query.cells[[axis.index]] for axis in panel.axes]
    rulers = [
        ruler_for(axis, np.append(axis.cells[ringed], cell))
        for axis, cell in zip(panel.axes, own, strict=True)
    ]
    limits = np.array([*(ruler.limits for ruler in rulers), (-1.1, 1.1)][:2])
    draw_regions(axes, panel, rulers, limits)
    places = _places(rulers, others, rng)
    size = float(np.clip(9000 / len(panel.rows), 7, 26))
    _draw_rows(axes, panel, others, places, size, layer=2)

    magnified = False
    if query is not None:
        star = np.zeros((2, 1))
        star[: len(rulers)] = [ruler.at(cell) for ruler, cell in zip(rulers, own, strict=True)]
        around = _places(rulers, ringed, rng)
        _draw_query(axes, panel, ringed, around, star, max(size, 14))
        magnified = _magnify(axes, panel, ringed, around, star, limits)
    _label(axes, panel, rulers)
    axes.set(xlim=limits[0], ylim=limits[1])
    return Liberties(
        scattered=len(rulers) == 1 or any(ruler.jitter for ruler in rulers),
        cropped=bool(((places < limits[:, :1]) | (places > limits[:, 1:])).any()),
        unringed=len(ringed) < len(neighbors),
        magnified=magnified,
    )


def _places(rulers: list[Ruler], rows: Ints, rng: np.random.Generator) -> Floats:
    """Sides × rows. A space of one column is a strip, with the rows scattered over its height."""
    places = rng.uniform(-1, 1, (2, len(rows)))
    for side, ruler in enumerate(rulers):
        places[side] = ruler.scattered(rows, places[side])
    return places


def _draw_rows(
    axes: Axes, panel: Panel, rows: Ints, places: Floats, size: float, layer: int
) -> None:
    targets = panel.targets[rows]
    shared: dict = {"s": size, "edgecolors": "white", "linewidths": size / 60, "zorder": layer}
    if panel.classes is None:
        axes.scatter(places[0], places[1], c=target_colours(panel).to_rgba(targets), **shared)
        return
    codes, counts = np.unique(targets, return_counts=True)
    for code in codes[np.argsort(-counts, kind="stable")]:  # rare classes on top
        x, y = places[:, targets == code]
        axes.scatter(x, y, color=class_colour(code), marker=class_marker(code), **shared)


def _draw_query(
    axes: Axes, panel: Panel, ringed: Ints, around: Floats, star: Floats, size: float
) -> None:
    x, y = around
    axes.scatter(x, y, 2 * size + 24, "white", edgecolors=INK, linewidths=0.9, zorder=3)
    _draw_rows(axes, panel, ringed, around, size, layer=4)
    x, y = star
    axes.scatter(x, y, 280, "red", marker="*", edgecolors="white", zorder=6, clip_on=False)


def _magnify(
    axes: Axes, panel: Panel, ringed: Ints, around: Floats, star: Floats, limits: Floats
) -> bool:
    """Where the star hides its neighbours, show them larger in the far corner."""
    spans = limits[:, 1] - limits[:, 0]
    reach = (np.abs(around - star).max(axis=1, initial=0) / spans).max()
    if not 1e-9 < reach < _UNDER_THE_STAR:
        return False
    centre = star[:, 0]
    left, bottom = np.where(centre < limits.mean(axis=1), 0.98 - _INSET, 0.02)
    inset = axes.inset_axes((left, bottom, _INSET, _INSET), xticks=[], yticks=[], zorder=7)
    _draw_query(inset, panel, ringed, around, star, 20)
    xlim, ylim = centre[:, None] + 1.2 * reach * spans[:, None] * [-1, 1]
    inset.set(xlim=xlim, ylim=ylim)
    return True


def _label(axes: Axes, panel: Panel, rulers: list[Ruler]) -> None:
    axes.set_yticks([])
    sides = (axes.xaxis, axes.axvline), (axes.yaxis, axes.axhline)
    for ruler, (side, draw_line) in zip(rulers, sides, strict=False):
        ruler.mark(side)
        name = plot_text(ruler.axis.column.name, 40)
        if panel.query is not None:
            name += f"\nthis row: {ruler.describe(panel.query.cells[ruler.axis.index])}"
        side.set_label_text(name, fontsize=9, color=INK)
        if ruler.divider is not None:
            draw_line(ruler.divider, color=MUTED, linewidth=0.8, linestyle="--", zorder=3)
    measure = "R²" if panel.classes is None else "macro F1"
    lines = [f"weight {percent(panel.space.weight)}, {measure} alone {panel.space.score:.2f}"]
    if panel.query is not None:
        lines.insert(0, _verdict(panel.query.values, panel.classes))
    axes.set_title("\n".join(lines), fontsize=10, color=INK)


def _verdict(values: Floats, classes: np.ndarray | None) -> str:
    if classes is None:
        return f"Says {number(values[0])}"
    return f"Says {plot_text(classes[values.argmax()], 24)} ({percent(values.max())})"
