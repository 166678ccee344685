"""Many holdouts of one table, which is read and put in order only once."""

from collections.abc import Sequence

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.voting import Background, decide_each_k
from nearkin.estimators.single import SingleMemberModel
from nearkin.rules import Neighbors, Rule
from nearkin.rules.prefix import Places, has_running_sums, stack
from nearkin.rules.ties import mean_distances, one_vote_each
from nearkin.tables.examples import Examples
from nearkin.tables.targets import class_factors


class Holdouts:
    """As in cross-fitting, each member is picked from a split's training rows alone.

    With `winners_only`, just the argmax of each row of probabilities is wanted.
    """

    def __init__(self, fitted: SingleMemberModel, winners_only: bool) -> None:
        self._model, self._winners_only = fitted, winners_only
        self._examples = self._model.ensemble_.examples
        self._places = np.argsort(self._model.row_names_.positions)

    def predict_each_k(self, splits: Sequence[tuple[Ints, Ints]], ks: Ints) -> list[Floats | None]:
        """For each split, what a fit on its training rows would give for its test rows.

        None where such a fit would see another table: with fewer classes, columns or categories.
        """
        fits = {i: fit for i, (train, _) in enumerate(splits) if (fit := self._fit(train))}
        queries = [Queries(self._examples.cells[self._places[splits[i][1]]]) for i in fits]
        ensembles, n_jobs = list(fits.values()), self._model.n_jobs
        if len(ensembles) > 1 and _vote_alike(ensembles):
            values = _vote_together(ensembles, queries, ks, n_jobs, self._winners_only)
        else:
            values = [
                e.predict_each_k(ks, q, n_jobs) for e, q in zip(ensembles, queries, strict=True)
            ]
        if not self._examples.n_classes:
            values = [value[..., 0] for value in values]
        answered = dict(zip(fits, values, strict=True))
        return [answered.get(i) for i in range(len(splits))]

    def _fit(self, train: Ints) -> Ensemble | None:
        model, seen = self._model, self._examples.take(np.sort(self._places[train]))
        if not _shows_everything(seen):
            return None
        weights = None
        if seen.n_classes:
            weights = class_factors(model.class_weight, model.classes_, seen.prior)
        return Ensemble(model._pick_members(seen).members, seen, weights)


def _vote_alike(ensembles: Sequence[Ensemble]) -> bool:
    """Whether the rule and the class weights learned nothing from their splits."""
    rule, weights = ensembles[0].members[0].rule, ensembles[0].class_weights
    return has_running_sums(rule) and all(
        other.members[0].rule == rule and np.all(other.class_weights == weights)
        for other in ensembles[1:]
    )


def _vote_together(
    ensembles: Sequence[Ensemble],
    queries: Sequence[Queries],
    ks: Ints,
    n_jobs: int | None,
    winners_only: bool,
) -> list[Floats]:
    """Search each split and then vote once, as a small split's vote is nearly all overhead."""
    found: list[Neighbors] = []
    for ensemble, asked in zip(ensembles, queries, strict=True):
        (member,) = ensemble.members
        found += ensemble.indexes.search({member.space: int(ks.max())}, asked, n_jobs).values()
    sizes, priors = [len(asked) for asked in queries], [other.prior() for other in ensembles]
    blank = np.isnan(np.concatenate([asked.cells for asked in queries])).all(axis=1)
    prior, weights = np.concatenate(priors).repeat(sizes, axis=0), ensemble.class_weights
    if winners_only and weights is not None and (weights == 1).all() and not blank.any():
        values = _winners_each_k(member.rule, stack(found), ks, prior)
    else:
        values = decide_each_k(member, stack(found), ks, Background(prior, blank, 0.0, weights))
    return np.split(values, np.cumsum(sizes)[:-1], axis=1)


def _winners_each_k(rule: Rule, neighbors: Neighbors, ks: Ints, prior: Floats) -> Floats:
    places = Places(neighbors, int(ks.max()))
    distances = mean_distances(places.sums(neighbors.found.distances), places.sums(1.0))
    return one_vote_each(places.scores(rule)[0], lambda: distances, prior)[ks - 1]


def _shows_everything(seen: Examples) -> bool:
    varies = np.fmin.reduce(seen.cells) < np.fmax.reduce(seen.cells)
    every_class = not seen.n_classes or seen.totals.all()
    every_level = (seen.level_mass(j)[:-2].all() for j in np.flatnonzero(seen.levels).tolist())
    return bool(every_class and varies.all()) and all(every_level)
