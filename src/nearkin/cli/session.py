"""What surrounds every command: notices, progress bars, and one clear message on failure."""

import errno
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import Any

import typer

from nearkin.cli.console import tell
from nearkin.cli.signals import say_stopped
from nearkin.errors import InputError, Notice
from nearkin.progress import on_compile, reporting
from nearkin.render.text import printable

REFUSED = 1
UNEXPECTED = 70
TRACEBACK_SWITCH = "NEARKIN_TRACEBACK"
_COMPILING = "Compiling the search kernels. Later runs will reuse them."

_told: dict[str, Warning] = {}


@contextmanager
def session() -> Iterator[None]:
    try:
        with _notices(), on_compile(lambda: tell(_COMPILING)), _progress_bars():
            yield
    except (InputError, ImportError, OSError, MemoryError) as error:
        if isinstance(error, OSError) and error.errno == errno.EPIPE:
            raise  # The reader has gone, as `head` does; Typer leaves quietly.
        tell(f"Error: {_explain(error)}")
        raise typer.Exit(REFUSED) from error
    except KeyboardInterrupt:
        say_stopped()
        raise
    except Exception as error:
        if isinstance(error, typer.Exit | typer.BadParameter) or os.environ.get(TRACEBACK_SWITCH):
            raise
        tell(f"Error: nearkin failed unexpectedly ({type(error).__name__}: {error})")
        tell(f"Run it with {TRACEBACK_SWITCH}=1 in the environment to see where.")
        raise typer.Exit(UNEXPECTED) from error


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Use fewer rows or columns, or more memory."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'Reading or writing failed'}: {error.strerror}."
    return str(error)


@contextmanager
def intercepting(category: type[Warning], handle: Callable[[Any], object]) -> Iterator[None]:
    """Hand warnings of one category to `handle`, and let the others take their course."""
    show_others = warnings.showwarning

    def show(message: Warning | str, *more: Any) -> None:
        if isinstance(message, category):
            handle(message)
        else:
            show_others(message, *more)

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def notices_so_far() -> list[str]:
    return [str(warning) for warning in _told.values() if isinstance(warning, Notice)]


@contextmanager
def _notices() -> Iterator[None]:
    """Print each distinct warning once, as a sentence and without its place in the code."""

    def tell_once(warning: Warning) -> None:
        if str(warning) not in _told:
            _told[str(warning)] = warning
            tell(f"{'Note' if isinstance(warning, Notice) else 'Warning'}: {warning}")

    _told.clear()
    with intercepting(Warning, tell_once):
        warnings.simplefilter("always", Notice)
        yield


@contextmanager
def _progress_bars() -> Iterator[None]:
    """Show bars on a terminal while tracked work runs, and leave no trace of them."""
    if not sys.stderr.isatty():
        yield
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_interactive,
    )

    def report(steps: Iterable[Any], description: str, total: int | None) -> Iterator[Any]:
        if total is None and isinstance(steps, Sized):
            total = len(steps)
        task = bars.add_task(printable(description), total=total)
        bars.start()
        try:
            for step in steps:
                yield step
                bars.advance(task)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    try:
        with reporting(report):
            yield
    finally:
        if bars.tasks:
            bars.stop()
