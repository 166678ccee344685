"""BLAS rounds differently on different numbers of threads, and training magnifies that."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """The limit is the whole process's: the first fit to start sets it, and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._undo = threading.Lock(), 0, ExitStack()
        self._libraries = ThreadpoolController().select(user_api="blas")

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._undo.enter_context(self._libraries.limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo.close()


# A forked child makes its own, and so inherits no held lock.
_limits: dict[int, _SharedLimit] = {}


def one_blas_thread() -> AbstractContextManager[None]:
    process = os.getpid()
    return (_limits.get(process) or _limits.setdefault(process, _SharedLimit())).held()
