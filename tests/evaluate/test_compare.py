import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import model_selection as ms
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from nearkin import (
    FASBIRClassifier,
    InputError,
    KNNClassifier,
    KNNRegressor,
    Notice,
    choose_k,
    compare,
)
from nearkin.evaluate import DefaultFolds, Variants
from nearkin.evaluate.comparison.arguments import Named
from nearkin.evaluate.comparison.contenders import OURS, PEERS
from nearkin.evaluate.estimate.estimating import estimate_error
from nearkin.tables.schema import code_table
from tests.evaluate.tables import blobs, mixed, noise, slope

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")

CV = ms.StratifiedKFold(3, shuffle=True, random_state=0)


def runs_of(result, model):
    return result.scores[result.scores["model"] == model]


@pytest.mark.parametrize(
    "model",
    [KNNClassifier(), FASBIRClassifier(5), ms.GridSearchCV(KNNClassifier(), {"p": [1, 2]}, cv=2)],
)
def test_classification_scores_are_cross_validates(model):
    X, y = mixed()
    names = ["f1_macro", "precision_macro", "recall_macro", "matthews_corrcoef"]
    theirs = ["accuracy", "roc_auc_ovr", "neg_log_loss", *names]
    expected = ms.cross_validate(model, X, y, cv=CV, scoring=theirs, return_train_score=True)
    scores = compare([model], (X, y), cv=CV, scoring=["error", "matthews_corrcoef"]).scores
    for name in names:
        assert_allclose(scores[name], expected[f"test_{name}"])
    assert_allclose(scores["error"], 1 - expected["test_accuracy"])
    assert_allclose(scores["roc_auc"], expected["test_roc_auc_ovr"])
    assert_allclose(scores["log_loss"], -expected["test_neg_log_loss"])
    assert_allclose(
        scores["gap"], expected["train_accuracy"] - expected["test_accuracy"], atol=1e-12
    )
    assert (scores[["fit_time", "predict_time"]] > 0).all(axis=None)


def test_regression_scores_are_cross_validates():
    X, y = slope()
    result = compare({"knn": KNNRegressor(), "line": LinearRegression()}, (X, y), cv=4)
    scoring = ["r2", "neg_root_mean_squared_error"]
    expected = ms.cross_validate(KNNRegressor(), X, y, cv=4, scoring=scoring)
    assert_allclose(runs_of(result, "knn")["r2"], expected["test_r2"])
    assert_allclose(runs_of(result, "knn")["rmse"], -expected[f"test_{scoring[1]}"])
    assert result.verdicts().at["table", "line"] == "best"


def test_margins_give_an_auc_but_no_log_loss():
    X, y = blobs(classes=("a", "b"))
    scores = compare(RidgeClassifier(), (X, y), cv=CV).scores
    assert_allclose(
        scores["roc_auc"], ms.cross_val_score(RidgeClassifier(), X, y, cv=CV, scoring="roc_auc")
    )
    assert scores["log_loss"].isna().all()
    by_log_loss = compare([RidgeClassifier(), GaussianNB()], (X, y), cv=CV, scoring="log_loss")
    assert by_log_loss.verdicts().iloc[0].tolist() == ["n/a", "best"]


def test_variants_score_as_the_separate_models_do():
    votes = {"a": ("majority", 3), "b": ("sum_distance", (1, 9))}
    separate = {
        name: FASBIRClassifier(5, voting=voting, n_neighbors=k)
        for name, (voting, k) in votes.items()
    }
    shared, alone = (
        compare(models, mixed(), cv=CV, scoring="matthews_corrcoef").scores.filter(
            regex="(?<!time)$"
        )
        for models in (Variants(FASBIRClassifier(5), votes), separate)
    )
    pd.testing.assert_frame_equal(shared, alone)


@pytest.mark.parametrize("details", [True, False])
def test_a_bad_cell_is_named_by_its_row_in_the_whole_table(details):
    X, y = blobs()
    X.loc[41, "v"] = np.inf
    failures = compare(KNNClassifier(), (X, y), cv=CV, details=details).scores["failure"]
    assert failures.str.contains("Row 41 .*'v'").all()


