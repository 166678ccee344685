"""The result of `compare`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nearkin.evaluate.comparison.report import comparison_document
from nearkin.evaluate.comparison.standings import Standings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Standings):
    """`Standings`, which can be drawn and written."""

    def plot_lines(self) -> "Figure":
        from nearkin.evaluate.comparison.plots import plot_lines

        return plot_lines(self)

    def plot_wins(self) -> "Figure":
        from nearkin.evaluate.comparison.plots import plot_wins

        return plot_wins(self)

    def plot_ranks(self) -> "Figure":
        from nearkin.evaluate.comparison.plots import plot_ranks

        return plot_ranks(self)

    def plot_roc(self, datasets: Sequence[str] | None = None) -> "Figure":
        from nearkin.evaluate.comparison.plots import plot_roc

        return plot_roc(self, datasets)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write every table and plot as one self-contained HTML page."""
        comparison_document(self).write_page(path)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write each table as CSV, each plot as PNG, and `report.html`."""
        comparison_document(self).write_folder(folder)

    def __repr__(self) -> str:
        return comparison_document(self).as_text()
