"""Plots for choosing k."""

from typing import TYPE_CHECKING

import numpy as np

from nearkin.evaluate.k_choice.scores import KScores
from nearkin.render import style
from nearkin.render.text import plot_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_BOXES = 60
_MOST_LABELS = 30
_PALE = "#cfe3f2"


def plot_scores(choice: KScores) -> "Figure":
    """Notched boxes with means; a line of means where single rows or too many k were scored."""
    figure, axes = style.new_figure(size=(8.5, 4.4))
    scores, chosen = choice.scores.dropna(), choice.ks.index(choice.best_k)
    means = scores.mean().to_numpy()
    boxed = len(choice.ks) <= _MOST_BOXES and choice.method != "leave-one-out"
    if boxed:
        boxes = axes.boxplot(
            scores.to_numpy(),
            positions=range(len(means)),
            notch=True,
            patch_artist=True,
            boxprops={"facecolor": _PALE, "edgecolor": style.MUTED},
            medianprops={"color": style.INK},
            flierprops={"markersize": 3, "markeredgecolor": style.MUTED},
        )
        boxes["boxes"][chosen].set(facecolor=style.class_colour(1), hatch="//")
    elif len(scores) > 1:
        errors = scores.sem().to_numpy()
        band = (range(len(means)), means - errors, means + errors)
        axes.fill_between(*band, color=_PALE, label="± one standard error")
    axes.plot(
        means, "D" if boxed else "-", color=style.ACCENT, markersize=4, label="mean", zorder=3
    )
    label = f"recommended: k = {choice.best_k}"
    axes.plot(chosen, means[chosen], "*", color=style.ALERT, markersize=13, label=label, zorder=4)
    figure.legend(loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    _label(axes, choice, plot_text(choice.scoring))
    return figure


def plot_wins(choice: KScores) -> "Figure":
    figure, axes = style.new_figure(size=(8.5, 3.4))
    bars = axes.bar(range(len(choice.ks)), choice.wins.to_numpy(), color=style.ACCENT)
    bars[choice.ks.index(choice.best_k)].set(facecolor=style.class_colour(1), hatch="//")
    if len(bars) <= _MOST_LABELS:
        axes.bar_label(bars, fmt="%.1f", fontsize=8, padding=2)
    _label(axes, choice, "splits won (ties shared)")
    return figure


def _label(axes: "Axes", choice: KScores, quantity: str) -> None:
    step = 1 if len(choice.ks) <= _MOST_LABELS else int(np.ceil(len(choice.ks) / 20))
    axes.set_xticks(range(0, len(choice.ks), step), map(str, choice.ks[::step]))
    axes.set(xlabel="k", ylabel=quantity)
    axes.grid(axis="y", color=style.GRID)
