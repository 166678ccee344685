"""Rows that people put among and below their data: totals, and notes."""

import re
from collections.abc import Iterable

from nearkin.tables.parsing.kinds import is_word

LABEL_COLUMNS = 4  # a row of totals is called so in one of its first cells
TOTAL = re.compile(r"(?:.{0,40} )?(?:sub-?)?totals?\b.{0,40}|sum:?", re.IGNORECASE)
_NOTE = re.compile(r"\W+|[*#(©].*|notes?|.*:(?: .*)?|\S+ \S+ .*", re.IGNORECASE | re.DOTALL)


def mention_totals(cells: Iterable[str]) -> bool:
    text = "\n".join(cells).lower()
    return ("total" in text or "sum" in text) and any(
        TOTAL.fullmatch(cell.strip()) for cell in text.split("\n")
    )


def reads_as_note(cell: str) -> bool:
    return len(cell) < 2_000 and bool(_NOTE.fullmatch(cell.strip())) and is_word(cell.strip())
