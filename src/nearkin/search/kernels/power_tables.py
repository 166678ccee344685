"""Tables of gap ** (p − 1) in bytes, for the flat scan at orders besides 2.

A byte spans too few powers to serve both a query among close rows and one among distant rows. So
there is a family of tables, each rising to the largest entry at its own gap, its knee.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nearkin.jit.compiling import inlined
from nearkin.jit.target import HAS_VNNI, TABLE_SIZE, least_keys

_LARGEST_ENTRY = 127 if HAS_VNNI else 63
_N_TABLES = 12
# The table is chosen so that a neighbour's typical gap has about this share of the largest entry.
_TYPICAL_SHARE = 1 / 24


def power_tables(p: float) -> NDArray[np.int8]:
    knees = 128 * 0.5 ** (np.arange(_N_TABLES) / 2)
    shares = np.minimum(least_keys() / knees[:, None], 1) ** (p - 1)
    return (shares * _LARGEST_ENTRY).astype(np.int8)


@inlined
def choose_table(radius: float, width: int, p: float) -> tuple[int, float]:
    """Where the table for a radius in steps starts, and what turns its entries into powers."""
    knee = math.log2(radius) - math.log2(width) / p - math.log2(_TYPICAL_SHARE) / (p - 1)
    number = int(min(max(2 * (7 - knee), 0), _N_TABLES - 1))
    return number * TABLE_SIZE, 2.0 ** ((7 - number / 2) * (p - 1)) / _LARGEST_ENTRY
