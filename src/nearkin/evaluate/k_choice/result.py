"""The result of `choose_k`."""

import os
from typing import TYPE_CHECKING

from nearkin.evaluate.k_choice.report import k_document, reason
from nearkin.evaluate.k_choice.scores import KScores

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class KChoice(KScores):
    """`KScores`, which can be drawn and written."""

    @property
    def reason(self) -> str:
        """Why `best_k` is recommended, in a few sentences."""
        return reason(self)

    def plot(self) -> "Figure":
        """Notched box plots of the scores, with their means."""
        from nearkin.evaluate.k_choice.plots import plot_scores

        return plot_scores(self)

    def plot_wins(self) -> "Figure":
        from nearkin.evaluate.k_choice.plots import plot_wins

        return plot_wins(self)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write every table and plot as one self-contained HTML page."""
        k_document(self).write_page(path)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write each table as CSV, each plot as PNG, and `report.html`."""
        k_document(self).write_folder(folder)

    def __repr__(self) -> str:
        return f"<KChoice: {self.reason}>"
