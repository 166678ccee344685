"""`nearkin study`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from nearkin.cli.options import Cluster, option
from nearkin.cli.outputs import check_inputs
from nearkin.cli.result_folder import CHECKPOINT, Jobs, check_folder, publish

Name = Annotated[
    Literal["fasbir", "adaptive", "iknn", "choosing-k", "basics"],
    typer.Argument(metavar="NAME", help="`fasbir`, `adaptive`, `iknn`, `choosing-k` or `basics`."),
]


def study(
    name: Name,
    cluster: Cluster,
    data: Annotated[
        Path | None,
        option("--data", "FOLDER", "Holds the suites `uci20` and `more`. Without it, OpenML."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run a small version.")] = False,
    output: Annotated[
        Path | None,
        option(
            "-o --output",
            "FOLDER",
            "For the results, and to resume from. By default `nearkin-study-NAME`.",
        ),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Repeat a published experiment, and see whether its claims hold."""
    folder = output or Path(f"nearkin-study-{name}{'-quick' if quick else ''}")
    check_inputs(data)
    check_folder(folder)

    from nearkin.search import thread_count
    from nearkin.studies import Setting, run_study

    # Starting processes would take longer than a small study does.
    n_jobs = thread_count(jobs) if name in ("fasbir", "iknn") and not quick else jobs
    with cluster.connect() as client:
        document = run_study(name, Setting(data, quick, folder / CHECKPOINT, n_jobs, client))
    publish(document, folder, [] if data is None else list(data.glob("*/*.csv")))
