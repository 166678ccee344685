"""Great-circle distance. Chords order places as arcs do, so the Euclidean search serves."""

import numpy as np
from numpy.typing import ArrayLike

from nearkin.arrays import Floats

EARTH_RADIUS_KM = 6371.0088  # The mean radius of the WGS 84 ellipsoid.


def on_sphere(places: ArrayLike) -> Floats:
    """Rows of latitude and longitude, in radians, as points on the unit sphere."""
    latitude, longitude = np.moveaxis(np.asarray(places, np.float64), -1, 0)
    ring = np.cos(latitude)
    return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)], -1)


def chord_of(angle: ArrayLike) -> Floats:
    """The straight distance between points on the unit sphere that are `angle` radians apart."""
    return 2 * np.sin(np.minimum(angle, np.pi) / 2)


def angle_of(chord: ArrayLike) -> Floats:
    return 2 * np.arcsin(np.minimum(chord, 2.0) / 2)
