"""Which sign separates the cells of a text file."""

import re
from collections import Counter
from itertools import groupby

from nearkin.tables.parsing.kinds import is_value

_SIGNS = "\t;,|"  # those least likely to stand inside a cell come first
_QUOTED = re.compile(r'(?<![^,;\t| \n])"(?:[^"]|"")*+"')


def find_separator(head: list[str]) -> str:
    """The sign that splits the most lines in a row: one inside cells leaves the header whole."""
    runs = [list(run) for blank, run in groupby(head[:100], str.isspace) if not blank]
    titled = len(runs) > 1 and len(runs[1]) > len(runs[0])
    sample = _QUOTED.sub("x", "".join(line for run in runs[titled:] for line in run))
    splits = ({sign: _cells(line, sign) for sign in _SIGNS + " "} for line in sample.split("\n"))
    # A line that no sign splits tells nothing: it is a note, or a row of one cell.
    telling = [split for split in splits if any(split[sign] for sign in _SIGNS + " ")]
    scores = {sign: _score([split[sign] for split in telling]) for sign in _SIGNS + " "}
    best = max(scores, key=scores.__getitem__)
    # A file of one column may have a space in its name, or in a few of its cells.
    chance = best == " " and 2 * scores[best][1] <= sample.count("\n")
    return "," if chance or not telling else best


def _cells(line: str, sign: str) -> list[str]:
    """None if the sign does not split this line. Spaces do not where words hold another sign."""
    if sign != " ":
        return line.split(sign, 50) if sign in line else []
    # Tabs count as spaces only among runs of them.
    cells = line.split(None if "  " in line.strip() else " ", 50)[:50]
    marked = (cell for cell in cells if not set(_SIGNS).isdisjoint(cell))
    spaced = all(cell[0] != "," and is_value(cell) for cell in marked)
    return cells if spaced and len(cells) > 1 else []


def _score(rows: list[list[str]]) -> tuple[int, int, float]:
    """The longest run of split lines, how many have one length, and the share of values."""
    run = max((len(list(run)) for split, run in groupby(rows, bool) if split), default=0)
    alike = max(Counter(map(len, filter(None, rows))).values(), default=0)
    cells = [cell.strip() for row in rows[-10:] for cell in row]
    return run, alike, sum(map(is_value, cells)) / max(len(cells), 1)
