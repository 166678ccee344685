"""Where rows lie on the Earth, as seen from the explained row."""

import re
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats
from nearkin.explain.trace import Trace
from nearkin.render.text import number
from nearkin.search.sphere import EARTH_RADIUS_KM


@dataclass(frozen=True, eq=False)
class Bearings:
    columns: list[int]
    """Of latitude and longitude."""
    origin: Floats
    unit: float
    """Of the cells and the origin, in radians."""

    def offsets(self, cells: Floats) -> Floats:
        """Rows × kilometres east and north, true in distance and bearing from the origin."""
        (lat, lon), (own_lat, own_lon) = (
            self.unit * cells[:, self.columns].T,
            self.unit * self.origin,
        )
        meridian, east = np.cos(lat) * np.cos(lon - own_lon), np.cos(lat) * np.sin(lon - own_lon)
        north = np.cos(own_lat) * np.sin(lat) - np.sin(own_lat) * meridian
        up = np.sin(own_lat) * np.sin(lat) + np.cos(own_lat) * meridian
        angles = np.arctan2(np.hypot(east, north), up)
        return (EARTH_RADIUS_KM * np.array([east, north]) / np.sinc(angles / np.pi)).T

    def distances(self, cells: Floats) -> Floats:
        """Infinite for a row without coordinates."""
        return np.nan_to_num(np.hypot(*self.offsets(cells).T), nan=np.inf)

    def distance_text(self, cells: Floats) -> str:
        return kilometres_text(self.distances(cells[None, :])[0])


def find_places(trace: Trace) -> Bearings | None:
    """Those that the model measures. Else, as many columns could be degrees, names must tell."""
    typical, columns = trace.training.profile.typical, trace.training.schema.used

    def degrees(most: int, name: str) -> list[int]:
        return [
            j
            for j, column in enumerate(columns)
            if column.kind == "number"
            and not (np.abs(typical.cells[:, j]) > most).any()
            and (typical.cells[:, j] % 1 > 0).any()
            and re.search(name, re.sub("(?<=[a-z])(?=[A-Z])|_", " ", column.name), re.IGNORECASE)
        ][:1]

    named = degrees(90, r"\blat(itud\w*)?\b") + degrees(360, r"\b(long?|lng|longitud\w*)\b")
    if len(named) == 2 and not (np.abs(typical.cells[:, named]) > [np.pi / 2, 2 * np.pi]).any():
        named = []  # Radians, or scaled. As degrees, these would all be at sea.
    pairs = (list(limit.columns) for limit in trace.training.limits if len(limit.columns) == 2)
    pair, unit = next(pairs, named), np.pi / 180
    if trace.training.ensemble.members[0].space.metric == "haversine":
        pair, unit = trace.training.schema.positions.argsort().tolist(), 1.0
    if len(pair) < 2 or np.isnan(trace.query.cells[pair]).any():
        return None
    return Bearings(pair, trace.query.cells[pair], unit)


def kilometres_text(distance: float) -> str:
    if np.isinf(distance):
        return "an unknown distance"
    return (
        f"{round(1000 * distance, -1):.0f} m" if distance < 0.995 else f"{number(distance, 2)} km"
    )
