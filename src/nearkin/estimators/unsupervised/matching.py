"""The probability that two rows stand for one thing, by Fellegi and Sunter's model (1969).

Each column of a pair has a grade of agreement, which adds log(m / u) to the log odds of a match:
m is that grade's chance among matches, and u among random pairs. Expectation-maximisation learns m
and the prior, and u follows how common the value is (Winkler, 1989).

Left alone, the model drifts to any large class of related rows, such as households or the branches
of a firm. So m is learned on pairs with at most one telling difference, the pairs that are plainly
alike limit the number of matches, and columns that agree together more often than so many matches
explain share their weight.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from nearkin.arrays import Bools, Floats, Ints
from nearkin.estimators.unsupervised.agreement import CLOSE, DIFFERENT, EMPTY, EQUAL, Field, Grades
from nearkin.search import map_threads
from nearkin.tables.chance import chance_errors
from nearkin.tables.copies import row_keys

_RANDOM_PAIRS, _ROUNDS = 50_000, 5
_LOST, _PRIOR_COUNTS = np.array([[0, 1, 0.5, 0.1, 0], [1, 0.5, 0.5, 1, 8]], dtype=np.float32)
"""By grade: the share of a column's information that disagrees, and the counts that start m."""
_PLAIN_RECORDS, _PLAIN_MEASUREMENTS, _MATCHES_A_PLAIN_PAIR, _USUAL_COPIES = 0.3, 0.15, 4, 10


def probable_matches(fields: list[Field], pairs: Ints, n_jobs: int | None) -> tuple[Ints, Floats]:
    """Those of `pairs` (two arrays of rows) that more likely match than not, and how likely."""
    n_rows = len(fields[0].codes)
    n_pairs, grades = n_rows * (n_rows - 1) / 2, _graded(fields, pairs, n_jobs)
    (possible, *marks), most = _plainly_alike(fields, pairs, grades)
    pairs, grades = pairs[:, possible], grades[:, possible]
    typical, plain = (mark[possible] for mark in marks)
    if not most:
        return pairs[:, :0], np.empty(0)
    random = np.random.default_rng(0).integers(n_rows, size=(2, _RANDOM_PAIRS))
    strangers = _graded(fields, random[:, random[0] != random[1]], n_jobs)
    shares = 1 / (1 + _overlaps(fields, strangers, grades, most, n_pairs) @ (grades >= CLOSE))
    u = [
        _chances(field, pairs, *own) for field, *own in zip(fields, grades, strangers, strict=True)
    ]
    p = 1.0 * plain
    for _ in range(_ROUNDS):
        odds = np.full(len(p), np.log(max(p.sum(), plain.sum()) / n_pairs))
        for own, own_u, share in zip(grades, u, shares, strict=True):
            counts = np.bincount(own[typical], p[typical], EQUAL + 1) + _PRIOR_COUNTS
            weights = np.log(counts[own] / counts[DIFFERENT:].sum() / own_u)
            # An empty cell says nothing, and a difference nothing in favour.
            odds += weights * np.where(weights > 0, share * (own > DIFFERENT), own > EMPTY)
        p = _limited(odds, most)
    return pairs[:, p > 0.5], p[p > 0.5]


