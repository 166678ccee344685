"""Self-contained HTML pages: no script, no link to anything outside the file."""

import base64
import os
import warnings
from functools import cache
from io import BytesIO
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from nearkin.atomic import replacing
from nearkin.render import style, text
from nearkin.version import VERSION

_MOST_VECTOR_POINTS = 500


def render(**context: Any) -> str:
    """Every value is escaped."""
    return _environment().get_template("document.html").render(context, version=VERSION)


def write_picture(path: str | os.PathLike[str], figure: Figure) -> None:
    with replacing(path) as file:
        _save(figure, file, format="png", dpi=130)


def figure_uri(figure: Figure) -> str:
    """The figure as an SVG `data:` address. Inside `<img>`, nothing in it can run or fetch."""
    for axes in figure.axes:
        for points in axes.collections:
            if len(np.asarray(points.get_offsets())) > _MOST_VECTOR_POINTS:
                points.set_rasterized(True)
    picture = BytesIO()
    # The browser draws the text, so it has the letters that Matplotlib's font lacks.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "nearkin"}
    with matplotlib.rc_context(settings):
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        _save(figure, picture, format="svg", dpi=160, metadata=blank)
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()


def _save(figure: Figure, file: Any, **options: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(file, **options)


def _as_text(value: object) -> object:
    return value if hasattr(value, "__html__") else text.printable(value)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nearkin.render"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        class_colour=style.class_colour,
        figure_uri=figure_uri,
        number=text.number,
        percent=text.percent,
    )
    return environment
