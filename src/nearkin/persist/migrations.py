"""Bringing the manifest of an older model file up to the current format, a version at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.persist.carried_values import carried_values_as_levels
from nearkin.persist.former_examples import complete_examples
from nearkin.persist.former_members import convert_members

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
    "Period": {"lasting": 0.0},
    "Space": {"limits": None},
    "Widths": {"growth": None},
}
_PARAMETERS_ADDED_IN_3: dict[str, dict[str, Any]] = {
    "AutoKNNClassifier": {"voters": None, "within": None, "monotonic_cst": None},
    "AutoKNNRegressor": {"voters": None, "within": None, "monotonic_cst": None},
}
_LIVE = "n_jobs", "threshold"
"""Parameters that take effect without a fit."""


def _from_format_1(manifest: Manifest) -> None:
    _add(manifest, _FIELDS_ADDED_IN_2, _PARAMETERS_ADDED_IN_2)


def _from_format_2(manifest: Manifest) -> None:
    _add(manifest, _FIELDS_ADDED_IN_3, _PARAMETERS_ADDED_IN_3)
    if manifest["estimator"].endswith("Classifier"):
        manifest["parameters"]["threshold"] = None
    convert_members(manifest["records"])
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


_MIGRATIONS: dict[int, Callable[[Manifest], None]] = {1: _from_format_1, 2: _from_format_2}

FORMAT_VERSION = max(_MIGRATIONS) + 1


def migrate(manifest: Manifest, arrays: list[np.ndarray]) -> None:
    for version in range(manifest["version"], FORMAT_VERSION):
        _MIGRATIONS[version](manifest)
    if manifest["version"] < 3:
        complete_examples(manifest["records"], arrays)
        carried_values_as_levels(manifest["records"], arrays)
