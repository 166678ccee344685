"""An explanation as a page, or as part of a notebook."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.explain.cases import Case, cell_text, query_text, weight_text
from nearkin.explain.cautions import cautions
from nearkin.explain.explanation import Explanation
from nearkin.explain.plots import draw_maps
from nearkin.explain.wording import Story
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
    story = Story(explanation)
    html = page.render(
        "explain/templates/explanation.html", **_context(story), maps=draw_maps(story)
    )
    if path is not None:
        page.write_page(path, html)
    return html


def notebook_fragment(explanation: Explanation) -> str:
    return page.render(
        "explain/templates/explanation_cell.html", **_context(Story(explanation)), maps=Gallery()
    )


def _context(story: Story) -> dict[str, Any]:
    beside = [*story.supporters[: _ROWS_BESIDE - len(story.rivals)], *story.rivals]
    leading, others = _split_columns(story)
    return {
        "story": story,
        "cautions": cautions(story),
        "beside": beside,
        "leading": [_line(story, beside, j) for j in leading],
        "others": [_line(story, beside, j) for j in others[:_MOST_COLUMNS]],
        "n_others": len(others),
        "n_constant": len(story.casebook.schema.columns) - len(story.columns),
        "heaviest": max((case.weight for case in story.shown), default=0.0) or 1.0,
        "weight_text": weight_text,
    }


def _split_columns(story: Story) -> tuple[list[int], list[int]]:
    """Of a wide table, the columns that say most come first and the others are folded away."""
    order = story.casebook.column_order.tolist()
    if len(order) <= _OPEN_COLUMNS:
        return order, []
    likeness = story.explanation.likeness
    consulted = [j for j in order if likeness.influence[j]]
    unlike = likeness.unlike[: _LEADING_COLUMNS // 4]
    ranked = np.concatenate([unlike, likeness.like, np.array(consulted, dtype=np.int64)])
    leading = set(list(dict.fromkeys(ranked.tolist()))[:_LEADING_COLUMNS])
    return [j for j in order if j in leading], [j for j in order if j not in leading]


def _line(story: Story, beside: list[Case], j: int) -> Line:
    return Line(
        story.column_name(j),
        bool(story.casebook.survey.consulted[j]),
        query_text(story.explanation, j),
        [(cell_text(story.columns[j], case.cells[j]), case.differences[j]) for case in beside],
    )