def _graded(fields: list[Field], pairs: Ints, n_jobs: int | None) -> Grades:
    """Columns × pairs."""
    blocks = np.array_split(pairs, pairs.shape[1] // _RANDOM_PAIRS + 1, axis=1)
    return np.hstack(map_threads(lambda b: np.array([f.grades(b) for f in fields]), blocks, n_jobs))


def _plainly_alike(fields: list[Field], pairs: Ints, grades: Grades) -> tuple[Bools, int]:
    """Which pairs may match, which may teach m and which plainly match; and the most that can.
    A pair's shortfall is the share of its information that disagrees."""
    lost, compared, conflicts, renamed = np.zeros((4, pairs.shape[1]), dtype=np.float32)
    for field, own in zip(fields, grades, strict=True):
        lost += _LOST[own] * field.information
        compared += (own > EMPTY) * np.float32(field.information)
        conflicts += (conflict := (own > EMPTY) & (own < CLOSE) & field.is_telling)
        renamed += conflict & field.has_words
    shortfall = np.divide(lost, compared, out=np.ones_like(lost), where=compared > 0)
    full = 2 * compared >= sum(field.information * field.filled for field in fields)
    one_slip = ((grades > EMPTY) & (grades < EQUAL)).sum(axis=0) < 2
    if _tell_rows_apart([field for field in fields if field.has_words and field.is_telling]):
        # Any one cell may be wrong, but relatives differ in a first name and in something more.
        plain = full & (shortfall < _PLAIN_RECORDS) & np.where(renamed, one_slip, conflicts < 2)
        most = np.where(renamed[plain], 1, _MATCHES_A_PLAIN_PAIR).sum()
        return np.array([shortfall < 1 - _PLAIN_RECORDS, conflicts < 2, plain]), int(most)
    # Rows of measurements may be alike by nature, so a pair must be far more so than neighbours.
    usual = _usual_shortfalls(pairs, np.where(full, shortfall, 1))[pairs].min(axis=0)
    singled_out = (usual - shortfall) * compared > np.log(len(fields[0].codes))
    plain = full & singled_out & (shortfall < np.where(one_slip, 0.5, _PLAIN_MEASUREMENTS) * usual)
    return np.array([plain] * 3), int(plain.sum())


def _tell_rows_apart(names: list[Field]) -> bool:
    """Whether most rows have names, and share them with no more rows than one thing may have."""
    if not names:
        return False
    codes = np.column_stack([field.codes for field in names])
    named = codes[(codes >= 0).any(axis=1)]
    counts = np.unique(row_keys(named), return_counts=True)[1]
    return bool(2 * len(named) > len(codes) and counts @ counts < _USUAL_COPIES * len(named))


def _usual_shortfalls(pairs: Ints, shortfall: Floats) -> Floats:
    """For each row, that of its median pair; at most the lower quartile of all rows' best."""
    ranked, counts = np.sort(pairs + shortfall / 2, axis=None) % 1 * 2, np.bincount(pairs.ravel())
    starts = np.cumsum(counts) - counts
    return np.minimum(ranked[starts + counts // 2], np.quantile(ranked[starts], 0.25))


def _overlaps(
    fields: list[Field], strangers: Grades, grades: Grades, most: int, n_pairs: float
) -> Floats:
    """Columns × columns: the share of the first's evidence that the second gives too. Random pairs
    show how often two coarse columns agree together, and the candidates two fine ones."""
    marks = (strangers > EMPTY, strangers >= CLOSE, grades >= CLOSE)
    compared, sampled, found = (a @ a.T for a in (mark.astype(np.float32) for mark in marks))
    compared += 1
    joint = np.maximum(
        (sampled - chance_errors() * np.sqrt(sampled)) / compared - most / n_pairs,
        (found - most) / n_pairs * strangers.shape[1] / compared,
    )
    least = np.exp([-field.information for field in fields])
    alone = np.maximum((sampled.diagonal() + 1) / compared.diagonal(), least)
    lifts = np.log(np.maximum(joint / np.outer(alone, alone), 1)) * (1 - np.eye(len(alone)))
    return np.minimum(lifts / np.maximum(-np.log(alone), 1e-9)[:, None], 1).astype(np.float32)


def _chances(field: Field, pairs: Ints, grades: Grades, strangers: Grades) -> Floats:
    """u, for each pair. To come near a common value is no rarer than to equal it."""
    counts = np.bincount(strangers, minlength=EQUAL + 1) + 1
    by_grade = (grades < EQUAL) * counts[grades] / counts[DIFFERENT:].sum()
    by_value = (grades > DIFFERENT) * field.chances[field.codes[pairs]].max(axis=0)
    return np.maximum(by_grade, by_value).astype(np.float32)


def _limited(odds: Floats, most: int) -> Floats:
    """Probabilities from log odds, under a prior at which at most so many matches are expected."""
    if expit(odds).sum() <= most:
        return expit(odds)
    far = odds.max() + np.log(len(odds))
    return expit(odds - brentq(lambda shift: expit(odds - shift).sum() - most, 0, far))
