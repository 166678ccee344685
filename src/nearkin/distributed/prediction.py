"""A fitted model, sent to the workers, predicting a table in parts."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import dask.dataframe as dd
import pandas as pd
from distributed import Client, Future
from sklearn.base import is_classifier

from nearkin.distributed.cluster import Parcel, clear_failures, send_to_all
from nearkin.distributed.frames import as_dask_frame
from nearkin.errors import InputError, silencing
from nearkin.estimators.base import NeighborModel
from nearkin.io.predictions import prediction_table
from nearkin.tables.frames import InputTable

_BLOCKS_PER_THREAD = 2


def predict(client: Client, model: NeighborModel, table: Any) -> dd.DataFrame:
    """Predict a Dask frame, or Parquet files, on the workers.

    Returns a lazy Dask frame with the table's index and partitions, and the columns of
    `nearkin predict`: prediction, p_<class> for each class, and unfamiliar.
    """
    if not isinstance(model, NeighborModel):
        raise InputError(f"Expected one of nearkin's estimators, not a {type(model).__name__}.")
    frame = as_dask_frame(table)
    if (index := frame.index.name) in model.column_kinds_ and index not in frame.columns:
        frame = frame.assign(**{index: frame.index})
    found = InputTable(frame._meta, [str(name) for name in frame.columns])
    needed = frame[list(frame.columns[model.schema_.locate(found)])]
    empty = _empty_result(model, frame._meta.index)
    return needed.map_partitions(_predict_partition, send_to_all(client, model), meta=empty)


def predict_blocks(
    client: Client, model: NeighborModel, blocks: Iterable[pd.DataFrame], **options: Any
) -> Iterator[pd.DataFrame]:
    """Predict a stream of frames on the workers, in order, with few in flight at once."""
    sent = send_to_all(client, model)
    running: deque[Future] = deque()
    with clear_failures():
        for block in blocks:
            model.training_rows().queries(block)  # for notices, here where the user sees them
            running.append(client.submit(_predict_block, Parcel(block), sent, options, pure=False))
            # Counted each time, as an adaptive cluster grows with the work that waits.
            while len(running) > _BLOCKS_PER_THREAD * max(sum(client.nthreads().values()), 1):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _predict_partition(part: pd.DataFrame, model: Parcel) -> pd.DataFrame:
    if not len(part):
        return _empty_result(model.content, part.index)
    return prediction_table(model.content, part).set_axis(part.index)


def _predict_block(block: Parcel, model: Parcel, options: dict[str, Any]) -> pd.DataFrame:
    with silencing():
        return prediction_table(model.content, block.content, **options)


def _empty_result(model: NeighborModel, index: pd.Index) -> pd.DataFrame:
    kinds: dict[str, Any] = {"prediction": float}
    if is_classifier(model):
        kinds = {"prediction": pd.Series(model.classes_).dtype}
        kinds |= {f"p_{label}": float for label in model.classes_}
    kinds["unfamiliar"] = bool
    return pd.DataFrame(index=index, columns=list(kinds)).astype(kinds)
