"""How many threads to use, and a map over them.

Threads live for one call only, so a forked child inherits no pool that it cannot use.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from nearkin.errors import InputError

BLOCK_NUMBERS = 2**21
CELLS_A_CALL = 250_000  # of a kernel that passes over them once
Item = TypeVar("Item")
Result = TypeVar("Result")


class _ThreadState(threading.local):
    # The failures of the map that this thread works for, or None outside a map.
    failures: list[BaseException] | None = None


_state = _ThreadState()


def thread_count(n_jobs: int | None, at_most: int = sys.maxsize) -> int:
    """Threads to use: None or -1 for the cores that are ours, -2 for all but one, and so on."""
    if n_jobs is not None and (
        not isinstance(n_jobs, (int, Integral)) or isinstance(n_jobs, bool) or n_jobs == 0
    ):
        raise InputError(
            f"n_jobs={n_jobs!r} is not valid. Use a number of threads, or None for all cores."
        )
    if at_most <= 1 or _state.failures is not None:
        return 1
    wanted = -1 if n_jobs is None else int(n_jobs)
    return min(at_most, wanted if wanted > 0 else max(1, _our_cores() + 1 + wanted))


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> list[Result]:
    """`[function(item) for item in items]`, on threads. A map inside another runs serially."""
    items = list(items)
    if n_jobs != 1 and (n_threads := thread_count(n_jobs, at_most=len(items))) > 1:
        return _map_side_by_side(function, items, n_threads)
    results = []
    for item in items:
        if _state.failures:
            raise CancelledError
        results.append(function(item))
    return results


def blocks_of(count: int, width: int) -> list[slice]:
    """Runs of `count` items of `width` numbers each, few enough to hold at once."""
    return spans(count, BLOCK_NUMBERS // max(width, 1) + 1)


def spans(length: int, size: int) -> list[slice]:
    """Cut a job into pieces. Kernels don't hear Ctrl-C, so each call gets only a piece."""
    if 0 < length <= size:
        return [slice(0, length)]
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def _map_side_by_side(
    function: Callable[[Item], Result], items: list[Item], n_threads: int
) -> list[Result]:
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    positions, lock = iter(range(len(items))), threading.Lock()

    def work() -> None:
        _state.failures = failures
        try:
            while not failures:
                with lock:
                    position = next(positions, None)
                if position is None:
                    return
                results[position] = function(items[position])
        except BaseException as failure:
            failures.append(failure)
        finally:
            _state.failures = None

    workers = [threading.Thread(target=work, daemon=True) for _ in range(n_threads - 1)]
    try:
        for worker in workers:
            worker.start()
        work()
        # Ctrl-C does not wait for the workers: they stop by themselves at their next item.
        if not any(isinstance(failure, KeyboardInterrupt) for failure in failures):
            for worker in workers:
                worker.join()
    except BaseException as failure:
        failures.append(failure)
        raise
    if failures:
        raise failures[0]
    return results


def _our_cores() -> int:
    # joblib is slow to import, and small jobs never ask.
    from joblib.parallel import get_active_backend

    if _in_dask_task():
        return 1
    # joblib tells each worker process its share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    in_joblib = bool(get_active_backend()[0].nesting_level)
    if in_joblib and not (share and threading.current_thread() is threading.main_thread()):
        return 1
    cores = _allowed_cores(os.getpid())
    return min(cores, max(1, int(share))) if share.isdecimal() else cores


@cache
def _allowed_cores(process: int) -> int:
    """Cores left by affinity and container quotas. Slow to find, so kept for each process."""
    from joblib import cpu_count

    return int(cpu_count())


def _in_dask_task() -> bool:
    get_worker = getattr(sys.modules.get("distributed"), "get_worker", None)
    try:
        return get_worker is not None and get_worker() is not None
    except ValueError:
        return False
