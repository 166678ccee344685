"""Plots of a model's predictions of rows that it has not seen."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from scipy import stats
from sklearn.metrics import auc, roc_curve

from nearkin.arrays import Bools, Floats, Ints
from nearkin.evaluate.metrics import ranking_counts
from nearkin.render.legends import add_legend
from nearkin.render.parts import Gallery
from nearkin.render.style import ACCENT, GRID, INK, MUTED, class_colour, label_axes, new_figure
from nearkin.render.text import plot_text

SIZE = 4.4, 4.2
MOST_NAMED_CURVES = 5
_MOST_CURVES = 40
_ROWS_IN_A_BIN, _MOST_BINS = 25, 10
_DASHES = "-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))


def roc_figure(
    codes: Ints, probabilities: Floats, labels: dict[int, str], points: dict[str, Bools]
) -> Figure:
    """A curve for each of `labels` against the rest; of many, the worst few are named.

    `points` holds, for a lone curve, the rows that each way of deciding gave to its class.
    """
    figure, axes = _unit_square()
    commonest = sorted(labels, key=lambda code: -np.count_nonzero(codes == code))[:_MOST_CURVES]
    # Rounding undoes the nudge that settles ties.
    curves = {c: roc_curve(codes == c, probabilities[:, c].round(8))[:2] for c in commonest}
    areas = {code: auc(*curve) for code, curve in curves.items()}
    handles: list = []
    for rank, code in enumerate(sorted(curves, key=areas.__getitem__)):
        if rank < MOST_NAMED_CURVES:
            label = f"{plot_text(labels[code], 24)} (area {areas[code]:.3f})"
            look: dict = {"color": class_colour(code), "ls": _DASHES[rank], "label": label}
            handles += axes.plot(*curves[code], lw=1.8, zorder=3, **look)
        else:
            axes.plot(*curves[code], color="#b9c0c9", lw=0.8)
    for (name, raised), face in zip(points.items(), (INK, "white"), strict=False):
        own = codes == commonest[0]
        place = raised[~own].mean(), raised[own].mean()
        handles += axes.plot(*place, "o", ms=8, mfc=face, mec=INK, zorder=4, label=name)
    names = "Other rows wrongly given the class", "Rows of the class that are found"
    label_axes(axes, "ROC curve" + "s" * (len(curves) > 1), *names)
    add_legend(figure, handles)
    return figure


def calibration_figure(stated: Floats, happened: Bools, across: str, up: str) -> Figure:
    figure, axes = _unit_square()
    count = int(np.clip(len(stated) // _ROWS_IN_A_BIN, 3, _MOST_BINS))
    # Bins of equal width, so that the few rows of middling probability get their own.
    bins = np.unique(
        np.minimum((stated.round(8) * count).astype(int), count - 1), return_inverse=True
    )[1]
    sizes, hits = np.bincount(bins), np.bincount(bins, happened)
    means, shares = np.bincount(bins, stated) / sizes, hits / sizes
    low, high = stats.beta.ppf([[0.025], [0.975]], hits + 0.5, sizes - hits + 0.5)
    axes.vlines(means, np.minimum(low, shares), np.maximum(high, shares), ACCENT, alpha=0.45)
    axes.plot(means, shares, color=ACCENT, lw=1.2)
    axes.scatter(means, shares, 14 + 110 * sizes / sizes.max(), ACCENT, zorder=3)
    label_axes(axes, "Calibration", across, up)
    dot = Line2D([], [], marker="o", color=ACCENT, label="groups of rows, with 95% intervals")
    add_legend(figure, [dot])
    return figure


def ranking_gallery(inside: Bools, scores: Floats, label: str) -> Gallery:
    """Precision against recall, and gains, as more and more rows are flagged."""
    _, hits, others = ranking_counts(inside, scores)
    found, flagged = np.cumsum(hits), np.cumsum(hits + others)
    recall, precision, share = np.append(0, found / found[-1]), found / flagged, inside.mean()
    name = plot_text(label, 24)

    tradeoff, axes = _unit_square(chance=(share, share))
    axes.step(recall, np.append(precision[0], precision), where="pre", color=ACCENT, lw=1.8)
    label_axes(
        axes, "Precision and recall", f"Rows of {name} found", f"Flagged rows that are {name}"
    )
    gains, axes = _unit_square()
    axes.plot([0, share, 1], [0, 1, 1], color=MUTED, lw=1, ls=":")
    axes.plot(np.append(0, flagged / len(inside)), recall, color=ACCENT, lw=1.8)
    label_axes(axes, "Gains", "Rows flagged, the likeliest first", f"Rows of {name} found")
    figures = [
        (tradeoff, "Each threshold is a point on this curve. The dashed line is chance."),
        (gains, "What checking part of the rows would find. Dotted is perfect, dashed is chance."),
    ]
    return Gallery("Choosing a threshold", figures=figures)


def residual_gallery(truth: Floats, predictions: Floats, target: str) -> Gallery:
    across = f"Predicted {target}"
    agreement, axes = _scatter(
        predictions, truth, "True against predicted", across, f"True {target}"
    )
    ends = min(truth.min(), predictions.min()), max(truth.max(), predictions.max())
    axes.plot(ends, ends, color=MUTED, lw=1, ls="--")
    residuals, axes = _scatter(
        predictions, truth - predictions, "Residuals", across, "True less predicted"
    )
    axes.axhline(0, color=MUTED, lw=1, ls="--")
    figures = [
        (agreement, "A perfect model would put every row on the dashed line."),
        (residuals, "A slope or a funnel here shows where predictions are biased, or less sure."),
    ]
    return Gallery("Where it goes wrong", figures=figures)


def _scatter(x: Floats, y: Floats, title: str, across: str, up: str) -> tuple[Figure, Axes]:
    figure, axes = new_figure(size=SIZE)
    alpha = float(np.clip(12 / np.sqrt(len(x)), 0.1, 0.7))
    axes.scatter(x, y, 14, ACCENT, alpha=alpha, lw=0, rasterized=True)
    label_axes(axes, title, plot_text(across, 50), plot_text(up, 50))
    axes.locator_params(nbins=6)
    axes.grid(color=GRID)
    return figure, axes


def _unit_square(chance: tuple[float, float] = (0, 1)) -> tuple[Figure, Axes]:
    figure, axes = new_figure(size=SIZE)
    axes.plot([0, 1], chance, color=MUTED, lw=1, ls="--")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    for side in (axes.xaxis, axes.yaxis):
        side.set_major_formatter(PercentFormatter(1))
    axes.grid(color=GRID)
    return figure, axes
