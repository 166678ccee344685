"""What format 1 left out of a model's rows, as did format 2 when it saved such a model again."""

from typing import Any

import numpy as np


def complete_examples(records: list[dict[str, Any]], arrays: list[np.ndarray]) -> None:
    """Their columns stood only in the schema, and their weights only as masses."""
    by_type = {record["type"]: record["fields"] for record in records}
    examples, schema, names = by_type["Examples"], by_type["Schema"], by_type["RowNames"]
    if not examples["cells"]:
        return
    used = arrays[schema["positions"]["array"]]
    examples["columns"] = {"tuple": [schema["columns"]["tuple"][at] for at in used]}
    if names["weights"] is None and np.ptp(arrays[examples["mass"]["array"]]):
        names["weights"] = examples["mass"]