def test_a_weighted_class_of_one_row_is_treated_alike_everywhere():
    X, y = blobs(21)[0], ["a", "b"] * 10 + ["c"]
    model, cv = KNNClassifier(3, class_weight={"c": 3}), DefaultFolds(3)
    error = estimate_error(model, X, y, n_splits=3).lead.value
    assert compare(model, (X, y), cv=cv).means().iloc[0, 0] == pytest.approx(error)
    swept = choose_k(X, y, ks=[3], cv=cv, estimator=model, scoring="error")
    assert swept.scores[3].mean() == pytest.approx(error)


def test_models_share_folds_even_from_an_unseeded_splitter():
    result = compare([GaussianNB(), GaussianNB()], blobs(), cv=ms.ShuffleSplit(5))
    assert_allclose(
        runs_of(result, "GaussianNB")["log_loss"], runs_of(result, "GaussianNB 2")["log_loss"]
    )


def test_verdicts_follow_the_chosen_test():
    models = {"bayes": GaussianNB(), "1-NN": KNNClassifier(1), "guess": DummyClassifier()}
    cv = ms.RepeatedStratifiedKFold(n_splits=5, n_repeats=6, random_state=0)
    result = compare(models, blobs(), cv=cv, baseline="guess", details=False)
    worse, best = (runs_of(result, name)["error"].to_numpy() for name in ("1-NN", "bayes"))
    paired = stats.ttest_rel(worse, best)
    corrected = 2 * stats.t.sf(paired.statistic / np.sqrt(1 + 30 / 4), 29)

    assert result.p_values().at["table", "1-NN"] == pytest.approx(corrected)
    assert result.with_test("paired").p_values().at["table", "1-NN"] == pytest.approx(paired.pvalue)
    between = np.sqrt(corrected * paired.pvalue)
    assert result.with_test("corrected", between).verdicts().iloc[0].tolist() == [
        "best",
        "close",
        "worse",
    ]
    assert result.with_test("paired", between).verdicts().at["table", "1-NN"] == "worse"
    assert result.error_reduction().at["table", "bayes"] == pytest.approx(1 - best.mean() * 1.5)
    assert result.mean_ranks().tolist() == [1, 2, 3]
    assert result.head_to_head().sum(axis=1).tolist() == [2, 1, 0]


class FailsOnSomeFolds(GaussianNB):
    def fit(self, X, y):
        if len(X) < 30 and 0 not in X.index:
            raise RuntimeError("too few rows")
        return super().fit(X, y)


def test_a_model_that_fails_on_one_fold_has_no_roc_curve():
    X, y = load_iris(return_X_y=True)
    splits = [(np.arange(0, 150, 2), np.arange(1, 150, 2)), ([0, 50, 100], np.arange(1, 50))]
    result = compare({"sound": "knn", "frail": "baseline"}, {"iris": (X, y)}, cv=splits)
    assert result.failures[["model", "fold"]].to_numpy().tolist() == [["frail", 1]]
    assert list(result.curves) == [("iris", "sound")]


def test_a_failure_is_recorded_and_never_averaged():
    models = {"guess": DummyClassifier(), "frail": FailsOnSomeFolds()}
    with pytest.warns(Notice, match="frail failed on small: RuntimeError: too few rows"):
        result = compare(models, {"small": blobs(30), "large": blobs(90)}, cv=CV)
    assert result.failures[["dataset", "model"]].to_numpy().tolist() == [["small", "frail"]]
    assert result.means()["frail"].isna().tolist() == [True, False]
    assert result.verdicts().loc["small"].tolist() == ["best", "failed"]
    summary = result.summary()
    assert summary.loc["frail"].dropna().to_dict() == {"wins": 1, "failed": 1}
    assert summary.at["guess", "error"] == pytest.approx(2 / 3, abs=0.02)


