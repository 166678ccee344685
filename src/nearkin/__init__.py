"""Nearest-neighbour models for tables, with every prediction traced to training rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearkin.version import VERSION

if TYPE_CHECKING:
    from nearkin.errors import InputError, Notice
    from nearkin.estimators.adaptive import AdaptiveKNNClassifier
    from nearkin.estimators.auto import AutoKNNClassifier, AutoKNNRegressor
    from nearkin.estimators.fasbir.estimator import FASBIRClassifier
    from nearkin.estimators.graph import NeighborGraph
    from nearkin.estimators.iknn.estimators import ikNNClassifier, ikNNRegressor
    from nearkin.estimators.knn import KNNClassifier, KNNRegressor
    from nearkin.estimators.unsupervised.imputer import NeighborImputer
    from nearkin.estimators.unsupervised.outliers import NeighborOutliers
    from nearkin.estimators.unsupervised.similar import SimilarRows
    from nearkin.evaluate import choose_k, compare
    from nearkin.evaluate.score.scoring import score
    from nearkin.explain.explanation import Explanation
    from nearkin.io.tables import read_table
    from nearkin.persist.model_file import load, save
    from nearkin.search import NeighborIndex
    from nearkin.views.arithmetic import ArithmeticFeatures
    from nearkin.views.vdm_encoder import VDMEncoder

__version__ = VERSION

# Loaded on first use, so that `nearkin --help` imports neither Numba nor scikit-learn.
_HOMES = {
    "AdaptiveKNNClassifier": "estimators.adaptive",
    "ArithmeticFeatures": "views.arithmetic",
    "AutoKNNClassifier": "estimators.auto",
    "AutoKNNRegressor": "estimators.auto",
    "Explanation": "explain.explanation",
    "FASBIRClassifier": "estimators.fasbir.estimator",
    "InputError": "errors",
    "KNNClassifier": "estimators.knn",
    "KNNRegressor": "estimators.knn",
    "NeighborGraph": "estimators.graph",
    "NeighborIndex": "search",
    "Notice": "errors",
    "NeighborImputer": "estimators.unsupervised.imputer",
    "NeighborOutliers": "estimators.unsupervised.outliers",
    "SimilarRows": "estimators.unsupervised.similar",
    "VDMEncoder": "views.vdm_encoder",
    "choose_k": "evaluate",
    "compare": "evaluate",
    "ikNNClassifier": "estimators.iknn.estimators",
    "ikNNRegressor": "estimators.iknn.estimators",
    "load": "persist.model_file",
    "read_table": "io.tables",
    "save": "persist.model_file",
    "score": "evaluate.score.scoring",
}

__all__ = [
    "AdaptiveKNNClassifier",
    "ArithmeticFeatures",
    "AutoKNNClassifier",
    "AutoKNNRegressor",
    "Explanation",
    "FASBIRClassifier",
    "InputError",
    "KNNClassifier",
    "KNNRegressor",
    "NeighborGraph",
    "NeighborImputer",
    "NeighborIndex",
    "NeighborOutliers",
    "Notice",
    "SimilarRows",
    "VDMEncoder",
    "choose_k",
    "compare",
    "ikNNClassifier",
    "ikNNRegressor",
    "load",
    "read_table",
    "save",
    "score",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"nearkin.{_HOMES[name]}"), name)
    if name in ("basics", "distributed"):
        return import_module(f"nearkin.{name}")
    raise AttributeError(f"module 'nearkin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
