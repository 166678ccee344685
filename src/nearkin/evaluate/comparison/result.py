"""The result of `compare`."""

from nearkin.evaluate.comparison import plots
from nearkin.evaluate.comparison.report import comparison_document
from nearkin.evaluate.comparison.standings import Standings
from nearkin.render.document import Reported


class Comparison(Standings, Reported):
    """`Standings`, which can be drawn and written."""

    plot_lines = plots.plot_lines
    plot_wins = plots.plot_wins
    plot_ranks = plots.plot_ranks
    plot_roc = plots.plot_roc
    _document = staticmethod(comparison_document)

    def __repr__(self) -> str:
        return comparison_document(self).as_text()
