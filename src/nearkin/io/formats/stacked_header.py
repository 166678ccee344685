"""Column names that take two rows: questions above their parts, or groups above their columns."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from nearkin.tables.parsing.dates import is_moment
from nearkin.tables.parsing.kinds import is_value, is_word

# What SurveyMonkey writes below a question that has no parts.
FILLER = re.compile(
    r"(?:open-ended )?response|antwort|réponse|respuesta|r[ei]sposta|reactie|svar", re.IGNORECASE
)
YEAR = re.compile(r"(?:19|20)\d\d")


def stacked_names(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """A name that spans columns is joined to each of theirs. Any other stands alone."""
    spanned, names, group = _spanned(upper, lower), [], ""
    for at, (top, own) in enumerate(zip_longest(upper, lower, fillvalue="")):
        group = top or group
        names.append(
            f"{group}: {own}" if at in spanned and not FILLER.fullmatch(own) else top or own
        )
    return names


def continues_names(
    upper: Sequence[str], lower: Sequence[str], data: Sequence[Sequence[str]]
) -> bool:
    """Whether `lower` is a second row of names, judged against the rows of `data` below it."""
    spanned = _spanned(upper, lower)
    columns = list(zip_longest(upper, lower, *data, fillvalue=""))
    parts = [columns[at][1:] for at in spanned]
    alone = [column for at, column in enumerate(columns) if column[0] and at not in spanned]
    notes = [own for top, own, *_ in alone if own not in ("", top)]
    if any(own and own != top and (is_value(own) or own in rest) for top, own, *rest in alone):
        return False
    # A respondent's number, say, is in every row of data.
    unlike_data = any(own in ("", top) and all(rest) for top, own, *rest in alone)
    if not parts:
        fillers = len(list(filter(FILLER.fullmatch, notes)))
        alike = len(set(notes)) < len(notes) and all(map(is_word, notes))
        asked = [own.endswith("?", 1) and "?" not in "".join(rest) for _, own, *rest in alone]
        unlike = [any(rest) and _stands_out(own, rest) for _, own, *rest in alone]
        apart = len(unlike) > 1 and all(unlike)
        return fillers + alike + unlike_data > 1 or sum(asked) + apart > 1
    if any(is_value(own) for own, *_ in parts):
        periods = all(YEAR.fullmatch(own) and own not in rest for own, *rest in parts) or all(
            is_moment(own) and not any(map(is_moment, rest)) for own, *rest in parts
        )
        return periods or (unlike_data and _are_steps([own for own, *_ in parts]))
    # The column of a box to tick holds its own name, and nothing else.
    new = all(own not in rest or set(rest) <= {own, ""} for own, *rest in parts)
    return (unlike_data and new) or all(_stands_out(own, rest) for own, *rest in parts)


def _spanned(upper: Sequence[str], lower: Sequence[str]) -> set[int]:
    """The columns that share a cell of `upper`: it is repeated, or followed by blank ones."""
    spanned: set[int] = set()
    for at in range(1, len(lower)):
        top, left = (upper[one] if one < len(upper) else "" for one in (at, at - 1))
        if lower[at] and lower[at - 1] and top in ("", left) and (left or at - 1 in spanned):
            spanned |= {at - 1, at}
    return spanned


def _are_steps(cells: list[str]) -> bool:
    """As the points of a scale are: 1, 2, 3, and from 1 again under the next question."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 4]
    return len(set(numbers)) > 1 and all(b in (a + 1, numbers[0]) for a, b in pairwise(numbers))


def _stands_out(word: str, column: list[str]) -> bool:
    """Whether a word is above numbers, or above a few categories that it is not one of."""
    filled = list(filter(None, column))
    few = 4 * len(set(filled)) <= len(filled)
    return is_word(word) and word not in filled and (few or all(map(is_value, filled[:20])))
