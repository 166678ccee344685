"""Plots of a model's predictions of rows that it has not seen."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy import stats
from sklearn.metrics import auc, roc_curve

from nearkin.arrays import Bools, Floats
from nearkin.evaluate.metrics import ranking_counts
from nearkin.evaluate.scorecard.result import Scorecard
from nearkin.render import style
from nearkin.render.parts import Gallery
from nearkin.render.text import plot_text

_SIZE = 4.4, 4.2
_MOST_NAMED_CURVES = 5
_MOST_CURVES = 40
_ROWS_IN_A_BIN, _MOST_BINS = 25, 10
_DASHES = "-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))


def class_galleries(card: Scorecard) -> Iterator[Gallery]:
    """For rows of at least two classes, with their probabilities."""
    probabilities = np.asarray(card.outputs.probabilities)
    yield Gallery("", figures=[_roc(card, probabilities), _calibration(card, probabilities[-1])])
    if len(card.labels) == 2:
        inside, scores = card.outputs.truth == card.focus, probabilities[0, :, card.focus]
        yield _ranking_gallery(inside, scores, card.labels[card.focus])


def _roc(card: Scorecard, probabilities: Floats) -> tuple[Figure, str]:
    """Each class against the rest; of many, the worst few are named. Of two classes, one curve,
    with a point for the model and for the model without its class weights."""
    codes, labels, lone = card.outputs.truth, card.labels, len(card.labels) == 2
    present = [card.focus] if lone else np.unique(codes).tolist()
    figure, axes = _unit_square()
    commonest = sorted(present, key=lambda code: -np.count_nonzero(codes == code))[:_MOST_CURVES]
    # Rounding undoes the nudge that settles ties.
    curves = {c: roc_curve(codes == c, probabilities[0, :, c].round(8))[:2] for c in commonest}
    areas = {code: auc(*curve) for code, curve in curves.items()}
    handles: list = []
    for rank, code in enumerate(sorted(curves, key=areas.__getitem__)):
        if rank < _MOST_NAMED_CURVES:
            label = f"{plot_text(labels[code], 24)} (area {areas[code]:.3f})"
            look: dict = {"color": style.class_colour(code), "ls": _DASHES[rank], "label": label}
            handles += axes.plot(*curves[code], lw=1.8, zorder=3, **look)
        else:
            axes.plot(*curves[code], color="#b9c0c9", lw=0.8)
    marks = [("this model", style.INK), ("without class weights", "white")][
        : lone * (1 + card.weighted)
    ]
    for (name, face), predicted in zip(marks, card.outputs.predicted, strict=False):
        raised, own = predicted == card.focus, codes == card.focus
        place = raised[~own].mean(), raised[own].mean()
        handles += axes.plot(*place, "o", ms=8, mfc=face, mec=style.INK, zorder=4, label=name)
    names = "Other rows wrongly given the class", "Rows of the class that are found"
    style.label_axes(axes, "ROC curve" + "s" * (len(curves) > 1), *names)
    style.add_legend(figure, handles)
    named = f", with the {_MOST_NAMED_CURVES} hardest named" * (len(present) > _MOST_NAMED_CURVES)
    about = f"Each class against the rest{named}."
    if lone:
        about = f'Finding more of "{labels[card.focus]}" costs more false alarms.'
    reading = "The nearer a curve is to the top left, the better; the diagonal is chance."
    return figure, f"{about} {reading}"


def _calibration(card: Scorecard, plain: Floats) -> tuple[Figure, str]:
    if len(card.labels) == 2:
        label = plot_text(card.labels[card.focus], 24)
        stated, happened = plain[:, card.focus], card.outputs.truth == card.focus
        names = f"Stated probability of {label}", f"Rows that were {label}"
    else:
        stated, happened = plain.max(axis=1), plain.argmax(axis=1) == card.outputs.truth
        names = "Stated probability of the likeliest class", "Rows that were of that class"
    figure, axes = _unit_square()
    count = int(np.clip(len(stated) // _ROWS_IN_A_BIN, 3, _MOST_BINS))
    # Bins of equal width, so that the few rows of middling probability get their own.
    places = np.minimum((stated.round(8) * count).astype(int), count - 1)
    bins = np.unique(places, return_inverse=True)[1]
    sizes, hits = np.bincount(bins), np.bincount(bins, happened)
    means, shares = np.bincount(bins, stated) / sizes, hits / sizes
    low, high = stats.beta.ppf([[0.025], [0.975]], hits + 0.5, sizes - hits + 0.5)
    axes.vlines(means, np.minimum(low, shares), np.maximum(high, shares), style.ACCENT, alpha=0.45)
    axes.plot(means, shares, color=style.ACCENT, lw=1.2)
    axes.scatter(means, shares, 14 + 110 * sizes / sizes.max(), style.ACCENT, zorder=3)
    style.label_axes(axes, "Calibration", *names)
    dot = style.handle("groups of rows, with 95% intervals", ls="-", marker="o", color=style.ACCENT)
    style.add_legend(figure, [dot])
    caption = "On the diagonal, a stated 80% comes true 80% of the time."
    return figure, caption + " These are the probabilities before class weights." * card.weighted


def _ranking_gallery(inside: Bools, scores: Floats, label: str) -> Gallery:
    """Precision against recall, and gains, as more and more rows are flagged."""
    _, hits, others = ranking_counts(inside, scores)
    found, flagged = np.cumsum(hits), np.cumsum(hits + others)
    recall, precision, share = np.append(0, found / found[-1]), found / flagged, inside.mean()
    name = plot_text(label, 24)

    tradeoff, axes = _unit_square(chance=(share, share))
    axes.step(recall, np.append(precision[0], precision), where="pre", color=style.ACCENT, lw=1.8)
    across = f"Rows of {name} found"
    style.label_axes(axes, "Precision and recall", across, f"Flagged rows that are {name}")
    gains, axes = _unit_square()
    axes.plot([0, share, 1], [0, 1, 1], color=style.MUTED, lw=1, ls=":")
    axes.plot(np.append(0, flagged / len(inside)), recall, color=style.ACCENT, lw=1.8)
    style.label_axes(axes, "Gains", "Rows flagged, the likeliest first", across)
    figures = [
        (tradeoff, "Each threshold is a point on this curve. The dashed line is chance."),
        (gains, "What checking part of the rows would find. Dotted is perfect, dashed is chance."),
    ]
    return Gallery("Choosing a threshold", figures=figures)


def residual_gallery(truth: Floats, predictions: Floats, target: str) -> Gallery:
    scatter = partial(_scatter, predictions, f"Predicted {target}")
    agreement, axes = scatter(truth, f"True {target}", "True against predicted")
    ends = min(truth.min(), predictions.min()), max(truth.max(), predictions.max())
    axes.plot(ends, ends, color=style.MUTED, lw=1, ls="--")
    residuals, axes = scatter(truth - predictions, "True less predicted", "Residuals")
    axes.axhline(0, color=style.MUTED, lw=1, ls="--")
    figures = [
        (agreement, "A perfect model would put every row on the dashed line."),
        (residuals, "A slope or a funnel here shows where predictions are biased, or less sure."),
    ]
    return Gallery("Where it goes wrong", figures=figures)


def _scatter(x: Floats, across: str, y: Floats, up: str, title: str) -> tuple[Figure, Axes]:
    figure, axes = style.new_figure(size=_SIZE)
    alpha = float(np.clip(12 / np.sqrt(len(x)), 0.1, 0.7))
    axes.scatter(x, y, 14, style.ACCENT, alpha=alpha, lw=0, rasterized=True)
    style.label_axes(axes, title, plot_text(across, 50), plot_text(up, 50))
    axes.locator_params(nbins=6)
    axes.grid(color=style.GRID)
    return figure, axes


def _unit_square(chance: tuple[float, float] = (0, 1)) -> tuple[Figure, Axes]:
    figure, axes = style.new_figure(size=_SIZE)
    axes.plot([0, 1], chance, color=style.MUTED, lw=1, ls="--")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    for side in (axes.xaxis, axes.yaxis):
        side.set_major_formatter(PercentFormatter(1))
    axes.grid(color=style.GRID)
    return figure, axes
