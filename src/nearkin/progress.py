"""Progress of long work. The library is silent until a caller installs a reporter."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Step = TypeVar("Step")
Reporter = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)
# Not a ContextVar: any thread may be the first to need a kernel.
_awaiting_compile: list[Callable[[], object]] = []


def track(steps: Iterable[Step], description: str, total: int | None = None) -> Iterable[Step]:
    """Yield `steps`, showing progress if a reporter is installed."""
    reporter = _reporter.get()
    return steps if reporter is None else reporter(steps, description, total)


@contextmanager
def reporting(reporter: Reporter | None) -> Iterator[None]:
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback()` once, when a kernel first starts to compile. Cache hits don't count."""
    _awaiting_compile.append(callback)
    try:
        yield
    finally:
        _awaiting_compile.clear()


def note_compiling() -> None:
    while _awaiting_compile:
        _awaiting_compile.pop()()
