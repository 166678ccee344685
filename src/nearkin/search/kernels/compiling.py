"""How kernels are compiled and cached."""

import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.core.compiler import Compiler

from nearkin.progress import note_compiling
from nearkin.search.kernels.shortcuts import CHECKED, PartCompiler, QuickCache

# Callers allocate every array, so kernels do without Numba's reference counts, which are atomic
# and make threads that share an index wait for each other.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_PART: dict[str, Any] = {
    **_OPTIONS,
    "no_cpython_wrapper": True,
    "pipeline_class": PartCompiler if CHECKED else Compiler,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, on first use, a serial function that Python threads can run side by side."""
    # Numba names a cache entry after the function, and renews it only when the function's own
    # file changes. With this suffix a change in a callee's file renews it too.
    sources = sorted(_sources(Path(function.__code__.co_filename)))
    function.__qualname__ += f"_{zlib.crc32(b''.join(sources)):08x}"
    try:
        dispatcher: Any = njit(function, cache=not CHECKED, nogil=True, **_OPTIONS)
        if CHECKED:
            dispatcher._cache = QuickCache(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return njit(function, nogil=True, **_OPTIONS)
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which cannot be called from Python."""
    return njit(function, forceinline=True, **_PART)


def called(function: Callable[..., Any]) -> Any:
    """Like `inlined`, for a long part with several callers, which should be compiled only once."""
    return njit(function, **_PART)


@cache
def _sources(path: Path) -> frozenset[bytes]:
    """The text of a kernel module, and of the kernel modules that it draws on."""
    text = path.read_bytes()
    names = re.findall(rb"^from nearkin\.search\.kernels\.(\w+) import", text, re.MULTILINE)
    return frozenset([text]).union(*(_sources(path.with_stem(name.decode())) for name in names))


class _CompileListener(event.Listener):
    def on_start(self, _: event.Event) -> None:
        note_compiling()

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())
