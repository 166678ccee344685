"""Checks and conversions for all that enters a kernel.

Kernels check no bounds, and compile anew for each layout of array. So every input is checked
here, and leaves as a read-only, aligned array in C order.
"""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.arrays import Floats
from nearkin.dense import dense
from nearkin.errors import InputError, check_choice, check_number
from nearkin.search.kernels.distances import Cells, Metric, measure_lengths
from nearkin.search.sphere import on_sphere
from nearkin.search.threads import blocks_of, map_threads

NAMED_ORDERS = {"euclidean": 2.0, "manhattan": 1.0, "l2": 2.0, "l1": 1.0, "cityblock": 1.0}
_METRICS = {name: Metric(p) for name, p in NAMED_ORDERS.items()} | {
    "chebyshev": Metric(np.inf),
    "cosine": Metric(2.0, cosine=True),
    "haversine": Metric(2.0, sphere=True),
}


def frozen(values: ArrayLike, dtype: type = np.float64) -> NDArray[Any]:
    """A read-only view in C order. It copies only where it must."""
    array: NDArray[Any] = np.asarray(values, dtype=dtype, order="C")
    array = array.view() if array.flags.aligned else array.copy()
    array.setflags(write=False)
    return array


def as_matrix(
    values: ArrayLike, name: str, width: int | None = None, *, keep_float32: bool = False
) -> NDArray[Any]:
    values = dense(values)
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype.name}")
        matrix = frozen(array, np.float32 if keep_float32 and array.dtype == "f4" else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} must be a table of real numbers ({error}). "
            "Encode text and dates as numbers first."
        ) from error
    if matrix.ndim != 2:
        raise InputError(
            f"{name} must have rows and columns, but its shape is {matrix.shape}. "
            "Use reshape(1, -1) for one row, or reshape(-1, 1) for one column."
        )
    if width is not None and matrix.shape[1] != width:
        raise InputError(
            f"{name} has {matrix.shape[1]} columns, but {width} are expected. "
            "Give the same columns, in the same order."
        )
    return matrix


def as_vector(values: ArrayLike, name: str, length: int, dtype: type = np.float64) -> NDArray[Any]:
    vector = frozen(values, dtype)
    if vector.shape != (length,):
        raise InputError(f"{name} must hold {length} values, but its shape is {vector.shape}.")
    return vector


def check_finite(matrix: Cells, name: str) -> None:
    finite = np.isfinite(matrix)
    if np.count_nonzero(finite) < finite.size:  # Quicker than `all` on a few cells.
        row, column = np.unravel_index(finite.argmin(), matrix.shape)
        found = "NaN" if np.isnan(matrix[row, column]) else "infinity"
        raise InputError(
            f"{name} holds {found} at row {row}, column {column} (counted from 0). "
            "Distances need finite numbers: fill the cell or drop the row."
        )


def all_within(values: NDArray[Any], low: float, beyond: float) -> bool:
    """Whether `low <= value < beyond` throughout. On short arrays argmin is quicker than min."""
    return (
        not len(values)
        or low <= values.item(values.argmin()) <= values.item(values.argmax()) < beyond
    )


def as_metric(metric: str, p: float) -> Metric:
    if metric != "minkowski":
        check_choice("metric", metric, ("minkowski", *_METRICS))
        return _METRICS[metric]
    if not (type(p) in (int, float) and p >= 1):
        check_number("p", p, 1)
    return Metric(float(p))


def lengths_of(rows: Cells, n_jobs: int | None) -> Floats:
    """What brings each row to unit length; see `measure_lengths`."""
    lengths, nowhere = np.empty((len(rows), 2)), np.empty((0, 0))
    pieces = blocks_of(*rows.shape)
    map_threads(lambda piece: measure_lengths(rows[piece], lengths[piece], nowhere), pieces, n_jobs)
    if np.isnan(lengths).any():
        check_finite(rows, "X")
    return frozen(lengths)


def at_unit_length(rows: Cells) -> Floats:
    """A row of zeros points along an extra last column."""
    lengths, scaled = np.empty((len(rows), 2)), np.empty((len(rows), rows.shape[1] + 1))
    for piece in blocks_of(*rows.shape):
        measure_lengths(rows[piece], lengths[piece], scaled[piece])
    return frozen(scaled)


def as_places(rows: Cells, name: str) -> Floats:
    """Latitudes and longitudes as points on the unit sphere."""
    check_finite(rows, name)
    if rows.shape[1] != 2 or (np.abs(rows) > np.array([np.pi / 2, 2 * np.pi]) + 1e-6).any():
        raise InputError(
            "metric='haversine' takes two columns, latitude and then longitude, in radians, which "
            f"{name} does not hold. numpy.radians converts degrees."
        )
    return frozen(on_sphere(rows))


def with_a_column(rows: Cells) -> NDArray[Any]:
    return rows if rows.shape[1] else frozen(np.zeros((len(rows), 1)))


def place(queries: Cells, metric: Metric) -> Floats:
    """Finite queries from `as_matrix`, as the kernels take them."""
    if metric.sphere:
        return as_places(queries, "Q")
    rows = with_a_column(queries)
    if metric.cosine:
        return at_unit_length(rows)
    return rows if rows.itemsize == 8 else frozen(rows)


def check_mass_wanted(k: float) -> None:
    if not (isinstance(k, (int, float, Real)) and k > 0):
        raise InputError(f"k={k!r} is not valid. Use a number above 0.")
