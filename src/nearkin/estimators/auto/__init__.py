"""The automatic model: learned views, scored out of sample, mixed by a greedy choice.

`recipe` lists the views, `plan` sizes the work, `cross_fitting` learns and scores every view on
each fold, and `selection` weighs the members.
"""

from nearkin.estimators.auto.estimators import AutoKNNClassifier, AutoKNNRegressor

__all__ = ["AutoKNNClassifier", "AutoKNNRegressor"]
