"""How nearkin refuses input, and how it tells users what it decided."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType

# The built-in types come first: they are far quicker to test than the abstract ones.
_WHOLE = (int, Integral)
_NUMBER = (float, int, Real)


class InputError(ValueError):
    """A table, file or parameter that nearkin cannot use. The message says what to do."""


class Notice(UserWarning):
    """Something that nearkin decided, and that the user should know of."""


# The filters of `warnings` are the whole process's, and threads that change them undo each other.
_silenced: ContextVar[tuple[type[Notice], ...]] = ContextVar("silenced", default=())
kept_notices: ContextVar[list[str]] = ContextVar("kept_notices")
"""Where it is set, notices are gathered in it, and are no warnings."""


def missing_file(path: object) -> InputError:
    return InputError(f"{path} does not exist. Check the name and the folder.")


def bad_cell(row: object, holds: str, advice: str) -> InputError:
    return InputError(f"Row {row} (counting from 0) holds {holds}. {advice}")


def notify(message: str | Notice, stacklevel: int = 3) -> None:
    notice = Notice(message) if isinstance(message, str) else message
    if isinstance(notice, _silenced.get()):
        return
    if (kept := kept_notices.get(None)) is None:
        warnings.warn(notice, stacklevel=stacklevel)
    elif str(notice) not in kept:
        kept.append(str(notice))


@contextmanager
def silencing(category: type[Notice] = Notice) -> Iterator[None]:
    token = _silenced.set((*_silenced.get(), category))
    try:
        yield
    finally:
        _silenced.reset(token)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs the '{extra}' extra. In nearkin's source folder, run: "
            f'pip install ".[{extra}]"'
        ) from error


def check_choice(name: str, value: object, valid: Collection[object]) -> None:
    if getattr(value, "dtype", None) == "bool" and getattr(value, "shape", None) == ():
        value = bool(value)  # NumPy's, which this module does not import
    if not (isinstance(value, str | bool | None) and value in valid):
        listed = ", ".join(map(repr, valid))
        raise InputError(f"{name}={value!r} is not valid. Use one of: {listed}.")


def check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise InputError(f"X has {n_rows:,} rows but {name} has {length:,}.")


def is_whole(value: object, at_least: int = 1) -> bool:
    return isinstance(value, _WHOLE) and not isinstance(value, bool) and int(value) >= at_least


def check_whole(name: str, value: object, at_least: int = 1, also: Collection[object] = ()) -> None:
    """Require a whole number, or one of the special values in `also`."""
    if is_whole(value, at_least) or (isinstance(value, str | Integral | None) and value in also):
        return
    others = "".join(f", or {special!r}" for special in also)
    raise InputError(
        f"{name}={value!r} is not valid. Use a whole number of at least {at_least}{others}."
    )


def check_number(name: str, value: object, low: float, high: float = float("inf")) -> None:
    if isinstance(value, _NUMBER) and not isinstance(value, bool) and low <= float(value) <= high:
        return
    span = f"of at least {low:g}" if high == float("inf") else f"from {low:g} to {high:g}"
    raise InputError(f"{name}={value!r} is not valid. Use a number {span}.")
