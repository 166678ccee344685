"""An explanation as plain text."""

import textwrap

from nearkin.explain.cases import Case, query_text, weight_text
from nearkin.explain.cautions import cautions
from nearkin.explain.explanation import Explanation
from nearkin.explain.wording import Wording
from nearkin.render.terminal import format_table
from nearkin.render.text import percent, printable

_WIDTH = 88
_BAR = 30
_SHOWN_CELLS = 6


def explanation_text(explanation: Explanation) -> str:
    wording = Wording(explanation)
    blocks = [
        _opening(wording),
        _shares(wording),
        _cases(wording, wording.supporters_title, wording.supporters),
        _cases(wording, "The nearest rows that argue for another class", wording.rivals),
        _wrapped(f"{wording.remainder} {wording.naming}"),
        _columns("Most like the rows that decided", wording.like),
        _columns("Unlike the rows that decided", wording.unlike),
    ]
    return "\n\n".join(filter(None, blocks))


def brief_text(explanation: Explanation) -> str:
    """The verdict, which row it is for, and any warnings."""
    return _opening(Wording(explanation))


def _opening(wording: Wording) -> str:
    which = [printable(wording.explanation.query.origin), _own_values(wording)]
    paragraphs = [[wording.verdict, wording.grounds], list(filter(None, which))]
    blocks = ["\n".join(map(_wrapped, lines)) for lines in paragraphs if lines]
    blocks += [_wrapped(f"{heading} {text}", "! ") for heading, text in cautions(wording)]
    return "\n\n".join(blocks)


def _wrapped(text: str, indent: str = "") -> str:
    if len(indent + text) <= _WIDTH:
        return indent + text
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _shares(wording: Wording) -> str:
    rows = [
        [share.label, f"{percent(share.share, 1):>6}", "#" * round(_BAR * share.share)]
        + [f"{percent(share.plain, 1)} before class weights"] * wording.weighted
        for share in wording.shares
    ]
    return format_table(rows, text_columns=3)


def _own_values(wording: Wording) -> str:
    """The first few cells, by which a reader can check that this is the row they meant."""
    order = wording.training.column_order.tolist()
    cells = [
        f"{printable(wording.columns[j].name, 32)}={query_text(wording.explanation, j, 24)}"
        for j in order[:_SHOWN_CELLS]
    ]
    while len(cells) > 1 and len(", ".join(cells)) > _WIDTH - len("Its values: , …"):
        cells.pop()
    return f"Its values: {', '.join(cells)}{', …' * (len(order) > len(cells))}" if cells else ""


def _cases(wording: Wording, title: str, cases: list[Case]) -> str:
    if not cases:
        return ""
    rows = [
        [case.name, case.label, f"{weight_text(case.weight):>7}", case.differs_in] for case in cases
    ]
    header = ["Row", wording.label_heading, " Weight", "Differs most in (its value)"]
    return f"{title}\n{format_table([header, *rows], text_columns=4)}"


def _columns(title: str, rows: list[tuple[str, str, str]]) -> str:
    header = ("Column", "This row", "Those rows")
    return f"{title}\n{format_table([header, *rows], text_columns=3)}" if rows else ""
