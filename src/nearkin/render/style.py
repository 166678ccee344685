"""The look that all plots and pages share. Matplotlib is not imported until something is drawn."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.render.text import plot_text

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK = "#1d2733"
MUTED = "#566270"
GRID = "#dde2e8"
ACCENT = "#0072b2"
ALERT = "#c1121f"
SEQUENTIAL = "viridis"

# Okabe and Ito's colours without their yellow, which is faint on white, then three of Paul Tol's.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255"),
)
TOLD_BY_COLOUR = 6  # More classes than this need another way to tell them apart.
# No star: it marks the row being explained. 9 colours and 10 markers make 90 distinct pairs.
_MARKERS = "os^DvPX<>p"


def class_colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def class_marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (6.4, 4.0), **options: Any
) -> tuple["Figure", Any]:
    """As `pyplot.subplots`, in nearkin's style and unknown to pyplot. `size` is in inches."""
    from nearkin.render.figure import NotebookFigure

    figure = NotebookFigure(figsize=size, layout="constrained", facecolor="white")
    axes = figure.subplots(rows, columns, **options)
    for panel in np.ravel(axes):
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color(MUTED)
        panel.tick_params(colors=MUTED, labelcolor=INK, labelsize=9)
        panel.set_axisbelow(True)
    return figure, axes


def label_axes(axes: "Axes", title: str, across: str, up: str = "") -> None:
    axes.set_title(title, fontsize=10)
    axes.set_xlabel(across, fontsize=9)
    axes.set_ylabel(up, fontsize=9)


def handle(label: str, ls: Any = "", **look: Any) -> "Artist":
    """An entry for a legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], label=label, ls=ls, **look)


def class_handles(labels: Mapping[int, Any]) -> list["Artist"]:
    return [
        handle(plot_text(label, 32), marker=class_marker(code), color=class_colour(code))
        for code, label in labels.items()
    ]


def add_legend(figure: Any, handles: list["Artist"], note: str = "") -> None:
    """Below the plot, in as many columns as fit, under a note. The figure grows to hold them."""
    lines = note.count("\n")
    if handles:
        longest = max(len(str(handle.get_label())) for handle in handles)
        columns = int(np.clip(figure.get_figwidth() * 13 / (longest + 7), 1, len(handles)))
        options = {"frameon": False, "fontsize": 9, "handletextpad": 0.3, "columnspacing": 1.2}
        legend = figure.legend(
            handles=handles, loc="outside lower center", ncols=columns, **options
        )
        legend.set_title(note)
        legend.get_title().set(fontsize=8, color=MUTED, multialignment="center")
        lines += (len(handles) - 1) // columns
    elif note:
        figure.supxlabel(note, fontsize=8, color=MUTED)
    figure.set_figheight(figure.get_figheight() + 0.2 * lines)
