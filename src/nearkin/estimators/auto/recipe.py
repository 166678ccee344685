"""The views that the automatic model tries."""

from nearkin.views.learned import Components, Design, Whitening

_TRAINED = (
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
)
_RANKS = Components("ranks", p=1, steps=0, ranked=1.0)
_DISCRIMINANTS = Whitening("discriminants", rest=0.5)

NEIGHBORS = 64
BANDWIDTHS = tuple(2.0**power for power in range(-6, 1))
"""As shares of the usual gap between a row's nearest neighbour and its last."""


def designs_for(regression: bool) -> tuple[Design, ...]:
    """Unlearned ranks steady a vote on classes, but only blur a regression."""
    return (*_TRAINED, _DISCRIMINANTS) if regression else (*_TRAINED, _RANKS, _DISCRIMINANTS)
