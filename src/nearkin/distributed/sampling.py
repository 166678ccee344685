"""A seeded sample of a table that lies in parts on the workers."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from distributed import Client, Future
from pandas.util import hash_array, hash_pandas_object

from nearkin.arrays import Floats
from nearkin.tables.vectors import holds_lists, vector_digests


def sample_rows(
    client: Client, parts: Sequence[Future], share: float, seed: int, classes_in: Hashable | None
) -> pd.DataFrame:
    """About `share` of the rows, and one of every class.

    A row's draw comes from what it holds, so the order of the rows plays no part.
    """
    drawn = client.gather(
        client.map(_draw, parts, share=share, seed=seed, classes_in=classes_in, pure=False)
    )
    rows = pd.concat([rows for rows, _ in drawn if len(rows)])
    return rows[_chosen(rows, np.concatenate([draws for _, draws in drawn]), share, classes_in)]


def _draw(
    part: pd.DataFrame, share: float, seed: int, classes_in: Hashable | None
) -> tuple[pd.DataFrame, Floats]:
    columns = [part[name] for name in sorted(part.columns, key=str)]
    hashable = {at: vector_digests(c) if holds_lists(c) else c for at, c in enumerate(columns)}
    hashes = hash_pandas_object(pd.DataFrame(hashable, part.index), index=False)
    # Copies of a row must not all come or go together, within a part or across parts.
    copy = hashes.groupby(hashes).cumcount().to_numpy(np.uint64)
    salt = hash_array(copy * (hashes.to_numpy().sum() | np.uint64(1)) + np.uint64(seed))
    draws = (hash_array(hashes.to_numpy() ^ salt) >> np.uint64(11)) / 2**53
    chosen = _chosen(part, draws, share, classes_in)
    return part[chosen], draws[chosen]


def _chosen(
    rows: pd.DataFrame, draws: Floats, share: float, classes_in: Hashable | None
) -> np.ndarray:
    groups = np.zeros(len(rows)) if classes_in is None else pd.factorize(rows[classes_in])[0]
    return (draws < share) | (draws == pd.Series(draws).groupby(groups).transform("min").to_numpy())
