"""The automatic model: learned views, scored out of sample, mixed by a greedy choice.

`normalising` prepares the rows, `recipe` lists the views and learners, and `plan` sizes the work.
`cross_fitting` learns and scores every distance on each fold, and `guiding` the guide.
`selection` weighs the members, `copies` lets a query's own copies vote, and `picking` runs it all.
"""

from nearkin.estimators.auto.estimators import AutoKNNClassifier, AutoKNNRegressor

__all__ = ["AutoKNNClassifier", "AutoKNNRegressor"]
