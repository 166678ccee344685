"""The probability that two rows stand for one thing, by Fellegi and Sunter's model (1969).

Each column of a pair has a grade of agreement, which adds log(m / u) to the log odds of a match:
m is that grade's chance among matches, and u among random pairs. Expectation-maximisation learns m
and the prior, and u follows how common the value is (Winkler, 1989).

Left alone, the model drifts to any large class of related rows, such as households or the branches
of a firm. So m is learned on pairs with at most one telling difference, the pairs that are plainly
alike limit the number of matches, and columns that agree together more often than so many matches
explain share their weight. Columns that describe a row's source do not keep a pair from being
plainly alike.
"""

from math import comb

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from nearkin.arrays import Bools, Floats, Ints
from nearkin.estimators.unsupervised.agreement import (
    CLOSE,
    DIFFERENT,
    EMPTY,
    EQUAL,
    Field,
    Grades,
    is_telling,
)
from nearkin.estimators.unsupervised.links import clusters
from nearkin.search import map_threads
from nearkin.tables.chance import beyond_chance, chance_errors
from nearkin.tables.copies import row_keys

_RANDOM_PAIRS = 50_000
_MATCHES_A_PLAIN_PAIR = 4
_LOST = np.array([0, 1, 0.5, 0.1, 0], dtype=np.float32)
"""By grade, the share of a column's information that disagrees."""
_PLAIN_RECORDS, _PLAIN_MEASUREMENTS = 1 / 3, 0.15
"""The shortfall of a plain match; among measurements, as a share of that between neighbours."""
_USUAL_COPIES = 10
"""Words that more rows share are a job or a place, and not a name."""


def probable_matches(fields: list[Field], pairs: Ints, n_jobs: int | None) -> tuple[Ints, Floats]:
    """Those of `pairs` (two arrays of rows) that more likely match than not, and how likely."""
    n_rows = len(fields[0].codes)
    random = np.random.default_rng(0).integers(n_rows, size=(2, _RANDOM_PAIRS))
    random = random[:, random[0] != random[1]]
    grades, strangers = _graded(fields, pairs, n_jobs), _graded(fields, random, n_jobs)
    own_parts = _own_parts(fields, random, strangers)
    (possible, *marks), most = _plainly_alike(fields, pairs, grades, own_parts)
    pairs, grades = pairs[:, possible], grades[:, possible]
    typical, plain = (mark[possible] for mark in marks)
    if not most:
        return pairs[:, :0], np.empty(0)
    # Only a few of a large cluster's pairs are candidates, so each stands for several.
    sizes = np.bincount(clusters(pairs[:, plain], n_rows))
    rate = sizes @ (sizes - 1) / 2 / plain.sum() / _n_pairs(fields)
    overlaps = _overlaps(fields, strangers, grades, most * _together(grades[:, plain]), rate)
    shares = 1 / (1 + overlaps @ (grades >= CLOSE))
    u = [
        _chances(field, pairs, *own) for field, *own in zip(fields, grades, strangers, strict=True)
    ]
    p, seen = 1.0 * plain, set()
    while True:
        odds = np.full(len(p), np.log(max(p.sum(), plain.sum()) * rate))
        for own, own_u, share in zip(grades, u, shares, strict=True):
            counts = np.bincount(own[typical], p[typical], EQUAL + 1) + 1 / EQUAL  # one more match
            weights = np.log(counts[own] / counts[DIFFERENT:].sum() / own_u)
            # An empty cell says nothing, and a difference nothing in favour.
            odds += weights * np.where(weights > 0, share * (own > DIFFERENT), own > EMPTY)
        p = _limited(odds, most)
        # Settled, once the expected number of matches recurs to three figures.
        if (n_matches := f"{p.sum():.3g}") in seen:
            return pairs[:, p > 0.5], p[p > 0.5]
        seen.add(n_matches)


def _n_pairs(fields: list[Field]) -> int:
    return comb(len(fields[0].codes), 2)


