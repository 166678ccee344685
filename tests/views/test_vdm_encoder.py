import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.utils import estimator_checks

from nearkin import Notice, VDMEncoder

X = pd.DataFrame({"colour": ["red", "red", "red", None], "size": [1, 2, np.nan, 4], "same": "x"})


def test_categories_become_smoothed_class_shares():
    encoder = VDMEncoder().set_output(transform="pandas").fit(X, list("aaab"))
    with pytest.warns(Notice):
        encoded = encoder.transform(X.assign(colour=["red", "pink", "red", None]))
    assert list(encoded) == ["colour_a", "colour_b", "size", "same_a", "same_b"]
    assert_allclose(encoded["colour_a"], [3.75 / 4, 0.75, 3.75 / 4, 0.75 / 2])
    assert_array_equal(encoded["size"], X["size"])
    assert_allclose(encoded["same_a"], 0.75)


def test_a_numeric_target_gives_the_smoothed_mean():
    encoder = VDMEncoder().fit(X, [0.5, 1, 1.5, 5])
    assert encoder.get_feature_names_out().tolist() == list(X)
    assert_allclose(encoder.transform(X)[:, 0], [1.25, 1.25, 1.25, 3.5])


def test_fit_transform_shows_no_row_its_own_label():
    rng = np.random.default_rng(0)
    table, y = pd.DataFrame(rng.integers(0, 150, (400, 5))).astype(str), np.arange(400) % 2

    def accuracy(encoded):
        return LogisticRegression().fit(encoded, y).score(encoded, y)

    assert accuracy(VDMEncoder().fit_transform(table, y)) < 0.62
    assert accuracy(VDMEncoder().fit(table, y).transform(table)) > 0.85


def test_fit_transform_shows_no_row_the_labels_of_its_group():
    patient = np.arange(400) // 4
    table, y = pd.DataFrame({"doctor": patient.astype(str), "patient": patient}), patient % 2
    encoder = VDMEncoder(categorical=["doctor"])
    assert np.ptp(encoder.fit_transform(table, y)[:, 0]) > 0.6
    assert_allclose(encoder.fit_transform(table, y, groups="patient"), 0.5)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_feature_names_and_set_output(check):
    check("VDMEncoder", VDMEncoder())
