"""What the layers above may ask of a fitted model. The rest of it is the estimator's own."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats
from nearkin.core.calibration import Calibration
from nearkin.core.decisions import Threshold
from nearkin.core.ensemble import Ensemble
from nearkin.core.members import Member
from nearkin.explain.explanation import Explanation
from nearkin.explain.training_rows import TrainingRows
from nearkin.tables.provenance import Provenance
from nearkin.tables.schema import Schema
from nearkin.tables.training import RowNames


class FittedModel(Protocol):
    """Any estimator with a target. scikit-learn's base classes are untyped, so against one of
    their subclasses mypy would accept every name; against this it accepts only these."""

    n_jobs: int | None
    threshold: Threshold
    schema_: Schema
    ensemble_: Ensemble
    row_names_: RowNames
    provenance_: Provenance
    class_weights_: Floats | None
    classes_: np.ndarray
    """Only a classifier has these, `predict_proba` and `predict_top`."""

    @property
    def members_(self) -> tuple[Member, ...]: ...

    @property
    def column_kinds_(self) -> dict[str, str]: ...

    def training_rows(self) -> TrainingRows: ...

    def calibration(self) -> Calibration: ...

    def cover(self, X: Any, coverage: float, whole: Ensemble | None = None) -> np.ndarray: ...

    def predict(self, X: Any) -> np.ndarray: ...

    def predict_proba(self, X: Any) -> Floats: ...

    def predict_top(self, X: Any, n: int) -> tuple[np.ndarray, Floats]: ...

    def reasons(
        self, X: Any, n: int | None = None, *, supporting: bool = False
    ) -> pd.DataFrame: ...

    def unfamiliar(self, X: Any) -> Bools: ...

    def explain(self, X: Any) -> list[Explanation]: ...

    def disputed(self, n: int | None = None) -> pd.DataFrame: ...
