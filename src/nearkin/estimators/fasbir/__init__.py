"""The FASBIR ensemble."""

from nearkin.estimators.fasbir.estimator import FASBIRClassifier

__all__ = ["FASBIRClassifier"]
