"""The real server, in a process of its own on loopback, and a table to give it."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import numpy as np
import pandas as pd


@contextmanager
def serving(model, *options, token=""):
    """A client, with the server's `log` file."""
    log = model.with_suffix(".log")
    command = [sys.executable, "-m", "nearkin", "serve", str(model), "--port", "0", *options]
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | {"NEARKIN_TOKEN": token},
        ) as server,
    ):
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())
            assert address, log.read_text()
            with httpx.Client(base_url=address[0], timeout=120, trust_env=False) as client:
                client.log = log
                assert client.get("/health").json().get("problem") is None
                yield client
        finally:
            server.terminate()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def houses(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    area, town = rng.uniform(40, 200, rows).round(1), rng.choice(["Ely", "Rye", "007"], rows)
    built = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D")
    return pd.DataFrame(
        {
            "town": town,
            "built": built.strftime("%Y-%m-%d"),
            "damp": [f"{share}%" for share in rng.integers(1, 60, rows)],
            "area": area,
            "country": "England",
            "price": (3000 * area + 40_000 * (town == "Rye") + rng.normal(0, 9000, rows)).round(),
        }
    )
