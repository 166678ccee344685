"""The time zone of a column of dates. Cells are in UTC; clocks and calendars are local."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from nearkin.arrays import Floats
from nearkin.errors import notify

_STEP = 900  # Clocks change on a quarter of an hour.
_EARLIEST, _LATEST = -62_135_000_000, 253_402_000_000  # Days inside the years 1 to 9999.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATEUTIL_FILE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(.+)'\)")


def zone_named(name: str) -> tzinfo | None:
    """Such as Europe/Oslo, UTC+05:30 or +05:30; None for any other text."""
    try:
        if (offset := name.removeprefix("UTC")).startswith(("+", "-")):
            return datetime.strptime(offset, "%z").tzinfo
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def zone_of(values: np.ndarray | pd.Series) -> str | None:
    if (zone := getattr(getattr(values.dtype, "pyarrow_dtype", values.dtype), "tz", None)) is None:
        return None
    clocks = zone_named(_DATEUTIL_FILE.sub(r"\1", str(zone)))
    if clocks is None and (offset := zone.utcoffset(None)) is not None:
        clocks = timezone(offset)
    if clocks is None:
        notify(f"The time zone {zone} has no standard name, so hours and days are those of UTC.")
    return None if clocks is None else str(clocks)


def moment_in(seconds: float, zone: str | None) -> pd.Timestamp:
    moment = pd.Timestamp(round(seconds * 1e6), unit="us", tz=zone and UTC)
    return moment.tz_convert(zone_named(zone)) if zone and _EARLIEST < seconds < _LATEST else moment


def local_seconds(seconds: Floats, zone: str | None) -> Floats:
    """What the zone's clocks showed, as seconds since their 1970. None may be missing."""
    if zone is None:
        return seconds
    clocks = zone_named(zone)
    codes, steps = pd.factorize(seconds.clip(_EARLIEST, _LATEST) // _STEP * _STEP)
    moments = (_EPOCH + timedelta(seconds=step) for step in steps.tolist())
    ahead = [moment.astimezone(clocks).utcoffset() for moment in moments]
    return seconds + np.array([gap.total_seconds() if gap else 0.0 for gap in ahead])[codes]
