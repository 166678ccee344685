"""Interpretable kNN, with the pictures of its spaces."""

from nearkin.estimators.iknn.estimators import ikNNClassifier, ikNNRegressor

__all__ = ["ikNNClassifier", "ikNNRegressor"]
