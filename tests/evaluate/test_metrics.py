import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics as sk
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from nearkin.evaluate import metrics
from nearkin.evaluate.comparison.contenders import preprocessing
from nearkin.evaluate.metrics import METRICS
from nearkin.evaluate.predictions import Predictions, StoredPredictor, from_outputs
from tests.evaluate.tables import mixed

SHARED_NAMES = sorted(set(METRICS) & set(sk.get_scorer_names()))


def random_answers(seed, task, n_classes=3):
    random = np.random.default_rng(seed)
    if task == "regression":
        return Predictions(random.normal(size=12), random.normal(size=(2, 12)))
    votes = random.integers(4, size=(2, 12, n_classes)) + np.eye(n_classes)[0]
    classes, truth = np.arange(n_classes), random.permutation(12) % n_classes
    return from_outputs(votes / votes.sum(axis=2, keepdims=True), classes, truth, classes)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("name", SHARED_NAMES)
@settings(max_examples=5)
@given(seed=st.integers(0, 10_000), n_classes=st.integers(2, 4))
def test_each_formula_is_scikit_learns(name, seed, n_classes):
    answers = random_answers(seed, METRICS[name].task, n_classes)
    scorer = sk.get_scorer("roc_auc_ovr" if name == "roc_auc" else name)
    X = np.zeros((12, 1))
    expected = [scorer(StoredPredictor(answers, i, X), X, answers.truth) for i in range(2)]
    assert_allclose(METRICS[name].formula(answers), expected)


def test_macro_averages_skip_classes_that_are_neither_present_nor_predicted():
    answers = Predictions(np.array([0, 0, 1]), np.array([[0, 3, 1]]), np.arange(5))
    assert METRICS["recall_macro"].formula(answers) == pytest.approx([(0.5 + 1 + 0) / 3])


def test_the_area_under_the_curve_is_the_auc():
    answers = random_answers(0, "classification")
    area = np.trapezoid(metrics.roc_curve(answers, 0), metrics.FALSE_POSITIVE_RATES)
    assert area == pytest.approx(metrics.roc_auc(answers)[0], abs=0.01)


@pytest.mark.parametrize(
    ("scale", "scaler"), [("minmax", MinMaxScaler), ("standard", StandardScaler)]
)
def test_prepared_columns_give_the_distances_of_a_column_transformer(scale, scaler):
    X, _ = mixed()
    X["same"] = 3.0
    numbers = make_pipeline(SimpleImputer(strategy="median"), scaler())
    flags = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    peer = make_column_transformer((flags, ["kind"]), remainder=numbers)
    ours, theirs = (step.fit(X[:20]).transform(X) for step in (preprocessing(scale), peer))
    assert_allclose(sk.pairwise_distances(ours), sk.pairwise_distances(theirs), atol=1e-6)


def test_prepared_columns_take_dates_booleans_and_empty_columns():
    days = pd.to_datetime(["2024-01-01", None, "2024-01-03"], utc=True)
    X = pd.DataFrame({"day": days, "empty": np.nan, "flag": [True, False, True]})
    assert_allclose(
        preprocessing("minmax").fit_transform(X), [[0, 0, 0, 1], [0.5, 0, 1, 0], [1, 0, 0, 1]]
    )
