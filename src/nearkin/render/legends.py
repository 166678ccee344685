"""Keys to the marks in a figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from nearkin.render.style import MUTED, class_colour, class_marker
from nearkin.render.text import plot_text


def star_handle() -> Artist:
    return Line2D([], [], ls="", marker="*", ms=14, mfc="red", mec="white", label="this row")


def class_handles(labels: Mapping[int, Any]) -> list[Artist]:
    return [
        Line2D([], [], ls="", marker=class_marker(code), color=class_colour(code), label=text)
        for code, label in labels.items()
        for text in [plot_text(label, 32)]
    ]


def add_legend(figure: Any, handles: list[Artist], note: str = "") -> None:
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
