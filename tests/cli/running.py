"""Running commands in this process, and small tables to run them on."""

import io
import re

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from nearkin.cli.app import app


def invoke(*arguments):
    runner = CliRunner(env={"NEARKIN_TRACEBACK": "1"})
    return runner.invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result


def told(result):
    """Standard error, without the line that only the first command to need a kernel prints."""
    return re.sub(r"^Compiling .*\n", "", result.stderr, flags=re.MULTILINE)


def refusal(*arguments):
    """The one message of a command that fails and prints no result."""
    result = invoke(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    (message,) = re.findall(r"^Error: (.*)", result.stderr, flags=re.MULTILINE)
    return message


def fit_knn(table, *options):
    target = [] if "--target" in options else ["--target", "last"]
    model = [] if "--model" in options else ["--model", "knn"]
    return run("fit", table, *target, *model, *options)


def printed_error(result):
    return float(re.search(r"Error +([\d.]+)%", result.stdout)[1]) / 100


def printed_table(result):
    return pd.read_csv(io.BytesIO(result.stdout_bytes), dtype=str, keep_default_na=False)


def loans(rows=60, classes=("good", "bad"), seed=0):
    """A table whose class shows plainly in `income`."""
    random = np.random.default_rng(seed)
    codes = np.arange(rows) % len(classes)
    return pd.DataFrame(
        {
            "income": (20.0 * codes + random.normal(size=rows)).round(3),
            "housing": random.choice(["own", "rent"], rows),
            "outcome": np.array(classes)[codes],
        }
    )


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path
