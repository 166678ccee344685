"""One prediction as users get it: frames, text, a plot and a page."""

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nearkin.atomic import write_text
from nearkin.errors import check_whole, notify
from nearkin.explain import report
from nearkin.explain.change_table import no_changes
from nearkin.explain.plots import plot_explanation
from nearkin.explain.profile import ALIKE, UNALIKE
from nearkin.explain.records import as_record, changes_frame, cohort_frame, reasons_frame
from nearkin.explain.trace import Trace
from nearkin.explain.wording import Wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUPPORTERS = 10


class Explanation(Trace):
    """Why a model predicted what it did for one row. Print it, or show it in a notebook.

    The weights of a class's rows sum to its probability. For regression, the weighted mean of
    the rows' targets is the prediction.

    Examples
    --------
    >>> from nearkin import KNNClassifier
    >>> model = KNNClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> (why,) = model.explain([[0.4]])
    >>> print(why.prediction, why.rows, why.weights.round(2))
    a [0 1 2] [0.33 0.33 0.33]
    >>> print(why.reasons_for, round(why.baseline + why.reasons()["contribution"].sum(), 2))
    a 0.67
    """

    @property
    def reasons_for(self) -> Any:
        """The class whose probability `reasons` account for; None for regression."""
        return None if self.training.classes is None else self.training.classes[self.subject]

    def reasons(self) -> pd.DataFrame:
        """Each `column`, its `value` and its `contribution`, the largest either way first.

        The baseline plus the contributions is the prediction, or the probability of the predicted
        class. With a threshold, it is the probability held against that. `reasons_for` names it.
        """
        return reasons_frame(self)

    def changes(self, fixed: Any = ()) -> pd.DataFrame:
        """Few changes that together turn the decision, none of them in a `fixed` column.

        Each has a `column`, `from` and `to`, and the `row` and `name` of a training row of another
        class that has the new value. If none are found, the frame is empty, with a notice.
        """
        wording = Wording(replace(self, fixed=fixed))
        frame = changes_frame(wording.explanation)
        if frame.empty:
            notify(no_changes(wording))
        return frame

    def to_frame(self, n: int | None = None) -> pd.DataFrame:
        """The `n` heaviest of `rows` (all by default), with labels, names and original values."""
        check_whole("n", n, also=[None])
        rows, weights = self.weighted_rows()
        return self.training.frame(rows[:n], weight=weights[:n])

    def cohort(self) -> pd.DataFrame:
        """What the voters have in common, the most telling first.

        Each row has a `column` and its `trait` in words: a range from `low` to `high`, some
        `values`, or a `word`. Voters with that trait hold `share` of the voters' weight, where rows
        with it are `overall` of the table. `shared` is whether the explained row is like them.
        """
        return cohort_frame(Wording(self))

    def grid(self) -> pd.DataFrame:
        """Voters × columns: what each voter adds to its target for each column, heaviest first.

        The index is the voter's `row`, and a line adds up to its entry in `adjustments`.
        """
        rows, order = self.weighted_rows()[0], self.training.column_order
        index = pd.Index(self.training.names.positions[rows], name="row")
        names = [self.training.schema.used[j].name for j in order]
        return pd.DataFrame(self.adjustments_by_column(rows)[:, order], index, names)

    def to_dict(self, n: int | None = 100) -> dict[str, Any]:
        """The explanation in JSON's own types, with the `n` heaviest voters: all for None, and in
        a model with `voters`."""
        check_whole("n", n, also=[None])
        return as_record(Wording(self), n)

    def counterexamples(self) -> pd.DataFrame:
        """The nearest rows that argue for another class, whether or not they had a vote."""
        return self.training.frame(self.rivals, weight=self.weights_of(self.rivals))

    def compare_columns(self) -> pd.DataFrame:
        """For each column, the row's value and how far it is from its supporters', from 0 to 1."""
        training, profile = self.training, self.training.profile
        apart = partial(profile.differences, self.query.cells, new=training.new)
        voters, typical = training.examples.take(self.heaviest), profile.typical
        supporters = voters.cells[~self._opposed(voters.targets)][:_SUPPORTERS]
        others = self._opposed(typical.targets)
        others |= not others.any()
        near = pd.DataFrame(apart(supporters)).mean().to_numpy()  # NaN where no row voted
        usual = np.average(apart(typical.cells[others]), 0, typical.mass[others])
        verdicts = {
            "not used": ~profile.consulted,
            "like": (near <= ALIKE) & (near < usual),
            "unlike": near >= UNALIKE,
        }
        table = {
            "value": list(map(self.given, range(len(near)))),
            "difference": near,
            "usual_difference": usual,
            "verdict": np.select(list(verdicts.values()), list(verdicts), ""),
        }
        names = pd.Index([column.name for column in training.schema.used], name="column")
        return pd.DataFrame(table, names).iloc[training.column_order]

    def plot(self) -> "Figure":
        """The reasons and the heaviest voters and, where there is one, a picture of the vote."""

        return plot_explanation(Wording(self))

    def to_html(self, path: str | os.PathLike[str] | None = None, fixed: Any = None) -> str:
        """A self-contained page, also written to any `path`. `fixed` is as in `changes`."""
        shown = self if fixed is None else replace(self, fixed=fixed)
        html = report.page_document(Wording(shown)).as_html()
        if path is not None:
            write_text(path, html)
        return html

    def __repr__(self) -> str:
        return f"<Explanation of {self.query.name!r}: {str(self.prediction)!r}>"

    def __str__(self) -> str:
        return report.main_document(Wording(self)).as_text(report.WIDTH)

    def _repr_html_(self) -> str:
        return report.page_document(Wording(self)).as_html(fragment=True)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self) if len(printer.stack) <= 1 else repr(self))
