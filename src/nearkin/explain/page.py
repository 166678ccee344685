"""An explanation as a page, or as part of a notebook."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.explain.cases import Case, cell_text, query_text, weight_text
from nearkin.explain.cautions import cautions
from nearkin.explain.explanation import Explanation
from nearkin.explain.plots import draw_maps
from nearkin.explain.wording import Wording
from nearkin.render import page
from nearkin.render.legends import Gallery

_ROWS_BESIDE = 8
_OPEN_COLUMNS = 32
_LEADING_COLUMNS = 20
_MOST_COLUMNS = 1000


@dataclass(frozen=True)
class Line:
    """One column of the table, across the explained row and the rows beside it."""

    name: str
    consulted: bool
    own: str
    cells: list[tuple[str, float]]
    """Each row's value, and its difference from the explained row's."""


def explanation_page(explanation: Explanation, path: str | os.PathLike[str] | None) -> str:
    wording = Wording(explanation)
    html = page.render(
        "explain/templates/explanation.html", **_context(wording), maps=draw_maps(wording)
    )
    if path is not None:
        page.write_page(path, html)
    return html


def notebook_fragment(explanation: Explanation) -> str:
    return page.render(
        "explain/templates/explanation_cell.html", **_context(Wording(explanation)), maps=Gallery()
    )


def _context(wording: Wording) -> dict[str, Any]:
    beside = [*wording.supporters[: _ROWS_BESIDE - len(wording.rivals)], *wording.rivals]
    leading, others = _split_columns(wording)
    return {
        "wording": wording,
        "cautions": cautions(wording),
        "beside": beside,
        "leading": [_line(wording, beside, j) for j in leading],
        "others": [_line(wording, beside, j) for j in others[:_MOST_COLUMNS]],
        "n_others": len(others),
        "n_constant": len(wording.training.schema.columns) - len(wording.columns),
        "heaviest": max((case.weight for case in wording.shown), default=0.0) or 1.0,
        "weight_text": weight_text,
    }


def _split_columns(wording: Wording) -> tuple[list[int], list[int]]:
    """Of a wide table, the columns that say most come first and the others are folded away."""
    order = wording.training.column_order.tolist()
    if len(order) <= _OPEN_COLUMNS:
        return order, []
    similarity = wording.explanation.similarity
    consulted = [j for j in order if similarity.influence[j]]
    unlike = similarity.unlike[: _LEADING_COLUMNS // 4]
    ranked = np.concatenate([unlike, similarity.like, np.array(consulted, dtype=np.int64)])
    leading = set(list(dict.fromkeys(ranked.tolist()))[:_LEADING_COLUMNS])
    return [j for j in order if j in leading], [j for j in order if j not in leading]


def _line(wording: Wording, beside: list[Case], j: int) -> Line:
    return Line(
        wording.column_name(j),
        bool(wording.training.profile.consulted[j]),
        query_text(wording.explanation, j),
        [(cell_text(wording.columns[j], case.cells[j]), case.differences[j]) for case in beside],
    )
