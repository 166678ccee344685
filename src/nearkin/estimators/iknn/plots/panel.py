"""One two-column space: its decision regions, the training rows, and a row with its neighbours."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nearkin.arrays import Floats, Ints
from nearkin.estimators.iknn.panels import Panel
from nearkin.estimators.iknn.plots.regions import class_keys, draw_regions, target_colours
from nearkin.estimators.iknn.plots.rulers import Ruler, ruler_for
from nearkin.render import style
from nearkin.render.text import number, percent, plot_text, printable

_MOST_RINGS = 40
_UNDER_THE_STAR = 0.025  # of the plot's side
_INSET = 0.3


def draw_panel(axes: Axes, panel: Panel, subtitle: str) -> list[str]:
    """Returns a note for each way in which the picture departs from the data."""
    query, rng = panel.query, np.random.default_rng(0)
    neighbors = np.arange(0) if query is None else query.neighbors
    ringed = rng.permutation(neighbors)[:_MOST_RINGS]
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
    verdict = [] if query is None else [_verdict(query.values, panel.classes)]
    axes.set_title("\n".join([*verdict, subtitle]), fontsize=10, color=style.INK)
    axes.set(xlim=limits[0], ylim=limits[1])
    liberties = {
        "Equal values are scattered a little.": len(rulers) == 1 or any(r.jitter for r in rulers),
        "A few outliers lie beyond the axes.": (places != places.clip(*limits.T[..., None])).any(),
        f"Where more neighbours tie, {_MOST_RINGS} are ringed.": len(ringed) < len(neighbors),
        "Insets magnify the neighbours.": magnified,
    }
    return [note for note, taken in liberties.items() if taken]


def add_key(
    places: list[Axes], panel: Panel, target_name: str, marks: Sequence[Artist] = (), note: str = ""
) -> None:
    """A colour bar or the classes, then the star, other `marks` and a note."""
    figure, labels = places[0].figure, keyed_labels(panel)
    handles = style.class_handles(labels)
    if panel.classes is None:
        bar = figure.colorbar(target_colours(panel), ax=places, shrink=0.8)
        bar.set_label(plot_text(target_name), size=9)
    elif rarer := len(panel.classes) - len(labels):
        handles.append(style.handle(f"and {rarer:,} rarer"))
    if panel.query is not None:
        handles.append(style.handle("this row", marker="*", ms=14, mfc="red", mec="white"))
    style.add_legend(figure, [*handles, *marks], note)


def keyed_labels(panel: Panel) -> dict[int, str]:
    """Each class's name, after the letter that marks its regions if it has one."""
    if panel.classes is None:
        return {}
    return {
        code: name if key in ("", plot_text(name)) else f"{key}: {name}"
        for code, key in class_keys(panel.classes, panel.targets).items()
        for name in [printable(panel.classes[code], 28)]
    }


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
        look: dict = {"color": style.class_colour(code), "marker": style.class_marker(code)}
        axes.scatter(x, y, **look, **shared)


def _draw_query(
    axes: Axes, panel: Panel, ringed: Ints, around: Floats, star: Floats, size: float
) -> None:
    x, y = around
    axes.scatter(x, y, 2 * size + 24, "white", edgecolors=style.INK, linewidths=0.9, zorder=3)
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
        side.set_label_text(name, fontsize=9, color=style.INK)
        if ruler.divider is not None:
            draw_line(ruler.divider, color=style.MUTED, linewidth=0.8, linestyle="--", zorder=3)


def _verdict(values: Floats, classes: np.ndarray | None) -> str:
    if classes is None:
        return f"Says {number(values[0])}"
    return f"Says {plot_text(classes[values.argmax()], 24)} ({percent(values.max())})"
