"""Training rows put to a model as if it had never seen them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import Choice
from nearkin.tables.examples import Examples

Ask = Callable[[Ensemble, Queries], Floats]
"""Returns an array whose last two axes are queries and classes."""
Pick = Callable[[Examples], Choice]

_CROSS_FITS = 10


def cross_folds(examples: Examples, rng: np.random.Generator) -> Ints:
    return examples.folds(_CROSS_FITS, rng)


def left_out(
    ensemble: Ensemble,
    rows: Ints,
    pick: Pick | None,
    ask: Ask,
    rng: np.random.Generator,
    forward: bool = False,
) -> Floats:
    """With `pick`, each fold of `rows` meets members that were picked without its labels.

    Independent rows search all other rows where the members allow. Related ones hear from none of
    their own fold, nor, going `forward`, from any later block of time.
    """
    examples = ensemble.examples
    if pick is None and not examples.rows_are_related:
        return ask(ensemble, Queries(examples.cells[rows], rows))
    folds, answers = cross_folds(examples, rng), []
    for fold in np.unique(folds[rows]):
        seen = examples.take(folds > fold if forward else folds != fold)
        own = rows[folds[rows] == fold]
        other = ensemble if pick is None else Ensemble.of(pick(seen), seen, ensemble.class_weights)
        apart = examples.rows_are_related or any(m.space.is_tied_to_rows for m in other.members)
        # Where the prior leads, taking out just the row itself would tip every vote against it.
        apart = apart or other.smoothing > 0.5
        other = replace(other, examples=seen if apart else examples)
        answers.append(ask(other, Queries(examples.cells[own], None if apart else own)))
    places = np.argsort(np.argsort(folds[rows], kind="stable"))
    return np.concatenate(answers, axis=-2).take(places, axis=-2)
