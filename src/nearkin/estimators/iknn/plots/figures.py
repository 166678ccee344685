"""An ikNN's spaces as a figure each, which a page can stack on a phone."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nearkin.estimators.iknn.panels import Panel
from nearkin.estimators.iknn.plots.panel import draw_panel
from nearkin.estimators.iknn.plots.regions import class_keys, target_colours
from nearkin.render.legends import add_legend, class_handles, star_handle
from nearkin.render.style import new_figure
from nearkin.render.text import percent, plot_text, printable

_MOST_CLASSES_IN_A_LEGEND = 6


def space_figure(panel: Panel, target_name: str) -> Figure:
    figure, axes = new_figure(size=(4.2, 4.0))
    draw_space(axes, panel)
    if not shared_key(panel):
        add_key(figure, axes, panel, target_name)
    return figure


def draw_space(axes: Axes, panel: Panel) -> None:
    """Without the score that picked the space, which is no estimate of how well it does."""
    draw_panel(axes, panel)
    verdict = [] if panel.query is None else axes.get_title().splitlines()[:1]
    axes.set_title("\n".join([*verdict, f"{percent(panel.space.weight)} of the vote"]), fontsize=10)


def shared_key(panel: Panel) -> list[tuple[int, str]]:
    """Classes too many to repeat under each figure, for the page to list once."""
    if panel.classes is None or len(panel.classes) <= _MOST_CLASSES_IN_A_LEGEND:
        return []
    return list(_keyed_labels(panel).items())


def add_key(figure: Figure, axes: Axes, panel: Panel, target_name: str) -> None:
    if panel.classes is None:
        figure.colorbar(target_colours(panel), ax=axes).set_label(plot_text(target_name), size=9)
    if handles := class_handles(_keyed_labels(panel)) + [star_handle()] * (panel.query is not None):
        add_legend(figure, handles)


def _keyed_labels(panel: Panel) -> dict[int, str]:
    """Each class's name, after the letter that marks its regions if it has one."""
    if panel.classes is None:
        return {}
    return {
        code: name if key in ("", plot_text(name)) else f"{key}: {name}"
        for code, key in class_keys(panel.classes, panel.targets).items()
        for name in [printable(panel.classes[code], 32)]
    }
