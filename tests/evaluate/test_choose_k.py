from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.metrics import confusion_matrix, fbeta_score, make_scorer, recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import AdaptiveKNNClassifier, InputError, KNNClassifier, KNNRegressor, Notice, choose_k
from nearkin.estimators.adaptive import RULES
from nearkin.evaluate import Constraint, DefaultFolds
from nearkin.search import PointIndex
from tests.evaluate.tables import blobs, mixed, noise, slope

KS = [1, 2, 7]
CV = ms.ShuffleSplit(3, test_size=0.3, random_state=0)


def grid_scores(estimator, X, y, cv=CV, scoring=None, groups=None):
    (name,) = (name for name in estimator.get_params() if name.endswith("n_neighbors"))
    search = ms.GridSearchCV(estimator, {name: KS}, cv=cv, scoring=scoring, refit=False)
    results = pd.DataFrame(search.fit(X, y, groups=groups).cv_results_)
    return results.filter(regex=r"split\d+_test").to_numpy().T


def coarse():
    """Full of ties, and with a column that only one row keeps from being constant."""
    X, y = blobs()
    X = X.round().assign(kind=np.where(X["u"] > 1, "high", "low"), rare=np.eye(60)[26])
    return X.mask(np.eye(60, 5, dtype=bool)), y


def grid():
    """So few distinct points that many votes tie."""
    X, y = blobs(90)
    return (X / 2).round(), y


def peeking_scorer(model, X, y):
    return model.score(X[:5], y[:5]) + model.n_neighbors


@pytest.mark.filterwarnings("ignore::nearkin.Notice")
@pytest.mark.parametrize(
    ("estimator", "table", "scoring"),
    [
        *[(KNNClassifier(weights=w), mixed, None) for w in ("uniform", "distance", "rank")],
        *[(AdaptiveKNNClassifier(rule=rule), mixed, "f1_macro") for rule in RULES],
        (KNNClassifier(class_weight="balanced", encode="onehot"), mixed, "neg_log_loss"),
        (KNNClassifier(categorical=["u"]), mixed, "roc_auc_ovo"),
        (KNNClassifier(), mixed, make_scorer(fbeta_score, beta=2, average="macro", pos_label=None)),
        (KNNClassifier(), blobs, peeking_scorer),
        *[(KNNClassifier(weights=w), grid, None) for w in ("uniform", "distance", "rank")],
        (KNNClassifier(class_weight={"a": 3}, scale="rank"), blobs, "roc_auc_ovr"),
        (KNNClassifier(class_weight="balanced"), blobs, "neg_log_loss"),
        *[(AdaptiveKNNClassifier(rule=rule), coarse, "neg_log_loss") for rule in RULES],
        (KNNClassifier(weights="distance", encode="onehot"), coarse, "neg_log_loss"),
        (KNNRegressor(weights="distance"), slope, None),
        (KNNRegressor(), slope, "neg_median_absolute_error"),
        (KNeighborsClassifier(), blobs, "roc_auc_ovr"),
        (make_pipeline(StandardScaler(), KNNClassifier(scale=None)), blobs, None),
    ],
)
def test_scores_are_grid_searchs(estimator, table, scoring):
    X, y = table()
    choice = choose_k(X, y, ks=KS, cv=CV, scoring=scoring, estimator=estimator)
    assert_allclose(choice.scores, grid_scores(estimator, X, y, scoring=scoring), atol=1e-8)
    assert list(choice.scores.columns) == KS


@pytest.mark.parametrize("cv", [3, ms.GroupKFold(3), ms.LeaveOneOut()])
def test_named_splitters_are_used_as_given(cv):
    X, y = blobs(15)
    groups = np.arange(15) // 3 if isinstance(cv, ms.GroupKFold) else None
    choice = choose_k(X, y, ks=KS, cv=cv, groups=groups)
    assert_allclose(choice.scores, grid_scores(KNNClassifier(), X, y, cv, groups=groups))


@pytest.mark.parametrize(("cv", "searches"), [(CV, 3), ("loo", 1)])
def test_every_k_comes_from_one_search_a_split(monkeypatch, cv, searches):
    calls, search = [], PointIndex.search
    monkeypatch.setattr(PointIndex, "search", lambda *a, **k: calls.append(1) or search(*a, **k))
    choice = choose_k(*blobs(30), ks=range(1, 30), cv=cv, scoring="matthews_corrcoef")
    assert (len(calls), choice.ks[-1]) == (searches, 29)


def test_leave_one_out_pools_a_score_that_one_row_does_not_have():
    X, y = blobs()
    model = KNNClassifier(7, scale=None)
    predicted = model.fit(X, y).predict(None)
    pooled = choose_k(X, y, ks=[7], cv="loo", scoring="recall_macro", estimator=model)
    assert_allclose(pooled.scores, [[recall_score(y, predicted, average="macro")]])
    assert_array_equal(pooled.cross_table(), confusion_matrix(y, predicted).T)
    assert_array_equal(choose_k(X, y, ks=[7], cv="loo", estimator=model).scores[7], predicted == y)


def test_the_defaults_are_100_splits_up_to_the_root_of_the_rows():
    choice = choose_k(*blobs())
    assert choice.scores.shape == (100, 7)
    assert choice.wins.sum() == pytest.approx(100)
    assert choice.cross_table().to_numpy().sum() == 20 * 60
    assert_allclose(choice.cross_table(shares="row").sum(axis=1), 1)
    assert_allclose(choice.cross_table(shares="column").sum(axis=0), 1)
    assert f"Use k = {choice.best_k}." in choice.reason


