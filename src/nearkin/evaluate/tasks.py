"""Running many small tasks over a few tables: in this process, through joblib, or on Dask."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar

from joblib import Parallel, delayed

from nearkin import progress
from nearkin.errors import silencing
from nearkin.search import thread_count

if TYPE_CHECKING:
    from distributed import Client

    from nearkin.distributed.cluster import Parcel

Result = TypeVar("Result")
Task = tuple[int, Any]


def run_tasks(
    function: Callable[[Any, Any], Result],
    tables: Sequence[Any],
    tasks: Sequence[Task],
    description: str,
    *,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Iterator[tuple[int, Result]]:
    """Call `function(tables[i], argument)` for each task `(i, argument)`.

    Yields each task's position and result as soon as it has finished, so in no fixed order.
    """
    n_jobs = None if n_jobs is None else thread_count(n_jobs)
    if client is None or not tasks:
        finished = _on_joblib(function, tables, tasks, n_jobs)
    else:
        finished = _on_dask(function, tables, tasks, client)
    with closing(finished):
        yield from progress.track(finished, description, len(tasks))


def in_order(finished: Iterable[tuple[int, Result]]) -> list[Result]:
    return [result for _, result in sorted(finished, key=itemgetter(0))]


def _run(function: Callable, position: int, table: Any, argument: Any) -> tuple[int, Any]:
    """Holds back the progress bars and notices of single fits, which every fold would repeat."""
    with progress.reporting(None), silencing(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return position, function(table, argument)


def _on_joblib(
    function: Callable, tables: Sequence[Any], tasks: Sequence[Task], n_jobs: int | None
) -> Generator[tuple[int, Any]]:
    finished = Parallel(n_jobs=n_jobs, return_as="generator_unordered")(
        delayed(_run)(function, position, tables[table], argument)
        for position, (table, argument) in enumerate(tasks)
    )
    try:
        for outcome in finished:  # noqa: UP028 (`yield from` would close it outside the filter)
            yield outcome
    finally:
        # After an interruption joblib warns of the tasks that it dropped.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            finished.close()


def _run_parcels(function: Callable, position: int, *parcels: "Parcel") -> tuple[int, Any]:
    return _run(function, position, *(parcel.content for parcel in parcels))


def _on_dask(
    function: Callable, tables: Sequence[Any], tasks: Sequence[Task], client: "Client"
) -> Generator[tuple[int, Any]]:
    from distributed import as_completed

    from nearkin.distributed.cluster import Parcel, clear_failures, send_to_all

    sent = {table: send_to_all(client, tables[table]) for table in {table for table, _ in tasks}}
    futures = [
        client.submit(_run_parcels, function, position, sent[table], Parcel(argument), pure=False)
        for position, (table, argument) in enumerate(tasks)
    ]
    try:
        with clear_failures():
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
    finally:
        if client.status == "running":
            client.cancel([*futures, *sent.values()])
