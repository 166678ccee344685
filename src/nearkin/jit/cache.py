"""Machine code on disk: one file for each kernel, signature and processor, named by their digest.

Numba's own cache raises on a damaged file or a full disk, reads only where it may write, and
overlooks a change in a callee's file. Here whatever cannot be read is compiled again.
"""

import hashlib
import os
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import user_cache_dir

from nearkin.atomic import replacing

_PACKAGE = Path(__file__).parents[1]


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any], quick: bool) -> None:
        self._quick, self._name = quick, f"{function.__module__}.{function.__name__}"
        self._sources = _sources(Path(function.__code__.co_filename))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if not self._quick:  # This imports all that Numba can compile, SciPy included.
            target_context.refresh()
        for path in self._paths(sig, target_context.codegen()):
            with suppress(Exception):  # zlib's checksum stops damaged code before it can run.
                parts = pickle.loads(zlib.decompress(path.read_bytes()))
                return compiler.CompileResult._rebuild(target_context, *parts)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        for path in self._paths(sig, cres.codegen):
            with suppress(Exception):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    file.write(zlib.compress(serialize.dumps(cres._reduce())))
                return

    def _paths(self, sig: Any, codegen: Any) -> list[Path]:
        versions = sys.implementation.cache_tag, numba.__version__, codegen.magic_tuple()
        digest = hashlib.sha256(repr((versions, sig, sorted(self._sources))).encode()).hexdigest()
        first = os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE / "jit" / "__pycache__"
        name = f"{self._name}.{digest[:24]}.kernel"
        return [Path(folder, name) for folder in (first, user_cache_dir("nearkin", False))]


@cache
def _sources(path: Path) -> frozenset[str]:
    """Digests of a module's text, and of the modules of compiled code that it draws on."""
    text = path.read_text("utf-8")
    names = re.findall(r"^from nearkin\.((?:jit|numerics|search\.kernels)\.\w+) ", text, re.M)
    callees = (_sources(_PACKAGE / f"{name.replace('.', '/')}.py") for name in names)
    return frozenset([hashlib.sha256(text.encode()).hexdigest()]).union(*callees)
