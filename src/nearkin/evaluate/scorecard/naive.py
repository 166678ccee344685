"""What can be said without a model: the usual target or, with time, the best naive forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nearkin.arrays import Floats
from nearkin.evaluate import metrics
from nearkin.evaluate.predictions import Predictions
from nearkin.tables.chance import beyond_chance
from nearkin.tables.examples import Examples
from nearkin.tables.series import series_columns, series_keys
from nearkin.views.calendar import DAY

Forecasts = dict[str, np.ndarray]
"""By name, a value or a class's position for each row."""

_DAYS = {"a day": 1, "a week": 7, "a year": 365.2425, "52 weeks": 364}
_STEPS = (4, 7, 12, 24, 52)


def guessed(
    seen: np.ndarray,
    truth: np.ndarray,
    classes: np.ndarray | None,
    mass: Floats | None = None,
    with_probabilities: bool = True,
) -> Predictions:
    """The class frequencies of the targets `seen`, or their mean and median, for every row."""
    if classes is None:
        mean = np.average(seen, weights=mass) if np.ptp(seen) > 0 else seen[0]
        return Predictions(truth, np.broadcast_to([[mean], [np.median(seen)]], (2, len(truth))))
    counts = np.bincount(seen, mass, len(classes))
    shares = np.broadcast_to(counts / counts.sum(), (1, len(truth), len(classes)))
    commonest = np.full((1, len(truth)), counts.argmax())
    return Predictions(truth, commonest, classes, shares if with_probabilities else None)


def best_guess(guess: Predictions, forecasts: Forecasts) -> tuple[Predictions, str | None]:
    """The forecast that errs least, and its name, if it beats the plain guess. It is chosen with
    hindsight, which can only make the model look worse."""
    tried = replace(guess, predicted=np.array([guess.predicted[0], *forecasts.values()]))
    best = int((metrics.rmse if guess.classes is None else metrics.error)(tried).argmin())
    right = tried.predicted == guess.truth
    # A few lucky hits of a rare class do not make it a rival to a model that ranks.
    lucky = guess.classes is not None and not beyond_chance(1.0 * right[best] - right[0])
    if lucky or not best:
        return guess, None
    predicted = np.broadcast_to(tried.predicted[best], guess.predicted.shape)
    return replace(guess, predicted=predicted), list(forecasts)[best - 1]


def naive_forecasts(past: Examples, cells: Floats, time: Floats, dated: bool) -> Forecasts:
    """For each row, from its own series or, if that is new, from all the rows."""
    columns = series_columns(past)
    rows = pd.DataFrame({"time": past.time, "y": past.targets})
    rows = rows.assign(series=series_keys(past.cells, columns))
    # A fold may have learnt from undated rows alone.
    rows = rows.dropna() if rows["time"].count() else rows.assign(time=0.0)
    series, times = series_keys(cells, columns), np.unique(rows["time"])
    last, step = times[-1], float(np.median(np.diff(times))) if len(times) > 1 else 1.0
    time = np.where(np.isnan(time), last, time)

    def nearest(rows: pd.DataFrame, wanted: Floats) -> np.ndarray:
        asked = pd.DataFrame({"time": wanted, "series": series}).sort_values("time")
        own, overall = (
            pd.merge_asof(asked, _usual(rows, by, past), on="time", by=by, direction="nearest")["y"]
            for by in (["series"], None)
        )
        return own.fillna(overall).to_numpy(past.targets.dtype)[np.argsort(asked.index)]

    recent = rows[rows["time"] >= times[-(len(times) // 10 + 1)]].assign(time=last)
    forecasts = {
        "the latest value": nearest(rows, np.minimum(time, last)),
        "the recent average": nearest(recent, time),
    }
    seasons = {name: days * DAY for name, days in _DAYS.items()}
    for name, length in (seasons if dated else {f"{n} steps": n * step for n in _STEPS}).items():
        back = np.maximum(np.ceil((time - last - step / 2) / length), 1)
        forecasts[f"the value {name} before"] = nearest(rows, time - back * length)
    return forecasts


def _usual(rows: pd.DataFrame, by: list[str] | None, past: Examples) -> pd.DataFrame:
    """The mean or the commonest class at each time, in order."""
    keys = ["time", *(by or ())]
    if not past.n_classes:
        return rows.groupby(keys, as_index=False)[["y"]].mean()
    counts = rows.groupby([*keys, "y"]).size().sort_values(kind="stable").reset_index()
    return counts.drop_duplicates(keys, keep="last").sort_values("time")
