"""Nearest-neighbour models for tables, with every prediction traced to training rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearkin.version import VERSION

if TYPE_CHECKING:
    from nearkin.errors import InputError as InputError
    from nearkin.errors import Notice as Notice
    from nearkin.estimators.adaptive import AdaptiveKNNClassifier as AdaptiveKNNClassifier
    from nearkin.estimators.auto import AutoKNNClassifier as AutoKNNClassifier
    from nearkin.estimators.auto import AutoKNNRegressor as AutoKNNRegressor
    from nearkin.estimators.fasbir.estimator import FASBIRClassifier as FASBIRClassifier
    from nearkin.estimators.graph import NeighborGraph as NeighborGraph
    from nearkin.estimators.iknn.estimators import ikNNClassifier as ikNNClassifier
    from nearkin.estimators.iknn.estimators import ikNNRegressor as ikNNRegressor
    from nearkin.estimators.knn import KNNClassifier as KNNClassifier
    from nearkin.estimators.knn import KNNRegressor as KNNRegressor
    from nearkin.estimators.unsupervised.imputer import NeighborImputer as NeighborImputer
    from nearkin.estimators.unsupervised.outliers import NeighborOutliers as NeighborOutliers
    from nearkin.estimators.unsupervised.similar import SimilarRows as SimilarRows
    from nearkin.evaluate import choose_k as choose_k
    from nearkin.evaluate import compare as compare
    from nearkin.evaluate.score.scoring import score as score
    from nearkin.explain.explanation import Explanation as Explanation
    from nearkin.io.tables import read_table as read_table
    from nearkin.persist.model_file import load as load
    from nearkin.persist.model_file import save as save
    from nearkin.search import NeighborIndex as NeighborIndex
    from nearkin.views.arithmetic import ArithmeticFeatures as ArithmeticFeatures
    from nearkin.views.vdm_encoder import VDMEncoder as VDMEncoder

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
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"nearkin.{_HOMES[name]}"), name)
    if name in ("basics", "distributed"):
        return import_module(f"nearkin.{name}")
    raise AttributeError(f"module 'nearkin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
