"""The columns that `nearkin predict --voters` adds: each row's comparables, heaviest first."""

import numpy as np
import pandas as pd

from nearkin.estimators.fitted import FittedModel

_WITHOUT_COMPARABLES = 10


def voter_columns(model: FittedModel, X: pd.DataFrame) -> pd.DataFrame:
    """Every block must have the same columns, so any further voters stand as one: the rest."""
    training = model.training_rows()
    names, numeric = training.names, training.classes is None
    shape = len(X), training.n_comparables or _WITHOUT_COMPARABLES
    rows, eligible = np.full(shape, -1), np.ones(shape, dtype=bool)
    weights, adjusted, owed = np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(len(X))
    for at, why in enumerate(model.explain(X)):
        voters = why.heaviest[: shape[1]]
        shares = why.weights_of(voters)
        own = at, slice(len(voters))
        rows[own], weights[own], eligible[own] = voters, shares, why.eligible(voters)
        if numeric:
            adjusted[own] = training.labels(voters) + why.adjustments_of(voters)
            owed[at] = why.prediction - shares @ adjusted[own]
    table = {}
    for place, voters in enumerate(rows.T):
        columns = {
            "voter": (names.shown_numbers if names.ids is None else names.ids)[voters].astype(str),
            "weight": weights[:, place],
            "target": training.labels(voters),
            **({"adjusted": adjusted[:, place]} if numeric else {}),
            **({"eligible": eligible[:, place]} if training.limited_columns else {}),
        }
        for name, values in columns.items():
            table[f"{name}_{place + 1}"] = pd.Series(pd.array(values)).where(voters >= 0)
    rest = 1 - np.nansum(weights, axis=1)
    table["weight_rest"] = pd.Series(rest).where(rest > 1e-9, 0.0)
    if numeric:
        table["adjusted_rest"] = owed / table["weight_rest"].where(rest > 1e-9)
    return pd.DataFrame(table)
