"""The result of `score`, and its report."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from nearkin.arrays import Bools
from nearkin.evaluate.scorecard import summary
from nearkin.evaluate.scorecard.by_group import ByGroup
from nearkin.evaluate.scorecard.figures import Figure
from nearkin.evaluate.scorecard.result import Scorecard
from nearkin.explain.drift import Drift
from nearkin.render.document import Document, as_text
from nearkin.render.parts import Callout, Note, Part, TextTable
from nearkin.render.text import counted, number, percent, printable, short_name

_MOST_COLUMNS_LISTED = 30


@dataclass(frozen=True, eq=False, repr=False)
class ModelScore:
    """How a fitted model does on a table.

    Attributes
    ----------
    scorecard : the figures, `per_class()` and `thresholds()`; None for a table without labels.
    drift : the columns that differ from training, by their effect on the predictions.
    unfamiliar : for each row, whether it is unlike the training rows.
    """

    scorecard: Scorecard | None
    drift: list[Drift]
    unfamiliar: Bools
    target: str
    of_classes: bool

    @property
    def figures(self) -> dict[str, Figure]:
        """By name, each with its `value`, `interval` and `no_model` value."""
        return {} if self.scorecard is None else self.scorecard.figures

    @property
    def by_group(self) -> ByGroup | None:
        """With `by`: each group's figures, `to_frame()` and the `gaps` between them."""
        return None if self.scorecard is None else self.scorecard.by_group

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "rows": len(self.unfamiliar),
            "unfamiliar": int(self.unfamiliar.sum()),
            "drift": list(map(asdict, self.drift)),
            "score": None if self.scorecard is None else self.scorecard.to_dict(),
        }

    def report(
        self, path: str | os.PathLike[str], source: str = "the table", notices: Sequence[str] = ()
    ) -> None:
        """Write the figures, the plots and the drifted columns as one self-contained HTML page."""
        from nearkin.evaluate.scorecard.page import page_parts

        card, target, parts = self.scorecard, short_name(self.target), self.parts()
        some = counted(len(self.drift), "column has", "columns have") if self.drift else None
        title = f"{some or 'No column has'} drifted from training."
        if card is not None:
            title = summary.headline(card, target, "these rows") + f" {title}" * bool(some)
            parts += page_parts(card, target)
        parts += [Callout("", text, warning=False) for text in notices]
        lead = f"A saved model was put to {counted(len(self.unfamiliar), 'row')} of {source}."
        Document(title, lead, parts).write_page(path)

    def parts(self) -> list[Part]:
        if (card := self.scorecard) is None:
            return [self._drift_part()]
        figures = summary.figure_facts(card, f"Scored on {counted(len(card.units), 'row')}")
        details = summary.detail_tables(card)
        return [figures, *summary.verdict(card), self._drift_part(), *details]

    def __repr__(self) -> str:
        return as_text(self.parts(), 100)

    def _drift_part(self) -> Part:
        marked = self.unfamiliar
        note = (
            f"Unfamiliar rows: {marked.sum():,} of {len(marked):,} ({percent(marked.mean(), 1)})."
        )
        if not self.drift:
            return Note("No column has drifted from training", [note])
        moved = partial(percent, decimals=1) if self.of_classes else partial(number, digits=3)
        rows = [
            [short_name(each.column), moved(each.effect), printable(each.text)]
            for each in self.drift[:_MOST_COLUMNS_LISTED]
        ]
        if len(rows) < len(self.drift):
            note += f" These are the {len(rows)} chief of {len(self.drift):,} columns."
        what = "probabilities" if self.of_classes else "prediction"
        note = f"The effect is how far the change moves an average row's {what}. {note}"
        header = ["Column", "Effect", "What changed"]
        title = "Columns that have drifted from training"
        return TextTable(title, header, rows, note, figures=(1,))
