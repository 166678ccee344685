import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import nearkin as nk
from tests.unsupervised.tables import names, staff

PEOPLE = staff()


@pytest.fixture(scope="module")
def model():
    return nk.NeighborOutliers().fit(PEOPLE)


def test_the_score_is_the_mean_distance_to_near_rows():
    table = PEOPLE[:200]  # so few that the sample is all of them
    model = nk.NeighborOutliers().fit(table)
    points = model.members_[0].space.view.points(model.schema_.cells(table))
    nearest = np.sort(cdist(points, points))
    expected = (nearest[:, 1:21].mean(axis=1) + nearest[:, 1:16].mean(axis=1)) / 2
    assert_allclose(-model.score_samples(), expected)


def test_a_tight_cluster_of_odd_rows_does_not_vouch_for_itself():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(3000, 4)), rng.normal(5, 0.1, (60, 4))])
    assert (nk.NeighborOutliers().fit(X).predict()[3000:] == -1).all()


@pytest.mark.parametrize(
    ("change", "odd"), [({"hours": 90.0}, {"hours"}), ({"pay": 21e3}, {"age", "pay"})]
)
def test_a_far_cell_and_an_odd_combination_are_found_and_named(model, change, odd):
    rows = PEOPLE[PEOPLE["age"] > 55].assign(**change)
    assert (model.predict(rows) == -1).all()
    assert set(model.odd_columns(rows).idxmax(axis=1)) <= odd
    assert_allclose(model.odd_columns(rows).sum(axis=1), 1)


def test_usual_rows_pass_even_with_a_cell_missing(model):
    fresh = staff(seed=1)
    assert (model.predict(fresh) == -1).mean() < 0.02
    assert (model.predict(fresh.assign(pay=np.nan)) == -1).mean() < 0.02


@pytest.mark.parametrize("n_columns", [1, 2])
@pytest.mark.parametrize("step", [0.001, 0.1])
def test_an_ordinary_tail_passes_in_few_columns(n_columns, step):
    X = (np.random.default_rng(0).normal(size=(2000, n_columns)) / step).round() * step
    X[:2, 0] = 5, -9_999_999
    marked = nk.NeighborOutliers().fit(X).predict() == -1
    assert marked[:2].all() and marked.mean() < 0.015


def test_common_patterns_of_a_few_flags_pass():
    X = 1.0 * (np.random.default_rng(0).random((3000, 4)) < 0.2)
    model = nk.NeighborOutliers().fit(X)
    assert (model.predict() == -1).mean() < 0.03
    assert model.predict([[1, 1, 1, 1]]) == -1


def test_a_row_just_off_a_tight_curve_or_between_tight_clusters_is_odd():
    x, noise = np.linspace(-1, 1, 1000), np.random.default_rng(0).normal(0, 0.01, 1000)
    assert nk.NeighborOutliers().fit(np.c_[x, x**2 + noise]).predict([[0, 0.2]]) == -1
    assert nk.NeighborOutliers().fit(np.c_[np.sign(x) + noise]).predict([[0.7]]) == -1


def test_names_make_no_row_odd_but_a_one_off_among_many_levels_does():
    tables = PEOPLE[:200], PEOPLE[:200].assign(name=names(200))
    assert_allclose(*(nk.NeighborOutliers().fit(t).score_samples() for t in tables), rtol=0.02)
    table = staff(1200).assign(state=["Calfornia", *(f"state {n % 30}" for n in range(1199))])
    detector = nk.NeighborOutliers().fit(table)
    assert detector.predict()[0] == -1 and detector.odd_columns().iloc[0].idxmax() == "state"


def test_one_row_has_no_odd_column():
    assert not nk.NeighborOutliers().fit(PEOPLE[:1]).odd_columns().any(axis=None)


def test_contamination_is_the_share_called_outliers():
    assert (nk.NeighborOutliers(contamination=0.1).fit(PEOPLE).predict() == -1).sum() == 30


def test_one_wild_cell_hides_no_other_outlier():
    table = PEOPLE.copy()
    table.loc[:1, "hours"] = -9_999_999, 90
    assert np.argsort(nk.NeighborOutliers().fit(table).score_samples())[:2].tolist() == [0, 1]


def test_order_plays_no_part_and_a_file_keeps_the_scores(model, tmp_path):
    shuffled = nk.NeighborOutliers().fit(PEOPLE.sample(frac=1, random_state=0).iloc[:, ::-1])
    nk.save(shuffled, tmp_path / "m")
    loaded = nk.load(tmp_path / "m")
    assert (loaded.decision_function(PEOPLE) == model.decision_function(PEOPLE)).all()
    pd.testing.assert_frame_equal(
        loaded.odd_columns(PEOPLE)[PEOPLE.columns], model.odd_columns(PEOPLE)
    )


@pytest.mark.parametrize("change", [{"errors": 5000}, {"errors": 1}, {"state": "FAULT"}])
@pytest.mark.parametrize("gaps", [0, 10])
def test_a_change_in_a_constant_column_is_an_outlier(change, gaps, tmp_path):
    steady = pd.DataFrame({"errors": [0] * 300, "state": "ok"})[gaps:]
    table = PEOPLE.join(steady).assign(blank=np.nan)
    nk.save(nk.NeighborOutliers().fit(table), tmp_path / "m")
    model, rows = nk.load(tmp_path / "m"), table[20:30]
    assert (model.predict(rows.assign(**change)) == -1).all()
    assert set(model.odd_columns(rows.assign(**change)).idxmax(axis=1)) == set(change)
    assert (model.predict(rows.assign(state="OK ", errors=np.nan, blank=3)) == 1).all()
    with_it = pd.concat([table, staff(1, seed=3).assign(errors=0, state="ok").assign(**change)])
    assert nk.NeighborOutliers().fit_predict(with_it)[-1] == -1


@pytest.mark.parametrize("n_columns", [3, 4, 6])
def test_a_share_is_met_as_nearly_as_ties_allow(n_columns):
    answers = np.random.default_rng(0).integers(1, 4, (1000, n_columns))
    assert 10 <= (nk.NeighborOutliers(contamination=0.02).fit_predict(answers) == -1).sum() <= 40
    rows = np.repeat([[0, 0], [1, 5]], [95, 5], axis=0)
    assert nk.NeighborOutliers(contamination=0.02).fit_predict(rows).tolist() == [1] * 95 + [-1] * 5