def _graded(fields: list[Field], pairs: Ints, n_jobs: int | None) -> Grades:
    """Columns × pairs."""
    blocks = np.array_split(pairs, pairs.shape[1] // _RANDOM_PAIRS + 1, axis=1)
    return np.hstack(map_threads(lambda b: np.array([f.grades(b) for f in fields]), blocks, n_jobs))


def _own_parts(fields: list[Field], random: Ints, strangers: Grades) -> Floats:
    """For each column, the part that describes the thing and not its source. A source fills its
    own set of columns, so strangers who share a value of the source's have like gaps."""
    unlike = np.sum([np.not_equal(*(field.codes[random] < 0)) for field in fields], axis=0)
    information = np.array([field.information for field in fields])
    compared = strangers > EMPTY
    apart = 2 * information @ (strangers >= CLOSE) < information @ compared
    sharing = (strangers == EQUAL) & apart
    expected = sharing.sum(axis=1) * (compared @ unlike) / np.maximum(compared.sum(axis=1), 1)
    # Only a shortage of unlike gaps beyond chance counts.
    found = sharing @ unlike + chance_errors(len(fields)) * np.sqrt(expected * unlike.max())
    return np.minimum((found + 1) / (expected + 1), 1)


def _plainly_alike(
    fields: list[Field], pairs: Ints, grades: Grades, own_parts: Floats
) -> tuple[Bools, int]:
    """Which pairs may match, which may teach m and which plainly match; and the most that can.
    A pair's shortfall is the share of its information that disagrees."""
    n_rows, worth = len(fields[0].codes), own_parts * [field.information for field in fields]
    lost, compared = np.zeros((2, pairs.shape[1]), dtype=np.float32)
    for own, nats in zip(grades, worth.tolist(), strict=True):
        compared += (own > EMPTY) * np.float32(nats)
        lost += _LOST[own] * nats
    shortfall = np.divide(lost, compared, out=np.ones_like(lost), where=compared > 0)
    full = 2 * compared >= worth @ [field.filled**2 for field in fields]
    worded = np.array([field.has_words for field in fields])
    names = [field for field in fields if field.has_words and is_telling(field.information)]
    if not _tell_rows_apart(names):
        # Rows of measurements may be alike by nature, so a pair must be far more so than others.
        one_slip = ((grades > EMPTY) & (grades < EQUAL)).sum(axis=0) < 2
        usual = _usual_shortfalls(pairs, np.where(full, shortfall, 1))[pairs].min(axis=0)
        singled_out = (usual - shortfall) * compared > np.log(n_rows)
        near = shortfall < np.where(one_slip, 0.5, _PLAIN_MEASUREMENTS) * usual
        plain = full & singled_out & near
        return np.array([plain] * 3), int(plain.sum())

    differs, telling = (grades > EMPTY) & (grades < CLOSE), is_telling(worth)
    conflicts, renamed = differs[telling].sum(axis=0), differs[telling & worded].any(axis=0)
    sure, counted = full & (conflicts == 0), own_parts > 0.5
    # A coarse column that mostly differs where all that tells agrees is the source's too.
    for at in np.flatnonzero(counted & ~telling):
        votes = 2.0 * differs[at, sure & (grades[at] > EMPTY)] - 1
        counted[at] = not (len(votes) and beyond_chance(votes))
    # Any one cell may be wrong, but relatives differ in a first name and in something more.
    plain = full & (differs[counted].sum(axis=0) < 2) & (shortfall < _PLAIN_RECORDS)
    # Under another name, the rest must be too rare for any two strangers of the table.
    plain &= ~renamed | (compared - lost > np.log(_n_pairs(fields)))
    most = np.where(renamed[plain], 1, _MATCHES_A_PLAIN_PAIR).sum()
    return np.array([shortfall < 1 - _PLAIN_RECORDS, conflicts < 2, plain]), int(most)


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


def _together(grades: Grades) -> Floats:
    """Columns × columns: the share of these pairs that agree in both."""
    agree = (grades >= CLOSE).astype(np.float32)
    return agree @ agree.T / agree.shape[1]


def _overlaps(
    fields: list[Field], strangers: Grades, grades: Grades, matches: Floats, rate: float
) -> Floats:
    """Columns × columns: the share of the first's evidence that the second gives too. Random pairs
    show how often two coarse columns agree together, and the candidates two fine ones. `matches`
    of those may do so for being matches, each of them a share `rate` of all pairs."""
    marks = (strangers > EMPTY, strangers >= CLOSE, grades >= CLOSE)
    compared, sampled, found = (a @ a.T for a in (mark.astype(np.float32) for mark in marks))
    compared += 1
    joint = np.maximum(
        (sampled - chance_errors() * np.sqrt(sampled)) / compared - matches * rate,
        (found - matches) / _n_pairs(fields) * strangers.shape[1] / compared,
    )
    least = np.exp([-field.information for field in fields])
    alone = np.maximum((sampled.diagonal() + 1) / compared.diagonal(), least)
    lifts = np.log(np.maximum(joint / np.outer(alone, alone), 1)) * (1 - np.eye(len(alone)))
    return np.minimum(lifts / np.maximum(-np.log(alone), 1e-9)[:, None], 1).astype(np.float32)


def _chances(field: Field, pairs: Ints, grades: Grades, strangers: Grades) -> Floats:
    """u, for each pair. To come near a common value is no rarer than to equal it."""
    # Rare grades are counted roughly, so each count is the highest that chance allows.
    counts = np.square(np.sqrt(np.bincount(strangers, minlength=EQUAL + 1)) + chance_errors() / 2)
    by_grade = (grades < EQUAL) * counts[grades] / counts[DIFFERENT:].sum()
    by_value = (grades > DIFFERENT) * field.chances[field.codes[pairs]].max(axis=0)
    return np.maximum(by_grade, by_value).astype(np.float32)


def _limited(odds: Floats, most: int) -> Floats:
    """Probabilities from log odds, under a prior at which at most so many matches are expected."""
    if expit(odds).sum() <= most:
        return expit(odds)
    far = odds.max() + np.log(len(odds))
    return expit(odds - brentq(lambda shift: expit(odds - shift).sum() - most, 0, far))
