"""The public tables, which are not part of the project. Tests that need them skip without them."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

SHARED = Path(os.environ.get("NEARKIN_SHARED", Path(__file__).parents[2] / "shared"))


def shared_path(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip("the public tables are absent (set NEARKIN_SHARED to their folder)")
    return path


def real_table(suite, name):
    """X and y of one table, with the column kinds that its catalog gives."""
    entry = json.loads(shared_path(f"data/{suite}/catalog.json").read_text())[name]
    text = entry["categorical"] + ([entry["target"]] if entry["task"] == "classification" else [])
    frame = pd.read_csv(
        shared_path(f"data/{suite}/{name}.csv"),
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values=[""],
    )
    return frame.drop(columns=entry["target"]), frame[entry["target"]]
