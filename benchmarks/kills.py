"""Kill `nearkin fit`, `predict` and `update` at random moments, and look at what they leave."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import at_most, print_table
from benchmarks.mixed_table import write_mixed_table

ROWS = 5_000
COMMANDS = ["fit", "predict", "update"]


@dataclass(frozen=True)
class Job:
    """A command that replaces `old` in `output`, what it writes when left alone, and its time."""

    command: list[str]
    output: Path
    old: bytes
    complete: bytes
    seconds: float


@dataclass(frozen=True)
class Outcome:
    stopped: bool  # False if the command had already finished
    damaged: bool
    leftovers: int
    seconds_to_stop: float


def rehearse(arguments: list[object], output: Path, old: bytes = b"an earlier run's") -> Job:
    """`output` is the last argument."""
    output.parent.mkdir()
    output.write_bytes(old)
    command = [sys.executable, "-m", "nearkin", *map(str, arguments), str(output)]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return Job(command, output, old, output.read_bytes(), time.perf_counter() - start)


def prepare_jobs(folder: Path, commands: list[str]) -> list[Job]:
    table, model = folder / "table.csv", folder / "model"
    write_mixed_table(table, ROWS)
    fitting = ["fit", table, "--target", "label", "--model", "knn", "--folds", 2, "-o"]
    rehearse(fitting, folder / "warm-up" / "model").output.rename(model)
    jobs = {
        "fit": (fitting, folder / "fit" / "model"),
        "predict": (["predict", model, table, "-o"], folder / "predict" / "out.csv"),
        "update": (
            ["update", "--add", table, "--remove-row", 1],
            folder / "update" / "model",
            model.read_bytes(),
        ),
    }
    return [rehearse(*jobs[command]) for command in commands]


def kill(job: Job, how: signal.Signals, delay: float, once_writing: bool) -> Outcome:
    """Signal the job `delay` seconds after it starts, or after it starts on its output."""
    job.output.write_bytes(job.old)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(job.command, **quiet) as process:
        while once_writing and process.poll() is None and not _is_writing(process, job.output):
            time.sleep(0.001)
        time.sleep(delay)
        process.send_signal(how)
        sent = time.perf_counter()
        stopped = process.wait() != 0
    seconds = time.perf_counter() - sent
    leftovers = [
        path
        for path in job.output.parent.iterdir()
        if path != job.output and path.suffix != ".lock"
    ]
    for path in leftovers:
        path.unlink()
    whole = job.output.exists() and job.output.read_bytes() in (job.old, job.complete)
    return Outcome(stopped, not whole, len(leftovers), seconds)


def _is_writing(process: subprocess.Popen, output: Path) -> bool:
    """Whether Linux shows the process with a draft of the output open."""
    try:
        opened = [link.readlink() for link in Path(f"/proc/{process.pid}/fd").iterdir()]
    except OSError:
        return False
    return any(path.parent == output.parent and path.suffix == ".part" for path in opened)


def kill_at_random(jobs: list[Job], how: signal.Signals, times: int) -> list[Outcome]:
    """Most of a run is spent before any write, so every other kill is aimed at the writing."""
    chance = random.Random(how.value)
    outcomes: list[Outcome] = []
    while sum(outcome.stopped for outcome in outcomes) < times:
        job, aimed = chance.choice(jobs), len(outcomes) % 2 == 0
        delay = 0.3 * chance.random() ** 6 if aimed else chance.uniform(0, job.seconds)
        outcomes.append(kill(job, how, delay, aimed))
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--interrupts", type=int, default=20)
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=COMMANDS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs = prepare_jobs(Path(os.path.realpath(folder)), options.commands)
        kills = kill_at_random(jobs, signal.SIGKILL, options.kills)
        stops = kill_at_random(jobs, signal.SIGINT, options.interrupts)
    damaged = sum(outcome.damaged for outcome in kills)
    partial = sum(outcome.damaged + outcome.leftovers for outcome in stops)
    slowest = max(outcome.seconds_to_stop for outcome in stops)
    rows = [
        [f"Files damaged by {options.kills} kills", *at_most(damaged, 0, "{}")],
        [f"Partial files after {options.interrupts} Ctrl-Cs", *at_most(partial, 0, "{}")],
        ["Slowest stop after Ctrl-C", *at_most(slowest, 2, "{:.2f} s")],
    ]
    print_table(
        f"Stopping {', '.join(options.commands)}", ["Measure", "Figure", "Target", "Met"], rows
    )


if __name__ == "__main__":
    main()
