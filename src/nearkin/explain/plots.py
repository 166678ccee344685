"""Pictures of one explanation. Each says whether it is the model's own space or a projection."""

import textwrap
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nearkin.arrays import Floats
from nearkin.explain.cases import weight_text
from nearkin.explain.waterfall import Waterfall
from nearkin.explain.wording import Wording
from nearkin.render import style
from nearkin.render.parts import Gallery
from nearkin.render.text import counted, percent, plot_text
from nearkin.tables.examples import Examples

_BACKDROP_ROWS = 500
_BINS = 24
_CLIP = 4.0  # A few extreme cells would otherwise set both axes of a projection.
_TITLE_LETTERS = 100
_OTHERS = "#a5aeb9"
_RISE = "#332288"  # not a colour of the first six classes
# As pixels, the backdrop gives a page no coordinates of rows that it does not list.
_FAINT: dict = {"s": 13, "alpha": 0.38, "linewidths": 0, "rasterized": True}
_BOLD: dict = {"edgecolors": style.INK, "zorder": 3}


def plot_explanation(wording: Wording) -> Figure:
    layout = {"width_ratios": [1, 1.25], "height_ratios": [1, 1.3]}
    figure, ((top, beside), (left, right)) = style.new_figure(2, 2, size=(10.5, 8), **layout)
    if wording.classes is None:
        _draw_targets(beside, wording)
    else:
        beside.remove()
        top.set_subplotspec(left.get_gridspec()[0, :])
    _draw_steps(top, wording, Waterfall(wording), " = ", 32)
    top.set_title("The reasons", fontsize=10)
    lines = [plot_text(line, None) for line in textwrap.wrap(wording.verdict, _TITLE_LETTERS)]
    figure.suptitle("\n".join(lines), fontsize=12, fontweight="bold", color=style.INK)
    _draw_weights(left, wording)
    if wording.own_spaces:
        cells = wording.explanation.query.cells
        wording.own_spaces.draw_heaviest_space(right, cells, wording.label_heading)
    else:
        style.add_legend(figure, _draw_projection(right, wording))
    return figure


def draw_maps(wording: Wording) -> Gallery:
    title, cells = "Where this row lies", wording.explanation.query.cells
    if wording.own_spaces:
        note = (
            "The model votes in these spaces. The star is this row, its neighbours are ringed, "
            "and the shading is what the space says at each place."
        )
        gallery = wording.own_spaces.space_gallery(cells, wording.label_heading)
        return replace(gallery, title=title, note=note)
    figure, axes = style.new_figure(size=(5.2, 4.1))
    style.add_legend(figure, _draw_projection(axes, wording))
    caption = (
        f"A projection of {counted(len(wording.columns), 'column')} onto two axes, not the model's "
        "own space: rows that look close here may not be. The large marks are the rows listed "
        "above, joined to this row if they voted. The faint ones are a sample of the others."
    )
    return Gallery(title, figures=[(figure, caption)])


def draw_reasons(wording: Wording, fall: Waterfall) -> Gallery:
    """Narrow, with each value below its column's name, so that a phone shows all of it."""
    figure, axes = style.new_figure(size=(5.2, 1.3 + 0.38 * len(fall.steps)))
    _draw_steps(axes, wording, fall, "\n= ", 26)
    caption = f"What each of this row's values adds to {fall.quantity}, or takes away."
    return Gallery("Reasons", figures=[(figure, caption)])


def draw_vote(wording: Wording) -> Gallery:
    figure, axes = style.new_figure(size=(6.4, 2.9))
    _draw_targets(axes, wording)
    caption = "The prediction is the mean of the bars. The wider they spread, the less sure it is."
    return Gallery("", figures=[(figure, caption)])


