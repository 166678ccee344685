"""Which sign separates the cells of a text file."""

import re
from collections import Counter
from itertools import groupby

from nearkin.errors import notify
from nearkin.render.text import quoted
from nearkin.tables.parsing.cells import FEW_CODES
from nearkin.tables.parsing.dates import is_moment
from nearkin.tables.parsing.kinds import is_value, is_word

_SIGNS = "\t;,|"  # those least likely to stand inside a cell come first
_MOST_WORDS = 5
_BARE_COMMA = re.compile(r"(?<!\d),|,(?!\d)|,\d+[.,]")
_QUOTED = re.compile(r'(?<![^,;\t| \n])"(?:[^"]+|"")*+(?:"|\Z)')


def find_separator(head: list[str], several_columns: bool) -> str:
    """The sign that splits the most lines in a row: one inside cells leaves the header whole."""
    unquoted = _QUOTED.sub("x", "".join(head)).split("\n")[:100]
    runs = [list(run) for filled, run in groupby(unquoted, _is_filled) if filled]
    titled = len(runs) > 1 and len(runs[1]) > len(runs[0])
    lines = [line for run in runs[titled:] for line in run]
    widths = {len(line.split()) for line in lines}
    if len(widths) == 1 and min(widths) > 2 and set(_SIGNS).isdisjoint(lines[0]):
        return " " if several_columns or not _are_phrases(lines) else ","
    splits = [{sign: _cells(line, sign) for sign in _SIGNS + " "} for line in lines]
    # A line that no sign splits tells nothing: it is a note, or a row of one cell.
    telling = [split for split in splits if any(split[sign] for sign in _SIGNS + " ")]
    scores = {sign: _score([split[sign] for split in telling]) for sign in _SIGNS + " "}
    best = max(scores, key=scores.__getitem__)
    rival = max("\t;|", key=scores.__getitem__)
    rivalled = best == "," and scores[rival][:2] == scores[","][:2]
    if rivalled and not _BARE_COMMA.search("\n".join(lines)):
        return rival  # The commas are decimal marks.
    if best != " ":
        return best if telling and not _are_lists([split[best] for split in splits]) else ","
    # A file of one column may have spaces in its name, in a few cells, or in all but its name.
    named = any(map(is_value, telling[-1][" "])) and not any(map(is_value, telling[0][" "]))
    spaced = 2 * scores[" "][1] > len(lines) and (splits[0][" "] or named)
    return " " if spaced and (several_columns or not _are_phrases(lines)) else ","


def _is_filled(line: str) -> bool:
    return bool(line.strip())


def _are_lists(rows: list[list[str]]) -> bool:
    """Whether one name heads lists of words, whose first is no header, as its words come again."""
    words = Counter(word.strip() for row in rows for word in row)
    first = next(filter(None, rows), [])
    again = all(words[word.strip()] > 1 for word in first)
    return not rows[0] and again and not any(map(is_value, words))


def _are_phrases(lines: list[str]) -> bool:
    """Whether lines of a few words are one cell each, such as New York or 12 kg."""
    rows = {tuple(line.split()) for line in lines[1:]}
    widths = set(map(len, rows))
    if len(rows) < 2 or max(widths) > _MOST_WORDS or any("  " in line.strip() for line in lines):
        return False
    first, last = {row[0] for row in rows}, {row[-1] for row in rows}
    if any(is_value(word) for row in rows for word in row):
        constant = any(len(words) == 1 and is_word(*words) for words in (first, last))
        return constant and max(widths) == 2
    # A table of words ends in its classes, which different rows share.
    classes = len(widths) == 1 and 1 < len(last) <= min(FEW_CODES, len(rows) * 2 / 3)
    read, other = ("several columns", "comma") if classes else ("one column", "space")
    notify(f"Lines such as {quoted(lines[1])} are read as {read}. If not, use --separator {other}.")
    return not classes


def _cells(line: str, sign: str) -> list[str]:
    """No cells if the sign does not split this line. A space does not if words hold a sign."""
    if sign != " ":
        return line.split(sign, 50) if sign in line else []
    # Tabs count as spaces only among runs of them.
    cells = line.split(None if "  " in line.strip() else " ", 50)[:50]
    marked = (cell for cell in cells if not set(_SIGNS).isdisjoint(cell))
    spaced = all(cell[0] != "," and is_value(cell) for cell in marked)
    return cells if spaced and len(cells) > 1 and not is_moment(line) else []


def _score(rows: list[list[str]]) -> tuple[int, int, float]:
    """The longest run of split lines, how many have one length, and the share of values."""
    run = max((len(list(run)) for split, run in groupby(rows, bool) if split), default=0)
    alike = max(Counter(map(len, filter(None, rows))).values(), default=0)
    cells = [cell.strip() for row in rows[-10:] for cell in row]
    return run, alike, sum(map(is_value, cells)) / max(len(cells), 1)
