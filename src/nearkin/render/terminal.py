"""Plain text laid out for a terminal."""

import sys
import textwrap
from collections.abc import Container, Iterable, Sequence

from rich.cells import cell_len

from nearkin.render.text import printable

UNLIMITED = sys.maxsize
_WIDEST_PARAGRAPH = 100


def wrapped(text: str, width: int, indent: str = "") -> str:
    lines = textwrap.wrap(
        printable(text), min(width, _WIDEST_PARAGRAPH) - len(indent), break_on_hyphens=False
    )
    return "\n".join(indent + line for line in lines)


def format_facts(facts: Iterable[tuple[str, str]], width: int = UNLIMITED) -> str:
    """Lay out labels and their values. A value too long for `width` takes several lines."""
    facts = list(facts)
    room = max(width - max((len(label) for label, _ in facts), default=0) - 4, 20)
    return format_table(
        [
            ("" if number else label, line)
            for label, text in facts
            for number, line in enumerate(textwrap.wrap(printable(text), room) or [""])
        ]
    )


def format_table(
    rows: Sequence[Sequence[object]], figures: Container[int] = (), width: int = UNLIMITED
) -> str:
    """Lay out rows of cells. Columns of `figures` align right, and continue below past `width`."""
    blocks: list[list[list[str]]] = [[]]
    for at, column in enumerate(zip(*rows, strict=True)):
        cells = _aligned(list(map(printable, column)), at in figures)
        length = sum(cell_len(shown[0]) + 2 for shown in [*blocks[-1], cells])
        if length > width and at - 1 in figures and at in figures:
            blocks.append(blocks[0][:1])
        if cells[0] or not at:
            blocks[-1].append(cells)
    return "\n\n".join(
        "\n".join("  ".join(("", *line)).rstrip() for line in zip(*block, strict=True))
        for block in blocks
    )


def _aligned(cells: list[str], right: bool) -> list[str]:
    """Some characters take two places in a terminal, and some take none."""
    widths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
    widest, pad = max(widths), str.rjust if right else str.ljust
    return [pad(cell, len(cell) + widest - own) for cell, own in zip(cells, widths, strict=True)]
