"""What the user sees. Results go to standard output; notices and progress, to standard error.

Text may come from a user's file, so nothing here reads it as markup or lets it drive the terminal.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from nearkin.progress import track
from nearkin.render.terminal import UNLIMITED
from nearkin.render.text import printable


def show(text: str = "") -> None:
    """Print a result, of one line or several."""
    _write(text, sys.stdout)


def tell(text: str = "") -> None:
    """Print something about the work, rather than its result."""
    _write(text, sys.stderr)


def laid_out(*parts: Any) -> str:
    """Parts of a report, fitted to a terminal. In a file or a pipe, each fact stays on one line."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else UNLIMITED
    return "\n".join(f"{text}\n" for part in parts if (text := part.as_text(width)))


@contextmanager
def results() -> Iterator[Callable[[str], None]]:
    """Yield a `show` for results that come in stages.

    A terminal sees each at once. A file or a pipe gets them all at the end, or none after an error.
    """
    held: list[str] = []
    yield show if sys.stdout.isatty() else held.append
    for text in held:
        show(text)


@contextmanager
def working(description: str) -> Iterator[None]:
    """One step of unknown length, during which the progress bar pulses."""
    yield from track(iter([None]), description)


def _write(text: str, stream: TextIO) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=stream, flush=True)
