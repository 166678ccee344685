"""How kernels are compiled."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba import njit, version_info
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from nearkin.jit.cache import KernelCache
from nearkin.progress import note_compiling

# Two shortcuts reach below Numba's documented interface, so they serve only the releases that they
# were checked on. A later release takes the ordinary, slower way until this is raised.
CHECKED = version_info.short <= (0, 68)


class _PartLibrary(JITCodeLibrary):
    # It never runs by itself, so there is no machine code to tell of its environment.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PartCompiler(Compiler):
    """Leaves a part for its kernel to optimise and turn into machine code. Ordinarily that is
    done once more at each level of calls."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


# Callers allocate every array, so kernels do without Numba's reference counts, which are atomic
# and make threads that share an index wait for each other.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_PART: dict[str, Any] = {
    **_OPTIONS,
    "no_cpython_wrapper": True,
    "pipeline_class": _PartCompiler if CHECKED else Compiler,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, on first use, a serial function that Python threads can run side by side."""
    dispatcher: Any = njit(function, nogil=True, **_OPTIONS)
    dispatcher._cache = KernelCache(function, quick=CHECKED)
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which cannot be called from Python."""
    return njit(function, forceinline=True, **_PART)


def called(function: Callable[..., Any]) -> Any:
    """Like `inlined`, for a long part with several callers, which should be compiled only once."""
    return njit(function, **_PART)


class _CompileListener(event.Listener):
    def on_start(self, _: event.Event) -> None:
        note_compiling()

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())
