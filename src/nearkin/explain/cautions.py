"""What the reader of an explanation must not miss."""

import numpy as np

from nearkin.arrays import Bools
from nearkin.explain.cases import FILLED_IN
from nearkin.explain.wording import Wording
from nearkin.render.parts import Callout
from nearkin.render.text import counted, listed, number, percent
from nearkin.rules.isotonic import Isotonic

_TIE, _CLOSE = 1e-8, 0.1
_NAMED_COLUMNS = 4


def cautions(wording: Wording) -> list[Callout]:
    checks = _unfamiliar, _new_blanks, _filled_in, _by_score, _overruled, _close, _own_twin
    found = (check(wording) for check in checks)
    return [Callout(*caution) for caution in found if caution]


def _unfamiliar(wording: Wording) -> tuple[str, str] | None:
    explanation, unfamiliarity = wording.explanation, wording.explanation.unfamiliarity
    if not explanation.unfamiliar:
        return None
    sentences = []
    if unfamiliarity.mostly_unknown[0]:
        unknown = f"{unfamiliarity.unknown[0]:,} of its {counted(len(wording.columns), 'cell')}"
        sentences.append(f"In {unknown}, the value is missing or was never seen in training.")
    if unfamiliarity.far[0]:
        share = f"{100 * explanation.quantile:g}%"
        sentences.append(
            f"It lies further from the training rows than {share} of them do from the rest."
        )
    sentences += [*_strange_cells(wording), "Treat the prediction with caution."]
    return "This row is unfamiliar.", " ".join(sentences)


def _strange_cells(wording: Wording) -> list[str]:
    profile, query = wording.training.profile, wording.explanation.query
    found, order = wording.explanation.unfamiliarity, np.argsort(-profile.relevance, kind="stable")
    apart = np.zeros(len(order), dtype=bool)
    if found.far[0]:
        gaps = profile.familiarity.gaps(query.cells, wording.training.new)
        order, apart = np.argsort(-gaps, kind="stable"), gaps >= gaps.max() / 3
    unseen = profile.familiarity.usual.new(query.cells) & (found.lost[0] | apart)
    unseen[list(query.unseen)], missing = True, np.isnan(query.cells)
    marks = {
        "Outside the range of the training rows": found.out_of_range[0],
        "Seldom or never missing in training": missing & (found.lost[0] | _blanks(wording)),
        "Never seen in training": unseen,
    }
    marks["Furthest from the nearest training row in"] = apart & ~np.any([*marks.values()], axis=0)
    kinds = {kind: order[marked[order]].tolist() for kind, marked in marks.items()}

    def named(j: int) -> str:
        value = wording.writer.query(j, 24).removesuffix(" (new)")
        return wording.column_name(j) + f" ({value})" * (not missing[j])

    return [
        f"{kind}: {listed(list(map(named, columns)), _NAMED_COLUMNS)}."
        for kind, columns in kinds.items()
        if columns
    ]


def _blanks(wording: Wording) -> Bools:
    """Missing cells that the model reads, in columns that had none in training."""
    training, cells = wording.training, wording.explanation.query.cells
    return np.isnan(cells) & training.examples.complete_columns & training.profile.consulted


def _new_blanks(wording: Wording) -> tuple[str, str] | None:
    names = [wording.column_name(j) for j in np.flatnonzero(_blanks(wording)).tolist()]
    if not names or wording.explanation.unfamiliar:  # That caution names them.
        return None
    return f"Missing here, but never in training: {listed(names, _NAMED_COLUMNS)}.", (
        "The model takes such a cell as typical. The true value could change the prediction."
    )


def _filled_in(wording: Wording) -> tuple[str, str] | None:
    eligible = wording.explanation.eligible(wording.voters)
    if eligible.all():
        return None
    return "Too few training rows met the limits on who may vote.", (
        f"{np.count_nonzero(~eligible):,} of the {len(eligible):,} voters, with "
        f"{percent(wording.voter_weights[~eligible].sum())} of the vote, only filled in as the "
        f'nearest of the others. Such rows are marked "{FILLED_IN}".'
    )


def _by_score(wording: Wording) -> tuple[str, str] | None:
    if not isinstance(wording.training.ensemble.members[0].rule, Isotonic):
        return None
    return "The voters were chosen by score alone.", (
        "That keeps each column to its declared direction, but they need not resemble this row."
    )


def _overruled(wording: Wording) -> tuple[str, str] | None:
    if not wording.explanation.changed_by_class_weight:
        return None
    factors = np.asarray(wording.training.ensemble.class_weights)
    plain, winner = wording.explanation.plain_shares, wording.explanation.winner
    leader = int(np.where(factors < factors[winner], plain, -1).argmax())
    chosen, other = wording.winner, wording.quoted(leader)
    if factors[leader]:
        times = number(factors[winner] / factors[leader], 3)
        rule = f"a vote for {chosen} counts {times} times as much as one for {other}"
    else:
        rule = f"a vote for {other} counts for nothing"
    return "Class weights decided this.", (
        f"By themselves the training rows give {percent(plain[leader])} to {other} and "
        f"{percent(plain[winner])} to {chosen}, but the model was told that {rule}."
    )


def _close(wording: Wording) -> tuple[str, str] | None:
    if len(wording.likeliest) < 2:
        return None
    explanation = wording.explanation
    if (threshold := explanation.threshold) is not None:
        gap = abs(explanation.values[explanation.subject] - threshold)
        if gap >= _CLOSE * min(threshold, 1 - threshold):
            return None
        return "It was close.", f"The threshold is {100 * gap:.2g} points away."
    first, second = explanation.values[wording.likeliest[:2]]
    runner_up = wording.quoted(wording.likeliest[1])
    if first - second < _TIE:
        return "The vote was tied.", (
            f"{runner_up} has as much of it. A tie goes to the class with the nearer rows, "
            "and then to the more frequent one."
        )
    if first - second < _CLOSE - _TIE:
        return "It was close.", f"{runner_up} has {percent(second)} of the vote."
    return None


def _own_twin(wording: Wording) -> tuple[str, str] | None:
    """Several identical rows suggest coarse columns, and not a row that was trained on."""
    twins = [case for case in wording.listed if not case.differences.any()]
    if len(twins) != 1 or not twins[0].weight:
        return None
    return f"A training row has the same values: {twins[0].name}.", (
        "If that is this very row, it voted for itself, and this is no test of the model."
    )