def test_tuned_models_are_at_chance_on_random_labels():
    search = ms.GridSearchCV(KNNClassifier(), {"n_neighbors": [1, 3, 9]}, cv=2)
    models = {"search": search.fit(*noise()), "auto k": KNNClassifier("auto")}
    means = compare(models, noise(), cv=CV, details=False).means()
    assert means.iloc[0].between(0.4, 0.6).all()


def test_default_folds_keep_copies_together_and_named_ones_do_not():
    X, y = noise(100)
    doubled = {"twice": (pd.concat([X, X]), np.tile(y, 2))}
    with pytest.warns(Notice, match="twice: .*kept together"):
        assert compare(KNNClassifier(1), doubled).means().iloc[0, 0] > 0.35
    cv = ms.KFold(10, shuffle=True, random_state=0)
    assert compare(KNNClassifier(1), doubled, cv=cv).means().iloc[0, 0] < 0.15


def test_groups_reach_the_outer_and_the_inner_folds():
    X, y = noise(60)
    near_copies = pd.concat([X, X.assign(x=X["x"] + 1e-6)]), np.tile(y, 2), np.tile(range(60), 2)
    search = ms.GridSearchCV(KNNClassifier(), {"n_neighbors": [1]}, cv=ms.GroupKFold(2))
    assert compare(search, near_copies, cv=DefaultFolds(4)).means().iloc[0, 0] > 0.3


def test_every_named_model_runs_on_mixed_tables_of_both_tasks():
    X, y = mixed(40)
    X["day"] = pd.date_range("2024-01-01", periods=40)
    tables = {"classes": (X, [*y[1:], "lone"]), "numbers": (X, 1e3 * X["u"].fillna(0))}
    small = {"random-forest": {"n_estimators": 3}, "gradient-boosting": {"max_iter": 3}}
    models = [Named(name, small.get(name, {})) for name in OURS + PEERS]
    failures = compare(models, tables, cv=DefaultFolds(2)).failures
    assert set(failures["dataset"]) == {"numbers"}
    assert list(failures["model"]) == ["adaptive", "fasbir", "naive-bayes"]


@pytest.mark.parametrize(
    ("datasets", "names"),
    [
        ("iris", ["iris"]),
        (("iris", "wine"), ["iris", "wine"]),
        (load_iris(), ["table"]),
        (list(blobs()), ["table"]),
        ([blobs(), "wine"], ["table 1", "wine"]),
        ({"data": blobs(), "flowers": "iris"}, ["data", "flowers"]),
    ],
)
def test_the_forms_of_datasets(datasets, names):
    assert list(compare(GaussianNB(), datasets, cv=2).datasets.index) == names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": []}, "no model"),
        ({"models": ["forrest"]}, "random-forest"),
        ({"models": [GaussianNB]}, "not an estimator"),
        ({"baseline": "other"}, "not one of the models"),
        ({"datasets": []}, "no table"),
        ({"datasets": blobs()[0]}, "needs its target"),
        ({"datasets": ["iris", "iris"]}, "2 tables are called iris"),
        ({"datasets": ([[1], [2]], ["a", None])}, "Row 1 .* missing value"),
        ({"scoring": "rmse"}, "scores regression"),
        ({"scoring": {"error": "accuracy"}}, "is taken"),
        ({"scoring": [lambda *_: 0, lambda *_: 1]}, "is taken"),
        ({"cv": 1000}, "iris: Cannot split"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(**{"models": [GaussianNB()], "datasets": "iris"} | arguments)


@given(st.integers(0, 10_000), st.sampled_from(["vdm", "onehot"]))
@settings(max_examples=10)
def test_a_table_read_once_gives_each_fold_the_same_model(seed, encode):
    X, y = mixed(30, seed=seed)
    X["kind"] = X["kind"].replace({"p": "A ", "q": "a"})
    coded, rows = code_table(X, ["v"]), np.arange(30)
    model = FASBIRClassifier(3, encode=encode, categorical=["v"])
    expected = model.fit(X[:12], y[:12]).predict_proba(X)
    assert_array_equal(model.fit(coded.take(rows[:12]), y[:12]).predict_proba(coded), expected)
