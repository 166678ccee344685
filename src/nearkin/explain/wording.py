"""An explanation in words. The terminal, the notebook and the page all use them."""

from functools import cached_property

import numpy as np

from nearkin.arrays import Floats
from nearkin.explain.cases import Case, Writer, cases
from nearkin.explain.cohort import MOST_OF_THE_VOTE, Trait, traits
from nearkin.explain.places import Bearings, find_places, kilometres_text
from nearkin.explain.trace import COVERAGE, Trace
from nearkin.render.style import TOLD_BY_COLOUR
from nearkin.render.text import counted, listed, percent, printable, short_name
from nearkin.rules.isotonic import Isotonic

_LISTED, _MOST_COMPARABLES = 8, 1000
_NAMED_TRAITS = 3
_NOTABLE_SMOOTHING = 0.01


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
        self.winner = self.quoted(explanation.winner)
        self.writer = Writer(explanation)
        factors = self.training.ensemble.class_weights
        self.likeliest = np.argsort(-explanation.values, kind="stable").tolist()
        self.weighted = factors is not None and bool(np.ptp(factors))

    @cached_property
    def listed(self) -> list[Case]:
        """The heaviest voters, whatever they say; all, if they are few or are comparables."""
        count = _LISTED if len(self.voters) > 1.5 * _LISTED else len(self.voters)
        count = _MOST_COMPARABLES if self.training.n_comparables else count
        return cases(self.explanation, self.explanation.heaviest[:count], self.writer)

    @cached_property
    def rivals(self) -> list[Case]:
        return cases(self.explanation, self.explanation.rivals, self.writer)

    @cached_property
    def traits(self) -> list[Trait]:
        return traits(self.explanation)

    @cached_property
    def places(self) -> Bearings | None:
        return find_places(self.explanation) if len(self.voters) else None

    @property
    def adjusted(self) -> bool:
        return any(case.adjustments.any() for case in self.listed)

    @property
    def verdict(self) -> str:
        explanation = self.explanation
        subject = f"For {printable(explanation.query.name, 120)}, the model predicts"
        subject += f" that {self.target} is" if self.target else ""
        if self.classes is None:
            return f"{subject} {self.writer.amount(explanation.prediction)}."
        if explanation.threshold is not None:
            sought, share = explanation.subject, explanation.values[explanation.subject]
            reached = "reaches" if sought == explanation.winner else "is under"
            return (
                f"{subject} {self.winner}: the probability of {self.quoted(sought)}, "
                f"{percent(share, 1)}, {reached} the threshold of {100 * explanation.threshold:g}%."
            )
        vote = "weighted vote" if self.weighted else "vote"
        share = percent(explanation.values[explanation.winner])
        return f"{subject} {self.winner}, with {share} of the {vote}."

    @property
    def interval(self) -> str:
        if self.explanation.interval is None:
            return ""
        low, high = map(self.writer.amount, self.explanation.interval)
        return f"The true value is likely between {low} and {high} ({percent(COVERAGE)} interval)."

    @property
    def grounds(self) -> str:
        """The whole vote in a sentence."""
        if not len(self.voters):
            basis = "the mean" if self.classes is None else "the class frequencies"
            return (
                f"No training row could vote as a neighbour, so this is only {basis} of them all."
            )
        rows = counted(len(self.voters), "training row")
        if isinstance(self.training.ensemble.members[0].rule, Isotonic):
            rows += " that scored like this one"
        elif not self.explanation.unfamiliar:
            rows += " like this one"
        if len(self.voters) == 1 and self.voter_weights[0] > 1 - 1e-9 and not self.adjusted:
            return f"{rows} decided alone: {self.listed[0].name}, with {self.listed[0].label}."
        shared = self._phrases(shared=True)[:_NAMED_TRAITS]
        mostly = f" (mostly {'; '.join(shared)})" if shared else ""
        lacked = listed(self._phrases(shared=False)[: _NAMED_TRAITS - 1])
        unlike = f" Unlike this row, most have {lacked}." if lacked else ""
        return f"{rows} voted{mostly}: {self._outcome()}.{unlike}"

    def trait_text(self, trait: Trait) -> str:
        if trait.word:
            return f'with "{printable(trait.word, 32)}"'
        texts = (self.writer.cell(trait.column, cell, 32) for cell in trait.ends or trait.cells)
        texts = (f'"{text}"' if trait.cells and " " in text else text for text in texts)
        return (" to " if trait.ends else " or ").join(dict.fromkeys(texts))

    def outcome_text(self, outcome: Floats) -> str:
        """How some rows voted: their mean, or the share of the class that the page is about."""
        if self.classes is None:
            return self.writer.amount(outcome[0])
        subject = self.explanation.subject
        return f"{percent(outcome[subject])} {self.label(subject)}"

    @property
    def naming(self) -> str:
        names = self.training.names
        if names.numbers is not None:
            return "Training rows are numbered from 1, not counting the header of their file."
        if names.ids is None:
            return "Positions count the training rows from 0."
        return f'Training rows are named by their "{short_name(names.id_name)}".'

    def label(self, code: int) -> str:
        return "" if self.classes is None else short_name(self.classes[code])

    def tone(self, code: int) -> int:
        """A class's place in the palette. Of many classes, the likeliest get the first places,
        unless the model's own pictures already give every class a colour."""
        if self.training.examples.n_classes <= TOLD_BY_COLOUR or self.own_spaces:
            return code
        return self.likeliest.index(code)

    def quoted(self, code: int) -> str:
        return f'"{self.label(code)}"'

    def column_name(self, j: int) -> str:
        return short_name(self.columns[j].name)

    def _outcome(self) -> str:
        """Of the voters alone, and then with the weight that is spread over all rows."""
        trace, examples = self.explanation, self.training.examples
        vote, at = trace.vote, trace.subject
        votes, write = examples.targets[vote.rows], self.writer.amount
        if self.classes is None:
            votes, whole = votes + trace.adjustments_of(vote.rows), trace.values[at]
        else:
            votes, whole, write = votes == at, trace.plain_shares[at], _share_text
        tempered = vote.prior_weight >= _NOTABLE_SMOOTHING
        own = write(vote.weights / vote.weights.sum() @ votes if tempered else whole)
        overall = write(examples.prior[at])
        if self.classes is None:
            adjusted = ", once each is adjusted to this row," * self.adjusted
            text = f"their weighted mean{adjusted} is {own}, against {overall} for all rows"
        else:
            by_weight = " by weight" * bool(np.ptp(vote.weights) > 1e-9)
            text = f"{own}{by_weight} are {self.quoted(at)}, against {overall} of all rows"
        if write(whole) != own:
            text += f". To allow for chance, the model tempers that to {write(whole)}"
        return text

    def _phrases(self, shared: bool) -> list[str]:
        """Traits in the main columns. Those of latitude and longitude are told as one distance."""
        main, places = self.explanation.main_columns + self.training.limited_columns, self.places

        def phrase(trait: Trait) -> str:
            if not (places and shared and trait.column in places.columns):
                return f"{self.column_name(trait.column)} {self.trait_text(trait)}"
            apart = places.distances(self.training.examples.cells[self.voters])
            most = np.quantile(
                apart, MOST_OF_THE_VOTE, method="inverted_cdf", weights=self.voter_weights
            )
            return f"within {kilometres_text(most)}"

        wanted = [trait for trait in self.traits if trait.shared == shared and trait.column in main]
        # That the voters came before the explained row goes without saying.
        wanted = [t for t in wanted if shared or not self.training.profile.dates[t.column]]
        return list(dict.fromkeys(map(phrase, wanted)))


def _share_text(value: float) -> str:
    return percent(value, int(1e-6 < value < 0.095))
