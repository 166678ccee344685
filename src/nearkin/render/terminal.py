"""Plain text laid out for a terminal."""

from collections.abc import Callable, Iterable, Sequence

from rich.cells import cell_len

from nearkin.render.text import printable


def format_facts(facts: Iterable[tuple[str, str]]) -> str:
    """Lay out labels and their values, a pair to a line."""
    return format_table(list(facts), text_columns=2)


def format_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Lay out rows of cells: the first `text_columns` to the left, and the figures to the right."""
    columns = [
        _aligned(list(map(printable, column)), str.ljust if at < text_columns else str.rjust)
        for at, column in enumerate(zip(*rows, strict=True))
    ]
    return "\n".join("  ".join(("", *line)).rstrip() for line in zip(*columns, strict=True))


def _aligned(cells: list[str], pad: Callable[[str, int], str]) -> list[str]:
    """Some characters take two places in a terminal, and some take none."""
    widths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
    widest = max(widths)
    return [pad(cell, len(cell) + widest - own) for cell, own in zip(cells, widths, strict=True)]