def test_the_order_of_rows_and_the_kind_of_frame_change_nothing():
    X, y = mixed()
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = X.iloc[order]
    polar = pl.from_pandas(shuffled)
    first, *others = (
        choose_k(*table, cv=DefaultFolds(3)).scores
        for table in ((X, y), (shuffled, y[order]), (polar, pl.Series(y[order])))
    )
    for scores in others:
        assert_allclose(scores, first)


@pytest.mark.parametrize("cv", [DefaultFolds(5), "loo"])
@pytest.mark.parametrize("estimator", [KNNClassifier(), AdaptiveKNNClassifier(rule="point_radii")])
def test_random_labels_score_at_chance(cv, estimator):
    means = choose_k(*noise(), ks=KS, cv=cv, estimator=estimator).scores.mean()
    assert means.between(0.4, 0.6).all()


def test_copied_rows_stay_together():
    X, y = noise(100)
    with pytest.warns(Notice, match="kept together"):
        choice = choose_k(pd.concat([X, X]), np.tile(y, 2), ks=[1])
    assert choice.scores[1].mean() < 0.65


def test_a_class_of_one_row():
    X, _ = blobs(21)
    choice = choose_k(X, ["a", "b"] * 10 + ["c"], cv=DefaultFolds(5), scoring="neg_log_loss")
    assert choice.cross_table().sum().tolist() == [10, 10, 1]


def with_scores(columns):
    scores = pd.DataFrame(columns).rename_axis(columns="k")
    return replace(choose_k(*blobs(), ks=list(columns), cv=CV), scores=scores)


def test_the_steadier_of_values_that_cannot_be_told_apart_is_recommended():
    choice = with_scores(
        {1: [0.8] * 4, 3: [0.95, 0.7, 0.9, 0.7], 5: [0.82, 0.79, 0.8, 0.8], 9: [0.5] * 4}
    )
    assert (choice.top_k, choice.close_ks, choice.best_k) == (3, [1, 3, 5], 5)
    assert "steadiest" in choice.reason
    assert choice.winners.tolist() == [[3], [1], [3], [1, 5]]


def test_a_clear_winner_is_recommended_however_unsteady():
    assert with_scores({1: [0.99, 0.9, 0.95, 0.9], 5: [0.5] * 4}).best_k == 1


def test_n_jobs_counts_back_from_all_cores():
    with joblib.parallel_config("threading"):
        assert_allclose(*(choose_k(*blobs(), cv=CV, n_jobs=n).scores for n in (None, -2)))


def test_a_loss_is_minimised():
    by_error, by_accuracy = (choose_k(*blobs(), cv=CV, scoring=s) for s in ("error", "accuracy"))
    assert by_error.top_k == by_accuracy.top_k
    assert_allclose(by_error.wins, by_accuracy.wins)


@pytest.fixture
def patients():
    X, y = blobs(120, classes=("LIVE", "LIVE", "LIVE", "DIE"))
    return {"X": X, "y": y, "ks": [1, 3, 60, 80], "cv": ms.StratifiedKFold(3)}


@pytest.mark.parametrize(
    "constraint",
    [
        "recall of DIE at least 0.3",
        "Recall of die >= 30%",
        "recall(DIE)>=.3",
        Constraint("recall", at_least=0.3, label="DIE"),
    ],
)
def test_a_constraint_rules_out_the_top_scorer(patients, constraint):
    def prefers_large_k(model, X, y):
        return np.mean(model.predict(X) == "LIVE")

    choice = choose_k(**patients, scoring=prefers_large_k, constraint=constraint)
    recall = make_scorer(recall_score, pos_label="DIE")
    recalls = choose_k(**patients, scoring=recall).scores.mean()
    assert_allclose(choice.constraint_scores, recalls)
    assert choice.constraint_met
    assert recalls[choice.best_k] >= 0.3 > recalls[choice.scores.mean().idxmax()]


def test_a_constraint_that_no_k_meets_gives_the_nearest(patients):
    choice = choose_k(**patients, constraint="recall of DIE at least 0.99")
    assert not choice.constraint_met
    assert choice.best_k == choice.constraint_scores.idxmax()
    assert (
        f"No k has recall of DIE at least 0.99. The nearest is k = {choice.best_k}" in choice.reason
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ks": [0]}, "from 1 to 59"),
        ({"ks": range(1, 10**12)}, "from 1 to 59"),
        ({"ks": []}, "not valid"),
        ({"cv": "holdout"}, "loo"),
        ({"cv": ms.GroupKFold(2)}, "groups"),
        ({"scoring": "acuracy"}, "accuracy"),
        ({"scoring": "r2"}, "scores regression"),
        ({"scoring": "f1"}, "Cannot score"),
        ({"constraint": "be good"}, "Write it like"),
        ({"constraint": "recall of z at least 0.5"}, "'a', 'b' and 'c'"),
        ({"constraint": "recall of a at least 80"}, "80%"),
        ({"estimator": StandardScaler()}, "n_neighbors"),
        ({"estimator": KNNClassifier(weights="heavy")}, "uniform"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"test": "z"}, "corrected"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        choose_k(*blobs(), **{"cv": CV} | options)


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table():
    X, y = blobs()
    X.loc[41, "v"] = np.inf
    with pytest.raises(InputError, match=r"Row 41 .*'v'"):
        choose_k(X, y, cv=CV)
