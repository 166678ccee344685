"""`nearkin serve` under load, beside a bare FastAPI route round CatBoost, and its first answer.

Run as `python -m benchmarks.serving`; docs/serving.md has the results. Everything is on loopback.
"""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil

import nearkin
from benchmarks.common import argument_parser, at_least, at_most, print_table
from benchmarks.latency import IMPORTS, NEARKIN, make_table

CLIENTS, STEPS, TRAINING_ROWS, CATEGORICAL = 8, 10, 5_000, 8
PATIENCE = 120  # seconds


def serve_catboost(path: str) -> None:
    """As lean as it can be: no frame, no validation, and no thread."""
    import uvicorn
    from catboost import CatBoostClassifier
    from fastapi import FastAPI, Request

    model, app = CatBoostClassifier().load_model(path), FastAPI()
    names = model.feature_names_

    @app.post("/predict")
    async def predict(request: Request) -> Any:
        rows = [[row[name] for name in names] for row in (await request.json())["rows"]]
        shares = model.predict_proba(rows, thread_count=1)[:, 1].tolist()
        return {"predictions": [{"p_yes": share} for share in shares]}

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


@contextmanager
def running(command: list[str]) -> Iterator[tuple[psutil.Process, int]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield (
                psutil.Process(server.pid),
                int(re.search(r":(\d+)/", server.stdout.readline())[1]),
            )
        finally:
            server.terminate()


async def ask(port: int, rows: list[dict], done: Callable, first: int) -> list[tuple[int, Any]]:
    """One client, on one connection: each row's place, and its probability or None."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    answers = []
    while not answers or not done():
        at = (first + len(answers)) % len(rows)
        body = json.dumps({"rows": [rows[at]]})
        head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\n\r\n{body}".encode())
        length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
        answer = json.loads(await reader.readexactly(int(length)))
        answers.append((at, answer.get("predictions", [{}])[0].get("p_yes")))
    writer.close()
    return answers


def load(
    server: psutil.Process, port: int, rows: list[dict], step: Callable[[int], object]
) -> tuple[list[tuple[int, Any]], float, list[float]]:
    """Through ten calls of `step`: the answers, the server's CPU time, and its MB after each."""

    def take_steps() -> list[float]:
        return [server.memory_info().rss / 1e6 for _ in map(step, range(STEPS))]

    async def together() -> Any:
        steps = asyncio.create_task(asyncio.to_thread(take_steps))
        clients = (ask(port, rows, steps.done, 97 * client) for client in range(CLIENTS))
        return await asyncio.gather(steps, *clients)

    start = sum(server.cpu_times()[:2])
    sizes, *answers = asyncio.run(together())
    return [one for own in answers for one in own], sum(server.cpu_times()[:2]) - start, sizes


def training_rows(port: int) -> int:
    """It answers once the server is warm."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as probe:
        probe.request("GET", "/health")
        return json.load(probe.getresponse())["rows"]


def measure(folder: Path, seconds: float) -> Iterator[list[object]]:
    from catboost import CatBoostClassifier

    X, y = make_table(TRAINING_ROWS, CATEGORICAL, True, 1)
    new = make_table(1_000, CATEGORICAL, True, 2)[0]
    rows, served, expected = new.to_dict("records"), folder / "served", []
    model = nearkin.AutoKNNClassifier(n_jobs=1).fit(X, y)
    for number in range(2):
        nearkin.save(model, folder / str(number))
        expected.append(model.predict_proba(new)[:, 1])
        model.remove_rows(range(100 * number, 100 * number + 100), refit=False)
    peer = CatBoostClassifier(verbose=0, thread_count=1, allow_writing_files=False)
    peer.fit(X, y, cat_features=list(range(CATEGORICAL))).save_model(str(folder / "peer"))

    def replace(number: int) -> None:
        before, end = training_rows(server[1]), time.monotonic() + PATIENCE
        shutil.copy(folder / str(1 - number % 2), folder / "draft").replace(served)
        while training_rows(server[1]) == before:
            if time.monotonic() > end:
                raise SystemExit("The server did not take up the new model.")
            time.sleep(0.2)

    with running([sys.executable, "-m", __spec__.name, "--peer", str(folder / "peer")]) as server:
        theirs, their_time, _ = load(*server, rows, lambda _: time.sleep(seconds / 3 / STEPS))
    shutil.copy(folder / "0", served)
    command = [*NEARKIN, "serve", str(served), "--port", "0"]
    with running(command) as server:
        training_rows(server[1])
        ours, our_time, sizes = load(*server, rows, lambda _: time.sleep(seconds / STEPS))
        during, _, later = load(*server, rows, replace)
    rates = len(ours) / seconds, len(theirs) / (seconds / 3)
    yield [
        "Rows a second: {:,.0f} over {:,.0f}".format(*rates),
        *at_least(rates[0] / rates[1], 0.5),
    ]
    rates = len(ours) / our_time, len(theirs) / their_time
    yield [
        "The same by CPU time: {:,.0f} over {:,.0f}".format(*rates),
        *at_least(rates[0] / rates[1], 0.5),
    ]
    wrong = sum(share != expected[0][at] for at, share in ours)
    yield [f"Answers that differ from the library's, of {len(ours):,}", *at_most(wrong, 0, "{}")]
    lost = sum(share not in (expected[0][at], expected[1][at]) for at, share in during)
    yield [f"Lost or wrong through ten replacements, of {len(during):,}", *at_most(lost, 0, "{}")]
    second = sum(share == expected[1][at] != expected[0][at] for at, share in during)
    yield ["Of those, answered by the other model", *at_least(second, 1, "{:,}")]
    for label, series in (("under load", sizes), ("after each replacement", later)):
        yield [f"Memory {label}, MB", " ".join(f"{size:.0f}" for size in series), "level", ""]

    ratios = []
    for _ in range(3):
        with running(command) as (process, port):
            asyncio.run(ask(port, rows, lambda: True, 0))
            first = sum(process.cpu_times()[:2])
        start = sum(os.times()[2:4])
        subprocess.run(IMPORTS, check=True)
        ratios.append(first / (sum(os.times()[2:4]) - start))
    yield ["CPU time to the first answer, over the imports'", *at_most(sorted(ratios)[1], 2)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of load, before replacements")
    parser.add_argument("--peer", help="serve this CatBoost model, as the benchmark itself does")
    options = parser.parse_args()
    if options.peer:
        return serve_catboost(options.peer)
    with tempfile.TemporaryDirectory() as folder:
        rows = measure(Path(folder), options.seconds)
        return print_table("Serving", ["Measure", "Figure", "Target", "Met"], rows)


if __name__ == "__main__":
    main()
