"""In format 2 each member named the period that it served, and a guide's band had only its k."""

from typing import Any

_BAND_SHARE = 0.3


def convert_members(records: list[dict[str, Any]]) -> None:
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
