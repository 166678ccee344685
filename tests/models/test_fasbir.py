import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

from nearkin import FASBIRClassifier, InputError, KNNClassifier
from nearkin.estimators.fasbir.estimator import VOTES
from tests.models import naive
from tests.models.estimators import mixed_table

SWITCHED_OFF = {"gain_threshold": 0, "max_features": 1, "bootstrap": False, "p": 2}


def naive_vote(model, queries):
    """The ensemble rebuilt from its own members' points, bootstrap counts, orders and ks."""
    examples, classes = model.ensemble_.examples, np.arange(len(model.classes_))
    weights = {"rank": "rank", "distance": "closeness"}.get(model.voting.split("_")[-1], "uniform")
    totals = np.zeros((len(queries), len(classes)))
    for member in model.members_:
        points, mass = member.space.view.points(examples.cells), member.space.counts.astype(float)
        for row, query in enumerate(member.space.view.points(model.schema_.cells(queries))):
            d = naive.distances(points, query, member.space.p)
            voters = naive.row_weights(d, mass, member.k, weights)
            scores = naive.class_scores(voters, examples.targets, classes)
            if model.voting.startswith("majority"):
                shares = naive.places(d, mass, member.k)
                scores = naive.winner_shares(scores, d, shares, examples.targets, classes)
            totals[row] += scores
    return totals / totals.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("voting", VOTES)
@settings(max_examples=5)
@given(seed=st.integers(0, 1000), encode=st.sampled_from(["vdm", "onehot"]))
def test_the_ensemble_matches_a_naive_vote_of_its_members(voting, seed, encode):
    X, y, _ = mixed_table(48, seed)
    model = FASBIRClassifier(5, voting=voting, n_neighbors=(1, 9), encode=encode, random_state=seed)
    model.fit(X[:40], y[:40])
    assert_allclose(model.predict_proba(X[40:]), naive_vote(model, X[40:]), atol=1e-8)


@pytest.mark.parametrize(
    ("voting", "share_of_a"),
    [
        ("majority", 0),
        ("majority_rank", 1),  # 3 against 2 + 1, and a is nearer
        ("majority_distance", 1),
        ("sum", 1 / 3),
        ("sum_rank", 1 / 2),
        ("sum_distance", 1 / (1 + 1 / 4 + 1 / 5)),
    ],
)
def test_each_vote_on_paper(voting, share_of_a):
    model = FASBIRClassifier(2, n_neighbors=3, voting=voting, scale=None, **SWITCHED_OFF)
    model.fit([[0], [3], [4]], list("abb"))
    assert model.predict_proba([[0]])[0, 0] == pytest.approx(share_of_a, abs=1e-9)


def test_with_everything_switched_off_it_is_plain_knn():
    X, y, _ = mixed_table()
    ensemble = FASBIRClassifier(3, **SWITCHED_OFF).fit(X, y)
    plain = KNNClassifier(weights="rank", scale="minmax").fit(X, y)
    assert_allclose(ensemble.predict_proba(X), plain.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize(("criterion", "full_gain"), [("entropy", 1), ("gini", 0.5)])
def test_the_filter_keeps_informative_columns(criterion, full_gain):
    X = pd.DataFrame({"signal": list("aabb") * 5, "noise": [0, 1] * 10, "number": [1, 2, 3, 4] * 5})
    model = FASBIRClassifier(4, criterion=criterion).fit(X, [0, 0, 1, 1] * 5)
    assert model.gains_ == pytest.approx({"signal": full_gain, "noise": 0, "number": full_gain})
    assert model.kept_columns_ == ["signal", "number"]


def test_members_can_be_inspected_and_take_categories_whole():
    X, y, _ = mixed_table()
    model = FASBIRClassifier(40, encode="onehot", gain_threshold=0).fit(X[["count", "colour"]], y)
    members = model.describe_members()
    assert set(members["p"]) == {1, 2, 3}
    assert members["rows"].between(25, 50).all()
    cells = model.ensemble_.examples.cells
    widths = [member.space.view.points(cells).shape[1] for member in model.members_]
    assert set(zip(members["columns"].str[0], widths, strict=True)) == {("count", 1), ("colour", 4)}


@pytest.mark.parametrize(
    ("n_classes", "span", "ks"),
    [(2, (1, 9), {1, 3, 5, 7, 9}), (3, (1, 9), {2, 4, 6, 8}), (2, (4, 4), {4})],
)
def test_random_k_has_the_published_parity(n_classes, span, ks):
    model = FASBIRClassifier(n_neighbors=span).fit(np.eye(12), np.arange(12) % n_classes)
    assert {member.k for member in model.members_} == ks


def test_one_search_serves_every_vote_and_k():
    X, y, _ = mixed_table()
    model = FASBIRClassifier(7).fit(X, y)
    variants = [(voting, k) for voting in VOTES for k in (5, (1, 9))]
    for (voting, k), values in zip(variants, model.predict_proba_each(X, variants), strict=True):
        refit = clone(model).set_params(voting=voting, n_neighbors=k).fit(X, y)
        assert_allclose(values, refit.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize(
    ("params", "listed"),
    [
        ({"voting": "borda"}, "'majority', .*'sum_distance'"),
        ({"n_neighbors": (9, 1)}, r"range such as \(1, 9\)"),
        ({"criterion": "gain"}, "'entropy', 'gini'"),
        ({"max_features": 3}, "from 0 to 1"),
        ({"p": (1, 0.5)}, "at least 1"),
        ({"p": ()}, "at least 1"),
    ],
)
def test_a_bad_parameter_lists_the_valid_values(params, listed):
    with pytest.raises(InputError, match=listed):
        FASBIRClassifier(**params).fit([[0], [1]], [0, 1])