def _draw_steps(axes: Axes, wording: Wording, fall: Waterfall, between: str, letters: int) -> None:
    levels, last = fall.levels, len(fall.steps) + 1
    unit = _unit(levels)
    places, changes = levels / unit, np.array([step.change for step in fall.steps])
    colours = np.where(changes > 0, _RISE, style.ALERT).tolist()
    axes.barh(range(1, last), changes / unit, 0.62, places[:-1], color=colours)
    axes.vlines(places, range(last), range(1, last + 1), style.MUTED, lw=0.7, zorder=0)
    axes.plot(places[[0, -1]], [0, last], "D", color=style.INK, ms=6)
    texts = [fall.level(levels[0]), *map(fall.signed, changes), fall.level(fall.end)]
    rights = np.maximum(np.append(places[0], places), np.append(places, places[-1]))
    for line, (text, right) in enumerate(zip(texts, rights, strict=True)):
        look: dict = {"fontsize": 9, "fontweight": "bold" if line in (0, last) else "normal"}
        axes.annotate(text, (right, line), (7, -3), textcoords="offset points", **look)
    names = [
        between.join(plot_text(text, letters) for text in (step.column, step.value) if text)
        for step in fall.steps
    ]
    axes.set_yticks(range(last + 1), ["A typical training row", *names, "This row"])
    span = np.ptp(places) or abs(places[0]) or 1.0
    limits = places.min() - 0.05 * span, places.max() + 0.25 * span
    axes.set(xlim=limits, ylim=(last + 0.6, -0.6))
    axes.locator_params(axis="x", nbins=5)
    if wording.classes is None:
        axes.xaxis.set_major_formatter(lambda place, _: wording.amount(place * unit))
    else:
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    style.label_axes(axes, "", plot_text(fall.quantity.removeprefix("the "), 70))


def _unit(values: Floats) -> float:
    """What to divide them by, since Matplotlib overflows near the largest floats."""
    return 1.0 if np.abs(values).max() < 1e300 else 1e10


def _draw_targets(axes: Axes, wording: Wording) -> None:
    """A regression's vote, as the weight on each range of the training targets."""
    explanation, examples = wording.explanation, wording.training.examples
    rows, weights = explanation.weighted_rows()
    unit = _unit(examples.targets)
    targets, prediction = examples.targets[rows] / unit, explanation.prediction / unit
    low, high = np.quantile(targets, [0.005, 0.995], method="inverted_cdf", weights=weights)
    low, high = min(low, prediction), max(high, prediction)
    margin = max(0.02 * (high - low), 1e-9 * abs(high)) if high > low else max(abs(high), 1.0) / 10
    edges = np.linspace(low - margin, high + margin, _BINS + 1)
    shares = np.histogram(targets.clip(low, high), edges, weights=weights)[0]
    axes.bar(
        edges[:-1], shares, np.diff(edges), align="edge", color=style.ACCENT, ec="white", lw=0.5
    )
    label = f"prediction: {wording.amount(explanation.prediction)}"
    axes.axvline(prediction, color=style.ALERT, label=label)
    axes.legend(frameon=False, fontsize=9)
    axes.locator_params(nbins=5)
    axes.xaxis.set_major_formatter(lambda place, _: wording.amount(place * unit))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    across = f"{plot_text(wording.label_heading)} of the training rows"
    style.label_axes(axes, "The vote", across, "Weight")


def _draw_weights(axes: Axes, wording: Wording) -> None:
    winner = wording.explanation.winner
    shown = sorted(wording.shown, key=lambda case: (case.code != winner, -case.weight))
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
    style.label_axes(axes, "Training rows behind it", across)


def _draw_projection(axes: Axes, wording: Wording) -> list[Artist]:
    examples, shown = wording.training.examples, wording.shown
    sample = examples.sample(_BACKDROP_ROWS, np.random.default_rng(0))
    rows = np.array([case.row for case in shown], dtype=np.int64)
    drawn = examples.take(np.append(rows, np.setdiff1d(sample, rows)))
    side, across = _sides(wording, drawn.targets)
    telling = ~np.isnan(side)
    yardstick, new = wording.training.profile.yardstick, wording.training.new
    directions = _fit_projection(yardstick.points(drawn.cells[telling], new), side[telling])
    cells = np.vstack([wording.explanation.query.cells, drawn.cells])
    (own,), places = np.split(yardstick.points(cells, new) @ directions, [1])

    weights = np.array([case.weight for case in shown])
    sizes = 38 + 70 * weights / (weights.max(initial=0) or 1)
    spokes = [np.array([own, place]) for place in places[: len(shown)][weights > 0]]
    axes.add_collection(LineCollection(spokes, colors=style.MUTED, linewidths=0.7, zorder=2))
    draw = _draw_numbers if wording.classes is None else _draw_classes
    handles = draw(axes, wording, drawn, places, sizes)
    axes.scatter(own[0], own[1], 280, "red", marker="*", edgecolors="white", zorder=5)
    _frame(axes, places, np.vstack([own, places[: len(shown)]]))
    up = "The largest remaining difference between rows"
    style.label_axes(axes, "A projection, not the model's own space", across, up)
    return [*handles, style.star_handle()]


