"""Bringing the manifest of an older model file up to the current format, a version at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from nearkin.persist.records import Packer, Unpacker
from nearkin.tables.new_values import is_new
from nearkin.views.encodings import with_levels

Manifest = dict[str, Any]

# By tag, what format 2 added, with the packed values under which older models answer as they did.
_FIELDS_ADDED_IN_2: dict[str, dict[str, Any]] = {
    "Examples": {"columns": {"tuple": []}, "groups": None, "time": None},
    "RowNames": dict.fromkeys(["weights", "weight_name", "group_name", "time_name"])
    | {"set_aside": {"dict": []}},
    "Member": {"period": None},
    "Schema": {"constants": {"dict": []}},
    "Column": {"date_order": None, "zone": None},
}
_PARAMETERS_ADDED_IN_2: dict[str, dict[str, Any]] = {
    "AutoKNNClassifier": {"guides": False, "text": None},
    "AutoKNNRegressor": {"guides": False, "text": None},
}


_FIELDS_ADDED_IN_3: dict[str, dict[str, Any]] = {
    "Calibration": {"pools": {"tuple": []}, "pool_of": None},
    "Band": {"n_scores": None, "angles": False},
    "Ensemble": {"adjustments": {"tuple": []}},
    "GuideView": {"pooled": True},
    "HeldOutVotes": {"folds": None, "priors": None},
    "Networks": {"direct": None},
    "Period": {"lasting": 0.0},
    "RowNames": {"exact_ids": False, "exact_groups": False},
    "Space": {"limits": None, "crowds": None},
    "Widths": {"growth": None, "zeros": None, "highest": None, "tops": None},
}
_PARAMETERS_ADDED_IN_3: dict[str, dict[str, Any]] = {
    "AutoKNNClassifier": {"voters": None, "within": None, "monotonic_cst": None},
    "AutoKNNRegressor": {"voters": None, "within": None, "monotonic_cst": None},
}
_LIVE = "n_jobs", "threshold"
"""Parameters that take effect without a fit."""
_BAND_SHARE = 0.3
_BY_LEVEL = {"Content": "table", "Lookup": "table", "OneHot": "slots", "Spelling": "table"}


def _from_format_1(manifest: Manifest) -> None:
    _add(manifest, _FIELDS_ADDED_IN_2, _PARAMETERS_ADDED_IN_2)


def _from_format_2(manifest: Manifest) -> None:
    _add(manifest, _FIELDS_ADDED_IN_3, _PARAMETERS_ADDED_IN_3)
    if manifest["estimator"].endswith("Classifier"):
        manifest["parameters"]["threshold"] = None
    _convert_members(manifest["records"])
    if "class_weights_" in manifest["fitted"]:
        given = [[name, v] for name, v in manifest["parameters"].items() if name not in _LIVE]
        manifest["fitted"]["parameters_"] = {"dict": given}
    if manifest["estimator"] == "NeighborImputer":
        manifest["parameters"]["fill"], manifest["fitted"]["left_"] = True, []
    if manifest["estimator"] == "NeighborOutliers":
        manifest["fitted"]["constants_"] = {"dict": []}
    unknown = "fitted_at version table rows columns digest estimate refitted_at refitted_by"
    origin = dict.fromkeys(unknown.split()) | {"added": 0, "relabelled": 0, "removed": 0}
    manifest["fitted"]["provenance_"] = {"record": len(manifest["records"])}
    manifest["records"].append({"type": "Provenance", "fields": origin})
    # Format 1's record of a training file lacks these, even if it was saved again as format 2.
    if record := manifest["fitted"].get("table_format_"):
        record["dict"] = [["code_page", "cp1252"], ["ledger", False], *record["dict"]]


def _add(manifest: Manifest, fields: dict[str, Any], parameters: dict[str, Any]) -> None:
    manifest["parameters"] |= parameters.get(manifest["estimator"], {})
    for record in manifest["records"]:
        record["fields"] |= fields.get(record["type"], {})


def _convert_members(records: list[dict[str, Any]]) -> None:
    """Each member named the period that it served, and a guide's band had only its k."""

    def fields(reference: dict[str, int]) -> dict[str, Any]:
        return records[reference["record"]]["fields"]

    for record in records:
        own = record["fields"]
        if record["type"] == "Member":
            is_band = own["rule"] and records[own["rule"]["record"]]["type"] == "Band"
            own["share"] = _BAND_SHARE if is_band else None
        elif record["type"] == "Ensemble" and own["members"]:
            periods = [fields(member)["period"] for member in own["members"]["tuple"]]
            if any(periods):
                record["type"], own["period"] = "DatedEnsemble", periods[-1]
                own["n_later"] = sum(not fields(period)["inside"] for period in periods)
                own["own_smoothing"] = fields(periods[-1])["smoothing"]
    gone = {"Member": ["period"], "Period": ["inside", "smoothing"]}
    for record in records:
        for name in gone.get(record["type"], ()):
            del record["fields"][name]


def _complete_examples(records: list[dict[str, Any]], arrays: list[np.ndarray]) -> None:
    """In format 1, and in format 2 when it saved such a model again, the rows' columns stood only
    in the schema, and their weights only as masses."""
    by_type = {record["type"]: record["fields"] for record in records}
    examples, schema, names = by_type["Examples"], by_type["Schema"], by_type["RowNames"]
    if not examples["cells"]:
        return
    used = arrays[schema["positions"]["array"]]
    examples["columns"] = {"tuple": [schema["columns"]["tuple"][at] for at in used]}
    if names["weights"] is None and np.ptp(arrays[examples["mass"]["array"]]):
        names["weights"] = examples["mass"]


def _carried_values_as_levels(records: list[dict[str, Any]], arrays: list[np.ndarray]) -> None:
    """Format 2 kept an added row's new text or vector with its cells. Now it is a level. This
    builds the records, so they must be of the current format in all else."""
    examples = next(record["fields"] for record in records if record["type"] == "Examples")
    if "carrying" not in (examples["cells"] or ()):
        return
    examples["cells"], carried = examples["cells"]["carrying"]
    unpack, packer = Unpacker(records, arrays).unpack, Packer()
    packer.arrays = arrays
    new = {key: v for keys, values in unpack(carried) for key, v in zip(keys, values, strict=True)}
    cells, levels = unpack([examples["cells"], examples["levels"]])
    columns = unpack(stored := examples["columns"]["tuple"])
    for j in np.flatnonzero(is_new(cells).any(axis=0) & (levels > 0)):
        contents = [new[cell] for cell in cells[is_new(cells[:, j]), j]]
        columns[j] = column = columns[j].with_more(contents)
        cells[is_new(cells[:, j]), j] = column.cells(pd.Series(contents, dtype=object))
        levels[j], fields = len(column.levels), records[stored[j]["record"]]["fields"]
        fields |= {name: packer.pack(getattr(column, name)) for name in fields}
    for number, record in enumerate(records):
        if name := _BY_LEVEL.get(record["type"]):
            grown = with_levels(unpack({"record": number}), columns)
            record["fields"][name] = packer.pack(getattr(grown, name))


_MIGRATIONS: dict[int, Callable[[Manifest], None]] = {1: _from_format_1, 2: _from_format_2}

FORMAT_VERSION = max(_MIGRATIONS) + 1


def migrate(manifest: Manifest, arrays: list[np.ndarray]) -> None:
    for version in range(manifest["version"], FORMAT_VERSION):
        _MIGRATIONS[version](manifest)
    if manifest["version"] < 3:
        _complete_examples(manifest["records"], arrays)
        _carried_values_as_levels(manifest["records"], arrays)
