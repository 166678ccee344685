"""The table that `nearkin predict` writes."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from nearkin.errors import InputError, notify, silencing
from nearkin.estimators.fitted import FittedModel
from nearkin.io.formats.source import spell
from nearkin.io.queries import QueryBlock
from nearkin.io.voters import voter_columns
from nearkin.limits import MAX_CLASSES
from nearkin.tables.schema import UnknownCells

# With thousands of classes, a block's answers would dwarf the block.
MAX_ANSWER_CELLS = 2_000_000
_DEFAULT_TOP = 5

Frames = Iterable[pd.DataFrame]


def prediction_table(model: FittedModel, X: pd.DataFrame, **options: Any) -> pd.DataFrame:
    return pd.DataFrame(prediction_columns(model, X, **options))


def prediction_columns(
    model: FittedModel,
    X: pd.DataFrame,
    top: int | None = None,
    reasons: int | None = None,
    supporting: bool = False,
    coverage: float | None = None,
    voters: bool = False,
) -> dict[str, Any]:
    """For each row of `X`: prediction, then p_<class> for each class, then unfamiliar.

    With `top`, that many of the likeliest classes and their probabilities stand in their place.
    With `reasons`, that many main reasons for the prediction follow, or only `supporting` ones.
    `coverage` adds an interval as low and high, or a set with its size.
    `voters` adds the rows that voted.
    """
    if top is not None:
        table = _likeliest(*model.predict_top(X, top))
    elif policy := model.training_rows().policy:
        probabilities = model.predict_proba(X)
        table = {"prediction": model.classes_[policy.choose(probabilities)]}
        table |= {f"p_{c}": p for c, p in zip(model.classes_, probabilities.T, strict=True)}
    else:
        table = {"prediction": model.predict(X)}
    with silencing(UnknownCells):  # Counted above.
        if coverage is not None:
            table |= _covering(model, X, coverage)
        table["unfamiliar"] = model.unfamiliar(X)
        if reasons:
            table |= _reasons(model, X, reasons, supporting).items()
        if voters:
            table |= voter_columns(model, X).items()
    return table


def usable_top(model: FittedModel, top: int | None, flag: str = "--top") -> int | None:
    policy = model.training_rows().policy
    if top is None:
        return _DEFAULT_TOP if policy and len(model.classes_) > MAX_CLASSES else None
    if policy is None:
        raise InputError(f"{flag} lists classes, but this model predicts a number. Leave it out.")
    if policy.threshold is not None:
        raise InputError(f"{flag} lists the likeliest class first, against the threshold. Drop it.")
    return top


def _reasons(model: FittedModel, X: pd.DataFrame, count: int, supporting: bool) -> pd.DataFrame:
    """The values of different columns share a column here, which a file can only hold as text."""
    table = model.reasons(X, count, supporting=supporting).reset_index(drop=True)
    for name in table.filter(regex="^(reason|value)_"):
        table[name] = table[name].map(spell, na_action="ignore").astype("string")
    return table


def _covering(model: FittedModel, X: pd.DataFrame, coverage: float) -> dict[str, Any]:
    if not is_classifier(model):
        return dict(zip(("low", "high"), model.cover(X, coverage).T, strict=True))
    sets, labels = model.cover(X, coverage), model.classes_.astype(str)
    return {"set": [" | ".join(labels[inside]) for inside in sets], "set_size": sets.sum(axis=1)}


def _likeliest(classes: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    columns = {}
    for place, (labels, shares) in enumerate(zip(classes.T, probabilities.T, strict=True), 1):
        suffix = f"_{place}" * (place > 1)
        columns[f"prediction{suffix}"] = pd.Series(pd.array(labels)).where(shares > 0)
        columns[f"probability{suffix}"] = pd.Series(shares)
    return columns


def predict_here(model: FittedModel, frames: Frames, **options: Any) -> Frames:
    return (prediction_table(model, X, **options) for X in frames)


def answer_blocks(
    model: FittedModel, blocks: Iterable[QueryBlock], predict: Callable[..., Frames], **options: Any
) -> Iterator[pd.DataFrame]:
    """Yield the blocks' carried columns beside their predictions. `predict` may read ahead.

    `options` are those of `prediction_columns`.
    """
    n_classes = len(getattr(model, "classes_", ()))
    top = None if options.get("coverage") else options.get("top")
    most_rows = MAX_ANSWER_CELLS // (min(2 * (top or n_classes), n_classes) + 2)
    carried: deque[pd.DataFrame] = deque()

    def frames() -> Iterator[pd.DataFrame]:
        for block in blocks:
            for start in range(0, len(block.X), most_rows):
                carried.append(block.carried.iloc[start : start + most_rows])
                yield block.X.iloc[start : start + most_rows]

    for predictions in predict(model, frames(), **options):
        yield _with_carried(predictions, carried.popleft())


def _with_carried(predictions: pd.DataFrame, carried: pd.DataFrame) -> pd.DataFrame:
    """Put the input's `carried` columns in front, renaming any whose name the output uses."""
    taken = {*predictions.columns, *carried.columns}
    renamed = {name: _free_name(name, taken) for name in carried if name in predictions}
    for old, new in renamed.items():
        notify(f"The output has its own column '{old}', so the input's is carried as '{new}'.")
    carried = carried.rename(columns=renamed).set_axis(predictions.index)
    return pd.concat([carried, predictions], axis=1)


def _free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"input_{name}"
    return name
