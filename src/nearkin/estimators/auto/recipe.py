"""The views and guides that the automatic model tries."""

from dataclasses import replace

from nearkin.views.guides.boosting import Boosting
from nearkin.views.guides.networks import NetworkTraining
from nearkin.views.learned import Components, ViewLearner, Whitening

VIEWS: tuple[ViewLearner, ...] = (
    # The slowest come first, so that threads finish together.
    Components(
        "network",
        p=2,
        steps=100,
        batch_rows=192,
        most_coordinates=256,
        ranked=0.0,
        outputs=16,
        units=64,
        swaps=0.05,
    ),
    Components(
        "linear map", p=1, steps=50, head_start=0.25, curve_rate=0.1, outputs=16, dropout=0.2
    ),
    Components("curves", p=1, steps=30, head_start=0.25, curve_rate=0.3, dropout=0.15),
    Whitening("discriminants"),
)

NEIGHBORS = 64
BANDWIDTHS = tuple(2.0**power for power in range(-6, 1))
"""As shares of the usual gap between a row's nearest neighbour and its last."""

SHALLOW_TREES = Boosting(leaves=5, rate=0.2, rounds=200, column_share=0.4, leaf_rows=10)
DEEP_TREES = Boosting(
    leaves=20, rate=0.08, rounds=320, column_share=0.55, leaf_rows=4, row_share=0.8
)
OBLIQUE_TREES = replace(DEEP_TREES, column_share=0.45, oblique=True)
RANDOM_TREES = Boosting(
    leaves=32, rate=0.1, rounds=320, column_share=0.6, leaf_rows=3, random_thresholds=True
)
FREE_NETWORK = NetworkTraining()
CAUTIOUS_NETWORK = NetworkTraining(caution=2.5)
PLAIN_NETWORK = NetworkTraining(caution=1.5, ramps=0)
FORGIVING_NETWORK = NetworkTraining(caution=1.2)
LONG_NETWORK = NetworkTraining(caution=1.2, width=96, ramps=12, length=2.5)
