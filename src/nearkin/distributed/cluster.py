"""Reaching a cluster, sending things to it, and saying clearly when it fails."""

import logging
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker, LocalCluster

from nearkin.errors import InputError, notify

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 45


class Parcel:
    """Hides a value from Dask, which would search containers and convert frames inside them."""

    def __init__(self, content: Any) -> None:
        self.content = content


@contextmanager
def connect(scheduler: str | None = None, workers: int | None = None) -> Iterator[Client]:
    """A client of `scheduler` or else of a new local cluster, which listens on loopback only."""
    if scheduler is not None:
        try:
            client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {scheduler}. Check that it is running, and "
                "that the address has the form tcp://HOST:PORT."
            ) from error
        with client:
            require_workers(client)
            yield client
        return
    with (
        # On a busy machine, a worker that died takes longer to come back than Dask waits for it.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10 minutes"}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def require_workers(client: Client) -> None:
    """An adaptive cluster starts workers only once it has work, so an empty one is given some."""
    if client.nthreads() or getattr(client.cluster, "_adaptive", None):
        return
    notify("The Dask cluster has no workers yet. Waiting for one.")
    try:
        client.submit(int, pure=False).result(timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise ConnectionError(
            f"The Dask cluster has no workers after {_WORKER_SECONDS:g} seconds. Start some with "
            "`dask worker`, or run the job again when they are there."
        ) from None


def send_to_all(client: Client, value: Any) -> Future:
    """Send a value once, for any worker to fetch. Tasks receive it as a `Parcel`.

    It goes as a task, which the scheduler can run again: scattered data is lost with its workers.
    """
    require_workers(client)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(cloudpickle.loads, cloudpickle.dumps(Parcel(value)), pure=False)


@contextmanager
def clear_failures() -> Iterator[None]:
    """Dask redoes a lost worker's tasks where it can. Where it cannot, there is no result."""
    try:
        yield
    except (CancelledError, KilledWorker) as error:
        raise ConnectionError(
            "The cluster lost a worker, and work or data that it could not recover. "
            "Run the job again."
        ) from error
