"""A seeded sample of a table that lies in parts on the workers."""

from collections.abc import Hashable, Sequence

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, Future
from pandas.util import hash_pandas_object

from nearkin.arrays import Ints
from nearkin.tables.copies import mix, turns
from nearkin.tables.vectors import holds_lists, vector_digests

_KEYS_AT_ONCE = 2**22
_KEYS = pd.DataFrame(columns=["row", "label"], index=pd.RangeIndex(0), dtype=np.uint64)


def sample_rows(
    client: Client,
    parts: Sequence[Future],
    n_rows: float,
    size: int,
    seed: int,
    classes_in: Hashable | None,
) -> pd.DataFrame:
    """About `size` of the rows, and one of every class. Parts are indexed by position.

    A row's draw comes from what it holds and from which of its copies it is, so neither order
    nor partitions play a part. The keys of copies meet on one worker, to be counted.
    """
    keys = dd.from_delayed(client.map(_keys, parts, classes_in=classes_in, pure=False), _KEYS)
    share, n_groups = size / n_rows, min(int(n_rows // _KEYS_AT_ONCE) + 1, len(parts))
    met = keys.repartition(npartitions=n_groups).shuffle("row", shuffle_method="tasks")
    drawn = met.map_partitions(_draw, share, seed, meta=_KEYS.assign(draw=0.0))
    positions = np.sort(_chosen(client.compute(drawn).result(), share).index)
    found = client.gather(client.map(_rows_at, parts, positions=positions, pure=False))
    return pd.concat([rows for rows in found if len(rows)])


def _keys(part: pd.DataFrame, classes_in: Hashable | None) -> pd.DataFrame:
    columns = [part[name] for name in sorted(part.columns, key=str)]
    hashable = {at: vector_digests(c) if holds_lists(c) else c for at, c in enumerate(columns)}
    rows = hash_pandas_object(pd.DataFrame(hashable, part.index), index=False)
    if classes_in is None:
        return pd.DataFrame({"row": rows, "label": np.uint64(0)})
    return pd.DataFrame({"row": rows, "label": hash_pandas_object(part[classes_in], index=False)})


def _draw(keys: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    keys = keys.sort_index()
    rows = keys["row"].to_numpy()
    return _chosen(keys.assign(draw=mix(mix(rows, seed), turns(rows)) / 2.0**64), share)


def _chosen(drawn: pd.DataFrame, share: float) -> pd.DataFrame:
    lowest = drawn.groupby("label")["draw"].transform("min")
    return drawn[drawn["draw"] <= np.maximum(lowest, share)]


def _rows_at(part: pd.DataFrame, positions: Ints) -> pd.DataFrame:
    return part[part.index.isin(positions)]