def _fit_projection(points: Floats, side: Floats) -> Floats:
    """Coordinates of the yardstick × 2: across, the direction in which `side` grows; up, the widest
    spread that remains."""
    points = points.clip(-_CLIP, _CLIP)
    points -= points.mean(axis=0)
    side = side / (np.abs(side).max() or 1.0)
    rising = (side - side.mean()) @ points
    length = np.linalg.norm(rising)
    across = rising / length if length > 1e-9 else _widest(points)
    up = _widest(points - np.outer(points @ across, across))
    return np.column_stack([across, up])


def _widest(points: Floats) -> Floats:
    _, spreads, directions = np.linalg.svd(points, full_matrices=False)
    return directions[0] * (spreads[0] > 1e-9)


def _sides(wording: Wording, targets: np.ndarray) -> tuple[Floats, str]:
    """What the horizontal axis should separate (NaN for rows of neither side), and its label."""
    if wording.classes is None:
        return targets, f"Like rows with a higher {plot_text(wording.label_heading)} →"
    winner = wording.explanation.winner
    ahead = f'like "{plot_text(wording.classes[winner], 22)}" →'
    if not wording.rivals:
        return (targets == winner).astype(np.float64), f"More {ahead}"
    rival = wording.rivals[0]
    side = np.select([targets == winner, targets == rival.code], [1.0, -1.0], np.nan)
    return side, f'← like "{plot_text(rival.label, 22)}"\u2003·\u2003{ahead}'


def _draw_classes(
    axes: Axes, wording: Wording, drawn: Examples, places: Floats, sizes: Floats
) -> list[Artist]:
    """Only the classes in question get a colour."""
    shown = np.arange(len(drawn)) < len(sizes)
    codes = [wording.explanation.winner, *drawn.targets[shown].tolist()]
    if drawn.n_classes <= 4:
        codes += range(drawn.n_classes)
    tones = {code: wording.tone(code) for code in codes}
    handles = style.class_handles({tone: wording.label(code) for code, tone in tones.items()})
    x, y = places.T
    if (others := ~np.isin(drawn.targets, codes)).any():
        axes.scatter(x[others], y[others], color=_OTHERS, **_FAINT)
        handles.append(Line2D([], [], ls="", marker=".", color=_OTHERS, label="other classes"))
    for code, tone in tones.items():
        look: dict = {"color": style.class_colour(tone), "marker": style.class_marker(tone)}
        rest, bold = (np.flatnonzero((drawn.targets == code) & rows) for rows in (~shown, shown))
        axes.scatter(x[rest], y[rest], **look, **_FAINT)
        axes.scatter(x[bold], y[bold], sizes[bold], **look, **_BOLD)
    return handles


def _draw_numbers(
    axes: Axes, wording: Wording, drawn: Examples, places: Floats, sizes: Floats
) -> list[Artist]:
    (x, y), count, targets = places.T, len(sizes), drawn.targets
    look: dict = {"norm": Normalize(*np.quantile(targets, [0.02, 0.98])), "cmap": style.SEQUENTIAL}
    axes.scatter(x[count:], y[count:], c=targets[count:], **look, **_FAINT)
    marks = axes.scatter(x[:count], y[:count], sizes, targets[:count], **look, **_BOLD)
    axes.figure.colorbar(marks, ax=axes).set_label(plot_text(wording.label_heading), size=9)
    return []


def _frame(axes: Axes, places: Floats, must_show: Floats) -> None:
    """Without ticks, which have no unit, and without the few outliers of the backdrop."""
    corners = np.vstack([np.quantile(places, [0.01, 0.99], axis=0), must_show])
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = 0.07 * np.where(high > low, high - low, 1.0)
    (left, bottom), (right, top) = low - margin, high + margin
    axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[])
