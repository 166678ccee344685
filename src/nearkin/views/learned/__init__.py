"""Views that are learned from the labels.

`TrainingPoints` holds the rows to learn from. A `ViewLearner` turns them into a view: either
in closed form (`Whitening`), or by training layers on the loss of a soft neighbour vote
(`Components`). Each layer ends as a plain step of the view.
"""

from nearkin.views.learned.components import Components
from nearkin.views.learned.training_points import TrainingPoints, encode_training_points
from nearkin.views.learned.whitening import Whitening

ViewLearner = Components | Whitening

__all__ = ["Components", "TrainingPoints", "ViewLearner", "Whitening", "encode_training_points"]
