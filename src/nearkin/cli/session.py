"""What surrounds every command: notices, progress bars, and one clear message on failure."""

import errno
import functools
import gc
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from nearkin.cli.console import tell
from nearkin.cli.signals import say_stopped
from nearkin.errors import InputError, Notice
from nearkin.progress import reporting
from nearkin.render.text import printable

REFUSED = 1
UNEXPECTED = 70
TRACEBACK_SWITCH = "NEARKIN_TRACEBACK"

_told: dict[str, Warning] = {}


@contextmanager
def session() -> Iterator[None]:
    try:
        _import_library()
        with _notices(), _compile_notice(), _progress_bars():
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


@functools.cache
def _import_library() -> None:
    """Keep the garbage collector away from modules, which saves half a second of every run."""
    gc.disable()
    try:
        import_module("nearkin.estimators.base")
        gc.freeze()
    finally:
        gc.enable()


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


def _compile_notice() -> AbstractContextManager[None]:
    from nearkin.search import on_compile

    return on_compile(lambda: tell("Compiling the search kernels. Later runs will reuse them."))


@contextmanager
def _progress_bars() -> Iterator[None]:
    """Show bars on a terminal while tracked work runs, and leave no trace of them."""
    console = Console(stderr=True)
    if not console.is_interactive:
        yield
        return
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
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
        bars.stop()
