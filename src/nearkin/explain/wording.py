"""An explanation in words. The terminal, the notebook and the page all use them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nearkin.arrays import Ints
from nearkin.explain.cases import Case, cases, query_text, summary
from nearkin.explain.trace import Trace
from nearkin.explain.vote_parts import NEAR, VotePart
from nearkin.render.text import (
    counted,
    exact_number,
    listed,
    number,
    percent,
    printable,
    short_name,
)

_SHOWN_CLASSES = 5
_CLASSES_WITH_OWN_COLOURS = 6
_SHOWN_LIKENESSES = 5
_NOTABLE_SMOOTHING = 0.02
_FEW_VOTERS = 20


@dataclass(frozen=True)
class Share:
    label: str
    code: int | None
    """None for the remaining classes taken together."""
    share: float
    plain: float
    """Before class weights."""


class Wording:
    def __init__(self, explanation: Trace) -> None:
        self.explanation = explanation
        self.training = explanation.training
        self.classes = self.training.classes
        self.columns = self.training.schema.used
        self.own_spaces = self.training.own_spaces if self.columns else None
        self.target = short_name(self.training.names.target_name or "")
        self.label_heading = self.target or ("Target" if self.classes is None else "Class")
        self.voters, self.voter_weights = explanation.voters()
        self._targets = self.training.examples.targets[self.voters]
        self._agree = (self._targets == explanation.winner) | (self.classes is None)
        self._equal_weights = len(self.voters) and np.ptp(self.voter_weights) < 1e-9
        self.winner = self.quoted(explanation.winner)
        listed_rows = [explanation.supporters, explanation.rivals]
        rows = pd.unique(np.concatenate([*listed_rows, *(p.listed for p in explanation.parts)]))
        self.shown = cases(explanation, rows, explanation.weights_of(rows))
        self.supporters, self.rivals = map(self.cases_of, listed_rows)
        factors = self.training.ensemble.class_weights
        self.weighted = factors is not None and bool(np.ptp(factors))

    @property
    def verdict(self) -> str:
        explanation = self.explanation
        subject = f"For {printable(explanation.query.name, 120)}, the model predicts"
        subject += f" that {self.target} is" if self.target else ""
        if self.classes is None:
            return f"{subject} {self.amount(explanation.prediction)}."
        vote = "weighted vote" if self.weighted else "vote"
        share = percent(explanation.values.max())
        return f"{subject} {self.winner}, with {share} of the {vote}."

    @property
    def grounds(self) -> str:
        count = len(self.voters)
        if not count:
            basis = "the mean" if self.classes is None else "the class frequencies"
            return (
                f"No training row could vote as a neighbour, so this is only {basis} of them all."
            )
        if parts := self.explanation.parts:
            lines = list(map(self._grounds_of_part, parts))
            if (rest := 1 - sum(part.share for part in parts)) >= _NOTABLE_SMOOTHING:
                lines.append(f"The other {percent(rest)} is spread over all training rows.")
            return "\n".join(lines)
        if count > _FEW_VOTERS and not self._equal_weights:
            return self._grounds_of_many()
        rows = counted(count, "similar " * (not self.explanation.unfamiliar) + "training row")
        if self.classes is None:
            return f"That is the weighted mean of {rows}{self._spread()}. {self._overall_mean()}"
        agreeing = self._agree.sum()
        if agreeing == count:
            return f"{rows} voted, and {'it is' if count == 1 else 'all are'} {self.winner}."
        verb = "is" if agreeing == 1 else "are"
        nearer = "" if self._equal_weights else " Their votes differ in weight."
        return f"{rows} voted, and {agreeing:,} of them {verb} {self.winner}.{nearer}"

    @cached_property
    def shares(self) -> list[Share]:
        """The leading classes, then the rest as one."""
        if self.classes is None:
            return []
        values, plain = self.explanation.values, self.explanation.plain_shares
        order = np.argsort(-values, kind="stable")
        count = len(order)
        if count > _SHOWN_CLASSES + 1:
            count = int(np.clip(np.count_nonzero(values >= 0.005), 2, _SHOWN_CLASSES))
        shares = [Share(self.label(c), c, values[c], plain[c]) for c in order[:count].tolist()]
        if len(rest := order[count:]):
            label = f"{len(rest):,} other classes"
            shares.append(Share(label, None, values[rest].sum(), plain[rest].sum()))
        return shares

    @property
    def supporters_title(self) -> str:
        count = self._agree.sum()
        verb = "voted" if self.classes is None else f"argue for {self.winner}"
        if count <= len(self.supporters):
            return f"The training rows that {verb}"
        which = "nearest" if self._equal_weights else "heaviest"
        return f"The {len(self.supporters)} {which} of the {count:,} training rows that {verb}"

    @property
    def remainder(self) -> str:
        """Where the weight is that no shown row holds."""
        shown = [case for case in self.shown if case.weight]
        hidden = ~np.isin(self.voters, [case.row for case in shown])
        total = 1 - sum(case.weight for case in shown)
        if total < 1e-9:
            return "The rows shown hold all of the weight."
        on_voters = float(self.voter_weights[hidden].sum())
        parts = []
        if hidden.any():
            others = counted(hidden.sum(), "other row")
            backing = percent(self.voter_weights[hidden & self._agree].sum(), 1)
            side = "" if self.classes is None else f" ({backing} for {self.winner})"
            parts.append(f"{percent(on_voters, 1)} on {others} that voted{side}")
        if total - on_voters > 1e-9:
            parts.append(f"{percent(total - on_voters, 1)} spread over all the other training rows")
        held = percent(1 - total, 1)
        return f"The rows shown hold {held} of the weight. Not shown: {listed(parts)}."

    @property
    def naming(self) -> str:
        names = self.training.names
        if names.numbers is not None:
            return "Training rows are numbered from 1, not counting the header of their file."
        if names.ids is None:
            return "Positions count the training rows from 0."
        return f'Training rows are named by their "{short_name(names.id_name)}".'

    def cases_of(self, rows: Ints) -> list[Case]:
        by_row = {case.row: case for case in self.shown}
        return [by_row[row] for row in rows.tolist()]

    def label(self, code: int) -> str:
        return "" if self.classes is None else short_name(self.classes[code])

    def tone(self, code: int) -> int:
        """A class's place in the palette. Of many classes, those in question get the first places,
        unless the model's own pictures already give every class a colour."""
        if self.training.examples.n_classes <= _CLASSES_WITH_OWN_COLOURS or self.own_spaces:
            return code
        return self._classes_in_question.index(code)

    def quoted(self, code: int) -> str:
        return f'"{self.label(code)}"'

    def column_name(self, j: int) -> str:
        return short_name(self.columns[j].name)

    @cached_property
    def _classes_in_question(self) -> list[int | None]:
        codes = [self.explanation.winner, *(case.code for case in self.shown)]
        return list(dict.fromkeys([*codes, *(share.code for share in self.shares)]))

    def compared(self, columns: Ints) -> list[tuple[str, str, str]]:
        """Each column's name, the row's value, and the supporters' values."""
        return [
            (
                self.column_name(j),
                query_text(self.explanation, j, 32),
                summary(
                    self.columns[j], [case.cells[j] for case in self.supporters], self.training.new
                ),
            )
            for j in columns[:_SHOWN_LIKENESSES].tolist()
        ]

    def _grounds_of_part(self, part: VotePart) -> str:
        rows = f"{counted(part.n_rows, 'training row')} that the model scored like this one"
        if part.name == NEAR:
            rows = counted(part.n_rows, "near row")
        if self.classes is None:
            outcome = f"their weighted mean is {self.amount(part.outcome[0])}"
        else:
            backing = percent(part.outcome[self.explanation.winner])
            outcome = f"{backing} of their weight is on {self.winner}"
        return f"{percent(part.share)} of the vote comes from {rows}; {outcome}."

    def _grounds_of_many(self) -> str:
        """A count alone would mislead where most of the rows weigh next to nothing."""
        weights = self.voter_weights
        half = int(np.searchsorted(np.cumsum(weights), weights.sum() / 2)) + 1
        heaviest = "The heaviest holds" if half == 1 else f"The heaviest {half:,} hold"
        start = f"{len(weights):,} training rows voted, each with its own weight."
        start += f" {heaviest} {percent(weights[:half].sum())} of the total"
        if self.classes is None:
            return f"{start}{self._spread()}. {self._overall_mean()}"
        agreeing = self._agree[:half].sum()
        if half == 1:
            return f"{start}, and is {self.quoted(self._targets[0])}."
        verb, who = "is" if agreeing == 1 else "are", "all" if agreeing == half else f"{agreeing:,}"
        return f"{start}, and {who} of those {verb} {self.winner}."

    def amount(self, value: float) -> str:
        """With enough digits to tell apart targets that lie close together, such as years."""
        targets = self.training.profile.typical.targets
        ratio = abs(value) / (np.ptp(targets) or np.inf)
        return number(value, int(np.clip(np.log10(max(ratio, 1)), 0, 11)) + 4)

    def _overall_mean(self) -> str:
        return f"The mean of all training rows is {self.amount(self.training.examples.prior[0])}."

    def _spread(self) -> str:
        targets, weights = self._targets, self.voter_weights
        low, high = targets.min(), targets.max()
        if low == high:
            return f", all at {exact_number(low)}"
        if len(targets) <= len(self.supporters):
            return f", which range from {exact_number(low)} to {exact_number(high)}"
        ends = np.quantile(targets, [0.1, 0.9], method="inverted_cdf", weights=weights)
        return f", and 80% of the weight lies between {listed(list(map(self.amount, ends)))}"
