"""Which spaces ikNN tests, and which of them become its members."""

from dataclasses import dataclass
from itertools import islice
from math import comb

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.members import Member, Space
from nearkin.errors import InputError, check_choice, check_whole
from nearkin.estimators.iknn.joint import pick_jointly
from nearkin.estimators.iknn.scores import Candidates, Columns, Sample, winners
from nearkin.limits import MAX_SPACES_TESTED
from nearkin.rules import Uniform
from nearkin.tables.examples import Examples
from nearkin.views.axes import fit_axes

ALL = -1
METHODS = {"simple majority": "winner", "use proba": "shares"}
SELECTIONS = ("joint", "individual")
_MOST_CONTENDERS = 2_000


@dataclass(frozen=True)
class SpaceSettings:
    n_neighbors: int
    method: str
    weight_by_score: bool
    max_spaces_tested: int
    num_best_spaces: int
    selection: str

    def __post_init__(self) -> None:
        check_whole("n_neighbors", self.n_neighbors)
        check_choice("method", self.method, METHODS)
        check_choice("weight_by_score", self.weight_by_score, (True, False))
        check_whole("max_spaces_tested", self.max_spaces_tested, also=[ALL])
        check_whole("num_best_spaces", self.num_best_spaces, also=[ALL])
        check_choice("selection", self.selection, SELECTIONS)


@dataclass(frozen=True, eq=False)
class Picked:
    """The members, heaviest first, with the columns and the lone score of each."""

    members: tuple[Member, ...]
    columns: list[Columns]
    scores: list[float]
    n_tested: int


class Picker:
    """Picks members under any number of settings. Those with the same k share their searches."""

    def __init__(
        self, examples: Examples, scale: str | None, rng: np.random.Generator, n_jobs: int | None
    ) -> None:
        self._examples = examples.nameless()
        self._scale, self._n_jobs = scale, n_jobs
        self._sample = Sample(self._examples, scale, rng) if len(examples) > 1 else None
        self._latest: dict[int, Candidates] = {}
        self._spaces: dict[Columns, Space] = {}

    def pick(self, settings: SpaceSettings) -> Picked:
        k = int(settings.n_neighbors)
        tested: list[Columns]
        if self._sample is None:  # A lone row is the neighbour in any space.
            tested, scores, weights, chosen = [()], np.zeros(1), np.ones(1), [0]
        else:
            if k not in self._latest:
                self._latest = {k: Candidates(self._sample, k, self._n_jobs)}
            tested = _spaces_to_test(self._latest[k], settings.max_spaces_tested)
            scores = self._latest[k].scores(tested)
            chosen, weights = _choose(self._latest[k], tested, scores, settings)
        weights = weights / weights.sum()
        order = np.lexsort((-scores[chosen], -weights.round(12)))
        columns = [tested[chosen[at]] for at in order]
        members = tuple(
            Member(self._space(pair), Uniform(), k, weight, METHODS[settings.method])
            for pair, weight in zip(columns, weights[order].tolist(), strict=True)
        )
        return Picked(members, columns, scores[chosen][order].tolist(), len(tested))

    def scores(self, spaces: list[Columns], k: int) -> Floats:
        if self._sample is None:
            return np.zeros(len(spaces))
        return Candidates(self._sample, k, self._n_jobs).scores(spaces)

    def _space(self, columns: Columns) -> Space:
        if columns not in self._spaces:
            self._spaces[columns] = Space(fit_axes(self._examples, columns, self._scale))
        return self._spaces[columns]


def _spaces_to_test(candidates: Candidates, most: int) -> list[Columns]:
    """Every pair or, if those are too many, the pairs among the columns that do best alone."""
    columns = list(range(len(candidates.sample.examples.levels)))
    if len(columns) < 2:
        return [tuple(columns)]
    n_pairs = comb(len(columns), 2)
    count = n_pairs if most == ALL else min(n_pairs, most)
    if count > MAX_SPACES_TESTED:
        raise InputError(
            f"This would test {count:,} pairs of columns; the limit is {MAX_SPACES_TESTED:,}. "
            "Set max_spaces_tested to fewer."
        )
    if count < n_pairs:
        alone = candidates.scores([(column,) for column in columns])
        columns = np.argsort(-alone, kind="stable").tolist()
    pairs = ((min(a, b), max(a, b)) for at, b in enumerate(columns) for a in columns[:at])
    return list(islice(pairs, count))


def _choose(
    candidates: Candidates, tested: list[Columns], scores: Floats, settings: SpaceSettings
) -> tuple[list[int], Floats]:
    """Positions in `tested`, and their weights."""
    ranked = np.argsort(-scores, kind="stable").tolist()
    wanted, sample = settings.num_best_spaces, candidates.sample
    if settings.selection == "individual" or wanted == ALL:
        chosen = ranked if wanted == ALL else ranked[:wanted]
        # R² is below 0 for a space that does worse than the mean.
        weights = np.maximum(scores[chosen], 0)
        by_score = settings.weight_by_score and weights.any()
        return chosen, weights if by_score else np.ones(len(chosen))
    contenders = ranked[: max(min(candidates.capacity, _MOST_CONTENDERS), wanted)]
    answers = candidates.means([tested[at] for at in contenders])
    if METHODS[settings.method] == "winner" and sample.examples.n_classes:
        answers = winners(answers)
    count = min(wanted, len(contenders))
    seated, weights = pick_jointly(answers, sample, count, settings.weight_by_score)
    return [contenders[at] for at in seated], weights
