"""Two pieces of work that Numba does for every function, and that these kernels do not need.

Both reach below Numba's documented interface, so they serve only the releases that they were
checked on. A later release takes the ordinary, slower way until `_LAST_CHECKED` is raised.
"""

from types import SimpleNamespace
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_LAST_CHECKED = 0, 68
CHECKED = numba.version_info.short <= _LAST_CHECKED


class QuickCache(FunctionCache):
    """Loads machine code without first importing all that Numba can compile, SciPy included."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _PartLibrary(JITCodeLibrary):
    # It never runs by itself, so there is no machine code to tell of its environment.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class PartCompiler(Compiler):
    """Leaves a part for its kernel to optimise and turn into machine code. Ordinarily that is
    done once more at each level of calls."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
