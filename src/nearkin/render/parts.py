"""What reports are made of. Each part prints itself; `parts.html` puts it on a page."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from nearkin.render.terminal import format_facts, format_table, wrapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Part:
    title: str

    def as_text(self, width: int) -> str:
        """Empty for what only a page can show."""
        return ""

    def _headed(self, *lines: str) -> str:
        return "\n".join(filter(None, [self.title, *lines]))


@dataclass(frozen=True)
class Note(Part):
    paragraphs: Sequence[str]
    warning: bool = False
    muted: bool = False

    def as_text(self, width: int) -> str:
        return self._headed(*(wrapped(text, width) for text in self.paragraphs))


@dataclass(frozen=True)
class Callout(Part):
    """A remark that stands out, with its title run into the text."""

    text: str
    warning: bool = True

    def as_text(self, width: int) -> str:
        return wrapped(f"{self.title} {self.text}".strip(), width, "! " if self.warning else "  ")


@dataclass(frozen=True)
class Facts(Part):
    """Each fact is a label, a value and, optionally, a remark on it."""

    facts: Sequence[tuple[str, ...]]
    cards: bool = False
    """Whether a page shows the values large, and without the title."""

    def as_text(self, width: int) -> str:
        pairs = [
            (label, f"{value} ({rest[0]})" if rest else value) for label, value, *rest in self.facts
        ]
        return self._headed(format_facts(pairs, width))


@dataclass(frozen=True)
class Group(Part):
    """A page folds these away under the title or, without one, sets them side by side."""

    parts: Sequence[Part]


@dataclass(frozen=True)
class Cell:
    """Text in a table, with what a page adds to it."""

    text: str
    style: str = ""
    """A class of `page.css`."""
    code: int | None = None
    """A class's place in the palette, for a swatch or for the bar."""
    bar: float | None = None
    """From 0 to 1. A page draws it in place of the text."""
    start: float = 0.0
    """Where the bar begins."""
    remark: str = ""
    """A page puts it in small print, below the text."""
    shade: float = 0.0
    """Up to 1 for what is right, in blue; down to −1 for what is wrong or differs, in orange."""

    def __str__(self) -> str:
        return f"{self.text} ({self.remark})" if self.remark else self.text


Row = Sequence[str | Cell]


@dataclass(frozen=True)
class TextTable(Part):
    """The first cell of a row names it."""

    header: Row
    rows: Sequence[Row]
    note: str = ""
    page_note: str = ""
    """Help that would clutter a terminal."""
    figures: Container[int] = range(1, 2**31)
    """The columns that align right."""
    style: str = ""
    open_rows: int | None = None
    """A page folds away the rows after these."""
    subheaders: Sequence[Row] = ()
    totals: Sequence[Row] = ()
    """Rows at the foot, which are never folded away."""

    def as_text(self, width: int) -> str:
        rows = [self.header, *self.subheaders, *self.rows, *self.totals]
        return self._headed(wrapped(self.note, width), format_table(rows, self.figures, width))


@dataclass(frozen=True)
class Gallery(Part):
    """Small figures side by side, each with its caption."""

    note: str = ""
    figures: Sequence[tuple["Figure", str]] = ()
    key: Sequence[tuple[int, str]] = ()
    """The code and name of each class, where the figures do not list them."""


@dataclass(frozen=True, eq=False)
class Plot(Part):
    """A wide figure, drawn when first needed. In a folder it is `name`.png."""

    name: str
    note: str
    draw: Callable[[], "Figure"]

    @cached_property
    def figure(self) -> "Figure":
        return self.draw()
