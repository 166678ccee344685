"""The look that all plots and pages share."""

from io import BytesIO
from typing import Any

import numpy as np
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
# No star: it marks the row being explained. 9 colours and 10 markers make 90 distinct pairs.
_MARKERS = "os^DvPX<>p"


def class_colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def class_marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (6.4, 4.0), **options: Any
) -> tuple[Figure, Any]:
    """As `pyplot.subplots`, in nearkin's style and unknown to pyplot. `size` is in inches."""
    figure = NotebookFigure(figsize=size, layout="constrained", facecolor="white")
    axes = figure.subplots(rows, columns, **options)
    for panel in np.ravel(axes):
        style_axes(panel)
    return figure, axes


def style_axes(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(colors=MUTED, labelcolor=INK, labelsize=9)
    axes.set_axisbelow(True)


def label_axes(axes: Axes, title: str, across: str, up: str = "") -> None:
    axes.set_title(title, fontsize=10)
    axes.set_xlabel(across, fontsize=9)
    axes.set_ylabel(up, fontsize=9)


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()
