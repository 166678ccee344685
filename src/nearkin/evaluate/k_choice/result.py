"""The result of `choose_k`."""

from nearkin.evaluate.k_choice import plots
from nearkin.evaluate.k_choice.report import k_document, reason
from nearkin.evaluate.k_choice.scores import KScores
from nearkin.render.document import Reported


class KChoice(KScores, Reported):
    """`KScores`, which can be drawn and written."""

    plot = plots.plot_scores
    plot_wins = plots.plot_wins
    _document = staticmethod(k_document)

    @property
    def reason(self) -> str:
        """Why `best_k` is recommended, in a few sentences."""
        return reason(self)

    def __repr__(self) -> str:
        return f"<KChoice: {self.reason}>"
