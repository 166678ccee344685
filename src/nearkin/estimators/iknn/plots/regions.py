"""The background of a space: what it would say at every place."""

from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_rgb
from scipy import ndimage

from nearkin.arrays import Floats, Ints
from nearkin.estimators.iknn.panels import Panel
from nearkin.estimators.iknn.plots.rulers import PIXELS, Ruler
from nearkin.render.style import INK, SEQUENTIAL, TOLD_BY_COLOUR, class_colour
from nearkin.render.text import plot_text

_MOST_CLASSES_NAMED = 40
_ROOM_FOR_A_KEY = 6  # pixels to the nearest other region
_SPECKLED = 0.15  # edges a pixel, past which outlines would only hide the colours


def draw_regions(axes: Axes, panel: Panel, rulers: Sequence[Ruler], limits: Floats) -> None:
    """`limits` has a row for each side of the plot, of its low and its high end."""
    ticks, pixels = zip(*(ruler.pixels() for ruler in rulers), strict=True)
    across, up = [*pixels, np.zeros(PIXELS, np.int64)][:2]
    winners, values = (
        grid.reshape(len(ticks[0]), -1)[np.ix_(across, up)].T for grid in panel.verdicts(ticks)
    )
    if panel.classes is None:
        picture = 0.5 + 0.5 * target_colours(panel).to_rgba(values)[..., :3]
    else:
        palette = np.array([to_rgb(class_colour(code)) for code in range(len(panel.classes))])
        picture = 1 - (0.08 + 0.24 * values[..., None] ** 2) * (1 - palette[winners])
        _outline(axes, winners, limits)
        _write_keys(axes, winners, class_keys(panel.classes, panel.targets))
    (left, right), (bottom, top) = limits
    extent = left, right, bottom, top
    axes.imshow(picture, extent=extent, origin="lower", aspect="auto", interpolation="nearest")


def class_keys(classes: np.ndarray, targets: Ints) -> dict[int, str]:
    """What to write on the regions of each of the commonest classes, by its code.

    Nothing while colours suffice; then short names as they are, and for long ones a letter.
    """
    commonest = np.argsort(-np.bincount(targets), kind="stable")[:_MOST_CLASSES_NAMED]
    codes = np.sort(commonest).tolist()
    if len(classes) <= TOLD_BY_COLOUR:
        return dict.fromkeys(codes, "")
    if all(len(str(classes[code])) <= 3 for code in codes):
        return {code: plot_text(classes[code]) for code in codes}
    return dict(zip(codes, ascii_uppercase + ascii_lowercase, strict=False))


def target_colours(panel: Panel) -> ScalarMappable:
    """The colours of a numeric target, on which a few extreme values have no say."""
    low, high = np.quantile(panel.targets, [0.01, 0.99])
    if low == high:
        low, high = panel.targets.min(), panel.targets.max()
    return ScalarMappable(Normalize(low - (low == high), high + (low == high)), SEQUENTIAL)


def _outline(axes: Axes, winners: Ints, limits: Floats) -> None:
    up, across = np.nonzero(winners[:, 1:] != winners[:, :-1])
    upright = np.stack([across + 1, up, across + 1, up + 1], axis=1)
    up, across = np.nonzero(winners[1:] != winners[:-1])
    level = np.stack([across, up + 1, across + 1, up + 1], axis=1)
    edges = np.concatenate([upright, level]).reshape(-1, 2, 2) / winners.shape[::-1]
    if len(edges) < _SPECKLED * winners.size:
        low, high = limits.T
        segments = list(low + edges * (high - low))
        axes.add_collection(LineCollection(segments, colors="white", linewidths=0.9, zorder=1))


def _write_keys(axes: Axes, winners: Ints, keys: dict[int, str]) -> None:
    """Write its class's key at the roomiest spot of each region that can hold it."""
    box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.85}
    for code in filter(keys.get, np.unique(winners).tolist()):
        inside = winners == code
        room = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
        regions = ndimage.label(inside)[0]
        for region in np.unique(regions[room >= _ROOM_FOR_A_KEY]):
            spots = np.argwhere((regions == region) & (room == room[regions == region].max()))
            y, x = (spots[len(spots) // 2] + 0.5) / winners.shape
            key = axes.text(x, y, keys[code], transform=axes.transAxes, ha="center", va="center")
            key.set(fontsize=8, color=INK, bbox=box, zorder=5, in_layout=False)
