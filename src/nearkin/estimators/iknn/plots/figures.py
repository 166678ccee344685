"""An ikNN's spaces for explanations and reports: a figure each, which a phone can stack."""

from matplotlib.axes import Axes

from nearkin.arrays import Floats
from nearkin.estimators.iknn.panels import FittedSpaces, Panel, panels
from nearkin.estimators.iknn.plots.panel import add_key, draw_panel, keyed_labels
from nearkin.render.parts import Gallery
from nearkin.render.style import TOLD_BY_COLOUR, new_figure
from nearkin.render.text import listed, percent

_MOST_SPACES = 6


def space_gallery(
    model: FittedSpaces, cells: Floats | None, target_name: str, *, own: bool = True
) -> Gallery:
    """The heaviest spaces. Unless they are the model's `own`, they only illustrate another's."""
    shown = [panel for panel in panels(model, cells, _MOST_SPACES) if panel.axes]
    # Classes too many to repeat under each figure are listed once.
    many = len(getattr(model, "classes_", ())) > TOLD_BY_COLOUR
    figures = []
    for position, panel in enumerate(shown, 1):
        figure, axes = new_figure(size=(4.2, 4.0))
        _draw_space(axes, panel)
        axes.title.set_visible(own)
        if not many:
            add_key([axes], panel, target_name)
        place = f"The model's own space {position} of {len(model.members_):,}"
        kind = place if own else "A projection, not the model's own space"
        figures.append((figure, f"{kind}: {listed(panel.space.columns)}."))
    key = list(keyed_labels(shown[0]).items()) if many and shown else []
    return Gallery("", figures=figures, key=key)


def draw_heaviest_space(model: FittedSpaces, axes: Axes, cells: Floats, target_name: str) -> None:
    (panel,) = panels(model, cells, 1)
    _draw_space(axes, panel)
    axes.set_title(f"The model's own space (its heaviest)\n{axes.get_title()}", fontsize=10)
    add_key([axes], panel, target_name)


def _draw_space(axes: Axes, panel: Panel) -> None:
    """Without the score that picked the space, which is no estimate of how well it does."""
    draw_panel(axes, panel, f"{percent(panel.space.weight)} of the vote")
