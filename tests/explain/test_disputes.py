import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.evaluate.estimate import findings
from nearkin.evaluate.estimate.estimating import estimate_error
from nearkin.evaluate.relevance import column_relevance
from tests.models.estimators import ESTIMATORS, fitted
from tests.real_data import real_table


def two_clusters():
    X = np.random.default_rng(0).normal(size=(80, 2)) + 9 * (np.arange(80) % 2)[:, None]
    return X, np.array(["a", "b"] * 40)


@pytest.mark.parametrize("name", ["knn", "point_radii", "fasbir", "iknn", "auto", "knn-regressor"])
def test_a_wrong_label_is_the_most_disputed(name):
    X, y = two_clusters()
    y[10] = "b"
    top = fitted(ESTIMATORS[name], X, y, 10.0 * (y == "b")).disputed(3).iloc[0]
    assert top["row"] == 10
    assert (top["label"], top["suggested"]) in [("b", "a"), (10, 0)]


def test_class_weights_dispute_nothing():
    X, y = two_clusters()
    y[[4, 10]] = "b"
    plain, weighted = (nk.KNNClassifier(class_weight=w).fit(X, y) for w in (None, {"b": 50}))
    pd.testing.assert_frame_equal(plain.disputed(), weighted.disputed())


@pytest.mark.filterwarnings("ignore::nearkin.Notice")
@pytest.mark.parametrize("model", [nk.KNNClassifier(), nk.AdaptiveKNNClassifier(1)], ids=str)
def test_flipped_labels_of_image_segmentation_are_found(model):
    X, y = real_table("uci20", "imageSegmentation")
    rng, codes = np.random.default_rng(0), pd.factorize(y)[0]
    flipped = rng.choice(len(y), len(y) // 20, replace=False)
    codes[flipped] = (codes[flipped] + rng.integers(1, 7, len(flipped))) % 7
    assert model.fit(X, codes).disputed(len(flipped))["row"].isin(flipped).mean() >= 0.8
    in_report = findings.disputes(estimate_error(model, X, codes, keep_models=True), X)
    assert np.isin(in_report.order[: len(flipped)], flipped).mean() >= 0.8


@pytest.mark.parametrize("name", ["knn", "fasbir", "knn-regressor"])
def test_relevance_finds_the_column_that_matters(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"fixed": 1, "noise": rng.normal(size=400), "cause": rng.normal(size=400)})
    classes, amount = (X["cause"] > 0).to_numpy(), X["cause"].to_numpy()
    model = fitted(ESTIMATORS[name], X[:300], classes[:300], amount[:300])
    y = amount if "regressor" in name else classes
    relevance = column_relevance(model, X[300:], y[300:])["relevance"]
    # With its only cause shuffled, a perfect model errs twice as much as a guess.
    assert relevance["cause"] == pytest.approx(2, abs=0.5)
    assert abs(relevance["noise"]) < 0.1
    assert relevance["fixed"] == 0


def test_a_rare_class_is_not_disputed_for_being_rare():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.05
    X = rng.normal(size=(2000, 3)) + np.outer(y, [1, 0, 0])
    assert nk.KNNClassifier().fit(X, y).disputed(50)["label"].mean() < 0.5


def test_a_wrong_label_of_a_rare_class_is_still_found():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 20 == 0
    X = rng.normal(size=(1000, 2)) + 7 * y[:, None]
    y[[0, 1]] = False, True
    assert set(nk.KNNClassifier().fit(X, y).disputed(2)["row"]) == {0, 1}
