"""Users' text and numbers, written so that they stay text wherever they are shown."""

import math
import re
from collections.abc import Iterable, Sequence

_LONGEST_NAME = 60
_LONGEST_TYPED = 12

# Terminal escapes, line breaks, marks that reorder the text around them, and what XML forbids.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(value: object, limit: int | None = None) -> str:
    """One line with its control characters spelt out, of at most `limit` characters.

    Rich reads `[bold]` in a plain string as markup: hand it `rich.text.Text(printable(...))`.
    """
    text = str(value)
    if not text.isprintable():
        text = _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    if limit is None or len(text) <= limit:
        return text
    # Long names often differ only in their ends.
    tail = (limit - 1) // 3
    return f"{text[: limit - 1 - tail]}…{text[len(text) - tail :]}"


def short_name(value: object) -> str:
    """The name of a column, class or row, cut to fit a sentence or a table's cell."""
    return printable(value, _LONGEST_NAME)


def plot_text(value: object, limit: int | None = 40) -> str:
    """Text that Matplotlib neither reads as a formula nor leaves out of a legend."""
    text = printable(value, limit).replace("$", r"\$")
    return f"\u200b{text}" if text.startswith("_") else text


def number(value: float, digits: int = 4) -> str:
    """A measurement to `digits` significant digits, keeping all those before the point."""
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else str(value)
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def exact_number(value: float) -> str:
    """As it was typed, if it could have been: only the long tail of a computed one is cut."""
    text = f"{value + 0.0:.15g}"
    if len(text) <= _LONGEST_TYPED or value == round(value):
        return text
    return f"{value:.{max(len(f'{abs(value):.0f}') + 3, 6)}g}"


def fixed(value: float, decimals: int = 4) -> str:
    """A score to fixed decimals, so that a column lines up, unless it is very small or large."""
    ordinary = value == 0 or 10.0**-decimals / 2 <= abs(value) < max(10, 10 ** (4 - decimals))
    return f"{value + 0.0:.{decimals}f}" if ordinary else number(value)


def percent(share: float, decimals: int = 0) -> str:
    """A share that is written as 0% or 100% only if it is."""
    if math.isnan(share):
        return "n/a"
    step = 10.0**-decimals
    # A tie is broken by a nudge below 1e-9, which is no real share.
    if 1e-6 < 100 * share <= step / 2:
        return f"<{step:.{decimals}f}%"
    if 1e-6 < 100 * (1 - share) <= step / 2:
        return f">{100 - step:.{decimals}f}%"
    return f"{round(100 * share, decimals) + 0.0:.{decimals}f}%"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def listed(words: Sequence[str], limit: int | None = None) -> str:
    """`a, b and c`, or `a, b and 3 more`."""
    if limit is not None and len(words) > limit:
        words = [*words[:limit], f"{len(words) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(text: object) -> str:
    """Users' text for a message: short, and with control characters spelt out."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quoted_list(texts: Iterable[object], limit: int = 8) -> str:
    return listed([quoted(text) for text in texts], limit)
