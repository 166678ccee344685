"""The voters as one list, heaviest first, with what the rest of the vote says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from rich.cells import cell_len

from nearkin.arrays import Floats, Ints
from nearkin.core.adjustments import Terms
from nearkin.explain.cases import FILLED_IN, Case, weight_text
from nearkin.explain.cohort import MOST_OF_THE_VOTE, blocs
from nearkin.explain.wording import Wording
from nearkin.render.parts import Cell, Note, Part, Row, TextTable
from nearkin.render.terminal import UNLIMITED
from nearkin.render.text import counted, listed, percent, printable

_MOST_COLUMNS, _BLOC_COLUMNS = 5, 2
_NAMED_BLOCS, _LEAST_BLOC = 4, 0.05


def voter_list(wording: Wording, width: int) -> TextTable:
    cases, count = wording.listed, len(wording.voters)
    title = f"The {len(cases)} heaviest of {count:,} voters" if len(cases) < count else "The voters"
    return replace(
        case_table(wording, cases, width, list(_rest(wording))), title=title, note=_trend(wording)
    )


def case_table(
    wording: Wording, cases: list[Case], width: int, rest: Sequence[Row] = ()
) -> TextTable:
    """Each case beneath the explained row, in as many main columns as fit in `width` letters."""
    adjusted = np.flatnonzero(np.any([case.adjustments for case in cases], axis=0)).tolist()
    mapped = wording.places.columns if wording.places else []
    trace = wording.explanation
    main = dict.fromkeys(adjusted + trace.main_columns + trace.leading_columns[:3])
    columns = [j for j in main if j not in mapped][:_MOST_COLUMNS]
    # Two columns say more than the remark on each case, which goes before they do.
    layouts = [(count, True) for count in range(len(columns), min(len(columns), 2) - 1, -1)]
    for count, remarked in [*layouts, (3, False), (2, False), (1, False)]:
        table = _table(wording, cases, columns[:count], rest, remarked)
        if max(map(cell_len, table.as_text(UNLIMITED).splitlines())) <= width:
            break
    return table


def whole_vote(wording: Wording) -> Part:
    """What a list of the heaviest cannot show: blocs of light rows, and how thin the vote is."""
    weights, lines = wording.voter_weights, []
    if len(wording.listed) < len(weights):
        trace, levels = wording.explanation, wording.training.examples.levels
        whole = trace.weighted_rows()
        found = (_blocs(wording, j, *whole) for j in trace.main_columns if levels[j])
        lines = list(islice(filter(None, found), _BLOC_COLUMNS))
        lines += _identical(wording)
        if np.ptp(weights) > 1e-9:
            half = int(np.searchsorted(np.cumsum(weights)[:-1], 0.5)) + 1
            holds = "voter holds" if half == 1 else f"{half:,} voters hold"
            lines.append(f"The heaviest {holds} {percent(weights[:half].sum())} of the vote.")
    return Note("", lines, muted=True)


def label_cell(wording: Wording, case: Case) -> Cell:
    return Cell(case.label, code=None if wording.classes is None else wording.tone(case.code))


def shade(case: Case, j: int) -> float:
    apart = case.differences[j]
    return -0.4 * apart * (apart > 0.1)


def _table(
    wording: Wording, cases: list[Case], columns: list[int], rest: Sequence[Row], remarked: bool
) -> TextTable:
    writer, places = wording.writer, wording.places
    heaviest = max(case.weight for case in wording.listed + cases) or 1.0
    extras = ["Adjusted"] * wording.adjusted + ["Distance"] * bool(places)
    names = [printable(wording.columns[j].name, 24) for j in columns]
    header = ["Row", wording.label_heading, "Weight", "", *extras, *names]
    header += ["Differs most in"] * remarked
    own: list[str | Cell] = ["This row", "", "", Cell("", "weight-bar"), *[""] * len(extras)]
    own += [Cell(writer.query(j, 26), "value") for j in columns] + [""] * remarked
    rows: list[Row] = []
    for case in cases:
        name = f"{case.rank}. " * bool(places and case in wording.listed) + case.name
        row = [Cell(name, remark=FILLED_IN * (not case.eligible)), label_cell(wording, case)]
        row += [Cell(weight_text(case.weight))]
        row += [Cell("", "weight-bar", wording.tone(case.code), case.weight / heaviest)]
        if wording.adjusted:
            row += [Cell(writer.amount(case.vote), "value")]
        if places:
            row += [Cell(places.distance_text(case.cells), "value")]
        for j in columns:
            row += [Cell(writer.cell(j, case.cells[j], 26), "value", shade=shade(case, j))]
        rows.append(row + [Cell(_difference(wording, case, columns), "aside")] * remarked)
    return TextTable(
        "",
        header,
        rows,
        figures=(1 if wording.classes is None else 2, 2, *range(4, 4 + len(extras))),
        style="cases",
        subheaders=[own] if columns else (),
        totals=[[*row, *[""] * (len(header) - len(row))] for row in rest],
    )


def _difference(wording: Wording, case: Case, shown: list[int]) -> str:
    """The one that counts most, by its size and by how much its column matters here."""
    counts = case.differences * wording.explanation.importance
    if not counts.any():
        return "nothing that the model uses" if case.differences.any() else "nothing: identical"
    j = int(counts.argmax())
    if wording.places and j in wording.places.columns:
        return "where it is"
    value = f" ({wording.writer.cell(j, case.cells[j], 16)})" * (j not in shown)
    return printable(wording.columns[j].name, 24) + value


def _rest(wording: Wording) -> Iterator[Row]:
    """The lines that make the list add up to the prediction."""
    trace, shown = wording.explanation, np.array([case.row for case in wording.listed])
    voted, spread = wording.voter_weights.sum(), trace.outcome_without(wording.voters)
    lines = {
        counted(len(wording.voters) - len(shown), "other voter"): (
            voted - trace.weights_of(shown).sum(),
            trace.outcome_without(shown) - spread,
        ),
        "All other rows": (1 - voted, spread),
    }
    for name, (weight, owed) in lines.items():
        if weight > 1e-6:
            outcome = wording.outcome_text(owed / weight)
            if wording.adjusted:
                yield [name, "", percent(weight, 1), Cell("", "weight-bar"), Cell(outcome, "value")]
            else:
                yield [name, outcome, percent(weight, 1)]


def _identical(wording: Wording) -> list[str]:
    """Where the list can show only some of the rows that equal this one."""
    if wording.listed[-1].differences.any():
        return []
    trace, cells = wording.explanation, wording.training.examples.cells[wording.voters]
    same = np.isclose(cells, trace.query.cells, 0, 0, equal_nan=True).all(axis=1)
    if (count := np.count_nonzero(same)) <= len(wording.listed):
        return []
    weight = wording.voter_weights[same].sum()
    owed = trace.outcome_without(wording.voters[:0]) - trace.outcome_without(wording.voters[same])
    say = "their mean is" if wording.classes is None else "are"
    return [
        f"{count:,} voters have the same values as this row. They hold {percent(weight)} of the "
        f"vote, and {say} {wording.outcome_text(owed / weight)}."
    ]


def _blocs(wording: Wording, j: int, rows: Ints, row_weights: Floats) -> str:
    cells, weights = blocs(wording.training.examples.cells[rows, j], row_weights)
    own = np.isclose(cells, wording.explanation.query.cells[j], 0, 0, equal_nan=True)
    # A bloc that is no heavier than the heaviest row hides nothing from the list.
    least = max(_LEAST_BLOC, wording.voter_weights.max() + 1e-9)
    if weights[0] < least or weights[own].sum() >= MOST_OF_THE_VOTE:
        return ""
    named = own | (weights >= _LEAST_BLOC) & (np.arange(len(cells)) < _NAMED_BLOCS)
    named |= np.count_nonzero(~named) == 1
    parts = [
        f"{wording.writer.cell(j, cells[at], 32)} {percent(weights[at])}"
        + " (as this row)" * bool(own[at])
        for at in np.flatnonzero(named)
    ]
    if (others := weights[~named].sum()) > 1e-6:
        parts.append(f"others {percent(others)}")
    return f"The whole vote by {wording.column_name(j)}: {listed(parts)}."


def _trend(wording: Wording) -> str:
    """The heaviest voter's adjustment, spelt out: for its date, and for being of another series."""
    examples, writer = wording.training.examples, wording.writer
    timed = examples.levels == 0
    case = next((case for case in wording.listed if case.adjustments[timed].any()), None)
    if case is None:
        return ""
    j, target = int(np.abs(case.adjustments * timed).argmax()), examples.targets[case.row]
    change, date = case.adjustments[j], writer.cell(j, case.cells[j])
    # A trend that adds the same to every row is a different share of each.
    scaled = Terms.of(wording.training.ensemble.adjustments, case.cells[None]).factors[0] != 1
    by_share = scaled and target > abs(change)
    size = percent(abs(change) / target) if by_share else writer.amount(abs(change))
    moved = f"has {'risen' if change > 0 else 'fallen'} by {size} since"
    if case.cells[j] > wording.explanation.query.cells[j]:
        moved = f"was {size} {'higher' if change > 0 else 'lower'} at this row's date"
    when = f"{'on' if date[0].isdigit() else 'in'} {date}"
    if wording.columns[j].kind != "date":
        when = f"in {wording.column_name(j)} {date}"
    series = [
        f"{writer.change(case.adjustments[other])} for {wording.column_name(other)}"
        for other in np.flatnonzero(case.adjustments * ~timed).tolist()
    ]
    so = f"With {listed(series)}, it" if series else "So it"
    return (
        f"Each is adjusted for the trend: {case.name} had {case.label} {when}, and "
        f"{wording.target or 'the target'} {moved}. {so} "
        f"votes {writer.amount(case.vote)}."
    )
